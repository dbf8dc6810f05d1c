//! What training needs of its past iterations.

use serde::{Deserialize, Serialize};

use super::replay::Recorded;
use crate::statistics::mean;
use crate::trainer::Progress;

/// Iterations in the smoothed return that chooses the best checkpoint.
const WINDOW: usize = 10;

/// A checkpoint holds this, so that a run can go on without `progress.csv`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub env_steps: u64,
    /// `return_post` of the last few iterations.
    recent_returns: Vec<f64>,
    /// Their highest mean so far.
    best_return: Option<f64>,
    /// How much of its file the replay buffer has filled, if the agent has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay: Option<Recorded>,
}

impl Tally {
    /// Whether `row` is not of the run that has this tally at `iteration`. A spreadsheet may have rounded it.
    pub fn contradicts(&self, row: &Progress, iteration: usize) -> bool {
        let own = self.recent_returns.iter().rev().nth(iteration - row.iteration);
        own.is_some_and(|own| (own - row.return_post).abs() > 1e-3 * own.abs() + 1e-9)
    }

    /// Counts the next iteration, and says whether it is the best so far.
    pub fn add(&mut self, row: &Progress) -> bool {
        self.env_steps = row.env_steps;
        self.recent_returns.push(row.return_post);
        self.recent_returns.drain(..self.recent_returns.len().saturating_sub(WINDOW));
        let smoothed = mean(self.recent_returns.iter().copied());
        let is_best = self.best_return.is_none_or(|best| smoothed > best);
        if is_best {
            self.best_return = Some(smoothed);
        }
        is_best
    }
}
