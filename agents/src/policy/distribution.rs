//! The distribution over actions on the tape: the definition of what the fused backend's heads compute.

use quickpaw_nn::Var;

use super::MIN_LOG_STD;

/// A larger logarithm of a ratio counts as this. An infinite ratio would make a clipped gain NaN.
const MAX_LOG_RATIO: f64 = 20.0;

/// The distribution over the action at every row.
#[derive(Clone, Copy)]
pub(crate) enum Distribution<'g> {
    Gaussian { mean: Var<'g>, log_std: Var<'g> },
    Categorical { log_probabilities: Var<'g> },
}

impl<'g> Distribution<'g> {
    pub fn new(outputs: Var<'g>, log_std: Option<Var<'g>>) -> Self {
        match log_std {
            Some(log_std) => {
                Self::Gaussian { mean: outputs, log_std: (log_std - MIN_LOG_STD).relu() + MIN_LOG_STD }
            }
            None => Self::Categorical { log_probabilities: outputs.log_softmax_rows() },
        }
    }

    /// `ln π(a)`, up to a constant. A discrete action is one-hot.
    pub fn log_likelihood(self, actions: Var<'g>) -> Var<'g> {
        match self {
            Self::Gaussian { mean, log_std } => {
                ((actions - mean) * (-log_std).exp()).square().row_sums() * -0.5 - log_std.row_sums()
            }
            Self::Categorical { log_probabilities } => (log_probabilities * actions).row_sums(),
        }
    }

    /// `KL(old ‖ self)`.
    pub fn divergence(self, old: Self) -> Var<'g> {
        match (self, old) {
            (Self::Gaussian { mean, log_std }, Self::Gaussian { mean: old_mean, log_std: old_log_std }) => {
                let growth = log_std - old_log_std;
                let shift = (old_mean - mean) * (-log_std).exp();
                shift.square().row_sums() * 0.5 + (((growth * -2.0).exp() - 1.0) * 0.5 + growth).row_sums()
            }
            (Self::Categorical { log_probabilities: new }, Self::Categorical { log_probabilities: old }) => {
                (old.exp() * (old - new)).row_sums()
            }
            _ => unreachable!("one network gave both"),
        }
    }

    /// A function whose gradient is the Fisher information times the tangent.
    pub fn fisher_form(self) -> Var<'g> {
        match self {
            Self::Gaussian { mean, log_std } => {
                let pull = mean.tangent().detach() * (log_std.detach() * -2.0).exp();
                (mean * pull).row_sums() + (log_std * log_std.tangent().detach()).row_sums() * 2.0
            }
            Self::Categorical { log_probabilities: own } => {
                (own * (own.detach().exp() * own.tangent().detach())).row_sums()
            }
        }
    }
}

/// Each row's `(π / π_old − 1) · A`, but with a `clip` no more than a ratio of `1 ± clip` would give.
pub(crate) fn gains<'g>(log_ratios: Var<'g>, advantages: Var<'g>, clip: Option<f32>) -> Var<'g> {
    let gains = ((log_ratios - (log_ratios - MAX_LOG_RATIO).relu()).exp() - 1.0) * advantages;
    clip.map_or(gains, |clip| gains.minimum((advantages.relu() * 2.0 - advantages) * f64::from(clip)))
}
