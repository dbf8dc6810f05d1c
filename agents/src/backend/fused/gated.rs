//! The first-order passes of a network whose particle comes from its input, `z = 1 + yB`, and so
//! changes from row to row.

use quickpaw_nn::{Params, View};

use super::head::Head;
use super::tile::Tile;
use super::workspace::Passes;
use crate::backend::TaskBatch;
use crate::policy::{Network, TaskParams};

/// Runs `passes` over the batch by tiles. The log-std's gradient stays with `head`.
pub(super) fn run(network: &Network, batch: TaskBatch, passes: Passes, head: &mut dyn Head) -> TaskParams {
    let Network { mlp, layout, .. } = network;
    let size = network.input_size();
    let params = Params::new(layout, batch.weights);
    let tangent = passes.tangent().map(|tangent| Params::new(layout, &tangent.weights));
    let mut gradient = Params::zeros(layout);
    let mut trace = mlp.trace(Tile::ROWS);
    for first in (0..batch.samples.rows()).step_by(Tile::ROWS) {
        let rows = first..batch.samples.rows().min(first + Tile::ROWS);
        let inputs = View::dense(&batch.samples.inputs[rows.start * size..rows.end * size], size);
        mlp.forward(&params, inputs, &mut trace);
        if let Some(tangent) = &tangent {
            mlp.push_forward(&params, tangent, inputs, &mut trace);
        }
        let (outputs, tangents, pulled) = trace.head();
        match passes {
            Passes::None => {
                head.measure(outputs, rows);
                continue;
            }
            Passes::Backward(objective) => head.score(objective, outputs, pulled, rows),
            Passes::Fisher(_) => head.apply_fisher(outputs, tangents, pulled, rows.len()),
            Passes::Hessian(..) => unreachable!("such a network adapts by its input, with no gradient step"),
        }
        mlp.backward(&params, inputs, &mut trace, &mut gradient);
    }
    TaskParams { weights: gradient.to_vec(), particles: vec![] }
}
