//! PEARL (Rakelly et al. 2019). An encoder turns each transition into a Gaussian factor, and their product
//! is the posterior of the task's latents `z`. An episode acts on one `z`, which is drawn as it begins. SAC
//! trains the policy, and the encoder learns from the loss of SAC's Q networks.
//!
//! ```text
//! pᵢ = 1 / softplus(lᵢ)        P = Σ pᵢ        μ = Σ pᵢ mᵢ / P        z = μ + ε / √P
//! ```

use quickpaw_envs::{Error, Settings, Spaces};
use quickpaw_nn::{Bound, Layout, Mlp, Var};

use crate::belief::{Belief, BeliefSpec, Memory, Normal, Posterior, Replay, Steps, TrainedBy};
use crate::data::{Column, Sampling};
use crate::learner::Method;

/// The least variance of a factor.
const MIN_VARIANCE: f64 = 1e-7;

pub(super) fn method() -> Method {
    Method::with_belief("pearl", Pearl::read)
}

struct Pearl {
    /// From a transition to the `m` and the `l` of each latent.
    encoder: Mlp,
    spec: BeliefSpec,
}

impl Pearl {
    fn read(table: &mut Settings, spaces: &Spaces, layout: &mut Layout) -> Result<Self, Error> {
        let latents = table.network().count("latents", 5, 1..=64)?;
        let depth = table.network().count("depth", 2, 1..=16)?;
        let width = table.network().count("width", 64, 1..=1024)?;
        let context = table.count("context", 32, 1..=10_000)?;
        let sees_change = table.network().flag("sees_change", true)?;
        let kl_weight = table.number("kl_weight", 0.001, 0.0..=100.0)?;
        let lr = table.number("model_lr", 1e-3, 0.0..=0.1)?;
        let columns: Vec<_> = Column::TRANSITION
            .into_iter()
            .filter(|&column| sees_change || column != Column::Change)
            .collect();
        let widths = [vec![Column::size(&columns, spaces)], vec![width; depth], vec![2 * latents]].concat();
        let spec = BeliefSpec {
            columns,
            within_episode: false,
            replay: Replay::Samples { sampling: Sampling { early: 0, later: context }, archive: 0 },
            trained_by: TrainedBy::Critics { kl_weight, lr },
            ..BeliefSpec::new(Memory::Sums(2 * latents), latents)
        };
        Ok(Self { encoder: Mlp::new(layout, "encoder.", &widths, 0.3), spec })
    }
}

impl Belief for Pearl {
    fn spec(&self) -> BeliefSpec {
        self.spec.clone()
    }

    /// `p`, and `pm`.
    fn evidence<'g>(&self, params: Bound<'g>, steps: Steps<'g>) -> Var<'g> {
        let [means, spreads] = self.encoder.apply(params, steps.all()).split();
        let precisions = (spreads.softplus() + MIN_VARIANCE).recip();
        Var::concat(&[precisions, precisions * means])
    }

    fn infer<'g>(&self, _params: Bound<'g>, sums: Var<'g>, noise: Var<'g>) -> Posterior<'g> {
        let [precision, weighted] = sums.split();
        // Before any factor it is the prior, N(0, 1).
        let variance = (precision + (-precision.is_positive() + 1.0)).recip();
        let posterior = Normal { mean: weighted * variance, variance };
        Posterior { latents: posterior.sample(noise), moments: Some(posterior) }
    }
}
