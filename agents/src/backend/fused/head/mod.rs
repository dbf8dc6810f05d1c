//! The distribution over actions, between a tile's forward and backward passes.

mod categorical;
mod gaussian;

use std::ops::Range;

use quickpaw_nn::Matrix;

use self::categorical::CategoricalHead;
use self::gaussian::GaussianHead;
use super::cache::Tile;
use crate::backend::{Objective, Surrogate};
use crate::data::Samples;
use crate::policy::{ActionKind, Network};

/// A batch's distribution, next to the one that its samples came from. `rows` are those of the tile.
pub(super) trait Head {
    /// Adds the rows to [`Self::surrogate`].
    fn measure(&mut self, outputs: &Matrix, rows: Range<usize>);
    /// Writes the objective's gradient with respect to the last layer's outputs.
    fn score(&mut self, objective: Objective, outputs: &Matrix, pulled: &mut Matrix, rows: Range<usize>);
    /// Writes the same gradient to the trace, with what [`Self::score_tangent`] needs.
    fn trace(&self, objective: Objective, tile: &mut Tile, rows: Range<usize>);
    /// Writes the tangent of that gradient.
    fn score_tangent(&mut self, objective: Objective, tile: &mut Tile, rows: Range<usize>);
    /// Writes the Fisher information times the outputs' tangent.
    fn apply_fisher(&mut self, outputs: &Matrix, tangents: &Matrix, pulled: &mut Matrix, rows: usize);
    /// The gain and the KL, after [`Self::measure`] on every row.
    fn surrogate(&self) -> Surrogate;
    /// The gradient of the log-std, after any other pass over every row.
    fn log_std_gradient(&self) -> Vec<f64>;
}

/// The head for the network's actions, at `log_std`, of which `tangent` is the tangent.
pub(super) fn head<'a>(
    network: &Network,
    log_std: &'a [f64],
    samples: &'a Samples,
    tangent: Option<&[f64]>,
) -> Box<dyn Head + 'a> {
    match network.actions {
        ActionKind::Discrete => Box::new(CategoricalHead::new(samples)),
        ActionKind::Continuous => Box::new(GaussianHead::new(log_std, samples, tangent)),
    }
}
