//! The distribution over actions, between a tile's forward and backward passes.

mod categorical;
mod gaussian;

use std::ops::Range;

use self::categorical::CategoricalHead;
use self::gaussian::GaussianHead;
use super::tile::Tile;
use crate::backend::{Change, Job, Objective};
use crate::network::Network;

/// A job's distribution, next to the one that its samples came from. `rows` are those of the tile.
pub(super) trait Head {
    /// Adds the rows to [`Self::change`].
    fn measure(&mut self, tile: &Tile, rows: Range<usize>);
    /// Writes the objective's gradient with respect to the last layer's outputs.
    fn score(&mut self, objective: Objective, tile: &mut Tile, rows: Range<usize>);
    /// Writes the same gradient to the trace, with what [`Self::score_tangent`] needs.
    fn trace(&self, objective: Objective, tile: &mut Tile, rows: Range<usize>);
    /// Writes the tangent of that gradient.
    fn score_tangent(&mut self, objective: Objective, tile: &mut Tile, rows: Range<usize>);
    /// Writes the Fisher information times the outputs' tangent.
    fn inform(&mut self, tile: &mut Tile, rows: usize);
    /// After [`Self::measure`] on every row.
    fn change(&self) -> Change;
    /// After any other pass over every row.
    fn log_std_gradient(&self) -> Vec<f64>;
}

/// `tangent` is of all the weights.
pub(super) fn head<'a>(network: &Network, job: Job<'a>, tangent: Option<&[f64]>) -> Box<dyn Head + 'a> {
    if network.is_categorical {
        Box::new(CategoricalHead::new(job.samples))
    } else {
        Box::new(GaussianHead::new(network, job, tangent))
    }
}
