//! What an agent infers of its task. A method supplies a [`Belief`], and the rest is the same for all.

mod batch;
mod decoder;
mod filter;
mod kalman;
mod model;
mod pools;
mod prior;
mod program;
mod spec;

use quickpaw_nn::{Bound, Var};

pub(crate) use self::batch::Prefixes;
pub use self::batch::{Steps, TrialBatch};
pub(crate) use self::decoder::Decoders;
pub(crate) use self::kalman::MarginalLikelihood;
pub(crate) use self::model::Model;
pub(crate) use self::pools::{POOLED, Pools, SUMMARY};
pub use self::prior::Prior;
pub(crate) use self::prior::{MAX_CHOICES, cell, choice_code};
pub use self::spec::{BeliefSpec, Memory, Updates};
pub(crate) use self::spec::{ModelSchedule, Pooled, Replay, TrainedBy, read_gru};

/// A model that infers a task from the steps of a trial. It is written once, on the tape, and that serves acting,
/// training and every device. Each row must depend on its own row of the arguments alone.
pub trait Belief: Send + Sync {
    /// Its sizes, and how the agent is to use it.
    fn spec(&self) -> BeliefSpec;

    /// A row for each of `steps`, which goes into the [`Memory`].
    fn evidence<'g>(&self, _params: Bound<'g>, steps: Steps<'g>) -> Var<'g> {
        steps.all()
    }

    /// What follows from each row of `memory`. `noise` is standard normal, has a column for each latent, and stays
    /// the same through an episode.
    fn infer<'g>(&self, params: Bound<'g>, memory: Var<'g>, noise: Var<'g>) -> Posterior<'g>;

    /// The number that training lowers, on a minibatch of trials.
    fn loss<'g>(&self, params: Bound<'g>, _batch: &mut TrialBatch<'_, 'g>) -> Var<'g> {
        params.graph().input(&[0.0], 1)
    }

    /// The steps of Adam on that loss in an iteration, which counts from 1.
    fn updates(&self, iteration: usize) -> Updates {
        ModelSchedule::USUAL.at(iteration)
    }

    /// For each of a task's values that it is a posterior over, the draw that goes with each of its
    /// uniform `noise`, from one row of `memory`.
    #[doc(hidden)]
    fn draw<'g>(&self, _params: Bound<'g>, _memory: Var<'g>, _noise: &[&[f32]]) -> Vec<Vec<f64>> {
        vec![]
    }

    /// [`Self::infer`] for one row, wholly on the tape. Moments of named values are in their own units.
    #[doc(hidden)]
    fn define<'g>(&self, params: Bound<'g>, memory: Var<'g>, noise: Var<'g>) -> Posterior<'g> {
        self.infer(params, memory, noise)
    }

    /// A posterior's figures on an iteration's trials, before it has learned from them.
    #[doc(hidden)]
    fn check<'g>(&self, _params: Bound<'g>, _batch: &mut TrialBatch<'_, 'g>) -> Vec<(&'static str, f64)> {
        vec![]
    }
}

/// What a [`Belief`] infers, with a row for each memory.
#[derive(Clone, Copy)]
pub struct Posterior<'g> {
    /// What the policy sees.
    pub latents: Var<'g>,
    /// What the agent says that it believes, in plots and to a [`crate::Trial`]'s caller.
    pub moments: Option<Normal<'g>>,
}

/// Independent Gaussians.
#[derive(Clone, Copy)]
pub struct Normal<'g> {
    /// The mean of each.
    pub mean: Var<'g>,
    /// The variance of each.
    pub variance: Var<'g>,
}

impl<'g> Normal<'g> {
    /// The draw for standard normal `noise`.
    pub fn sample(self, noise: Var<'g>) -> Var<'g> {
        self.mean + self.variance.sqrt() * noise
    }

    /// `KL(self ‖ N(0, 1))` of each.
    pub fn kl_from_standard(self) -> Var<'g> {
        (self.mean.square() + self.variance - self.variance.ln() - 1.0) * 0.5
    }
}
