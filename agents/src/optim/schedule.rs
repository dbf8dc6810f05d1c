//! How rates change over a run.

/// `schedule`: it serves TRPO's bound on the KL and every rate of Adam that has a key.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Schedule {
    Constant,
    /// Falls in a straight line, to 0 where the budget ends.
    Linear,
}

impl Schedule {
    pub const NAMES: [(&str, Self); 2] = [("constant", Self::Constant), ("linear", Self::Linear)];

    /// The share of a rate that is left once `progress` of the budget is spent.
    pub fn share(self, progress: f64) -> f64 {
        match self {
            Self::Constant => 1.0,
            Self::Linear => 1.0 - progress,
        }
    }
}
