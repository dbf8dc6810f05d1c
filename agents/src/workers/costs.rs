//! What each part of an iteration costs.

use std::collections::BTreeMap;

/// A part of an iteration.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Phase {
    /// Acting and simulating.
    Rollout,
    /// Advantages, and the step from the prior to the adapted policies.
    Adaptation,
    /// The meta-gradient.
    Gradient,
    /// The conjugate-gradient solve.
    Fisher,
    /// Trying steps.
    LineSearch,
    /// Training the networks beside the policy, such as BRUNO's model.
    Model,
}

impl Phase {
    /// The name of the phase in tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rollout => "rollout",
            Self::Adaptation => "adaptation",
            Self::Gradient => "gradient",
            Self::Fisher => "fisher",
            Self::LineSearch => "line_search",
            Self::Model => "model",
        }
    }
}

/// What a phase has cost.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
#[non_exhaustive]
pub struct Cost {
    /// Wall time.
    pub seconds: f64,
    /// The part of it that more threads could share.
    pub parallel_seconds: f64,
    /// In the calling thread's matrix products, without padding. With one thread that is all.
    pub flops: f64,
}

#[derive(Default)]
pub(super) struct Ledger {
    /// All wall time so far in which several threads could work.
    pub parallel_seconds: f64,
    pub phases: BTreeMap<Phase, Cost>,
}
