//! What the policy sees of one value's posterior, wholly on the tape. The map is inverted on a grid, where acting
//! bisects it.

use quickpaw_nn::Var;

use super::marginal::Shape;
use super::posterior::{QUANTILES, UNIT};
use crate::belief::{Normal, Prior, choice_code};

/// The cells of a continuous value's grid.
const GRID: usize = 1024;

pub(super) struct Seen<'g> {
    /// The codes of the particle and of the mean, and the spread.
    pub particle: Var<'g>,
    pub mean: Var<'g>,
    pub spread: Var<'g>,
    /// In the value's own units.
    pub moments: Normal<'g>,
}

/// For the map of this `shape` with a row of `parameters`, and the uniform `noise` of the particle.
pub(super) fn see<'g>(prior: &Prior, shape: Shape, parameters: Var<'g>, noise: Var<'g>) -> Seen<'g> {
    let graph = parameters.graph();
    let row = |values: Vec<f32>| graph.input(&values, values.len());
    let cells = prior.choices().map_or(GRID, <[f64]>::len);
    let edges = Vec::from_iter((0..=cells).map(|edge| edge as f32 / cells as f32));
    let middles = Vec::from_iter((0..cells).map(|cell| (cell as f32 + 0.5) / cells as f32));
    let below = shape.score(parameters, &edges).noise.transpose();
    let below = below / below.columns(cells..cells + 1);
    let chances = below.columns(1..cells + 1) - below.columns(0..cells);

    // The code of the cell in which some `inner` edges end, as the first cell's and the steps from there.
    let size = prior.code_size();
    let codes = Vec::from_iter(middles.iter().flat_map(|&u| prior.code(u)));
    let steps = Vec::from_iter(codes[size..].iter().zip(&codes).map(|(after, before)| after - before));
    let code = |inner: Var<'g>| inner.matmul(graph.input(&steps, size)) + row(codes[..size].into());
    let passed = |level: Var<'g>| (level - below.columns(1..cells)).is_positive();

    let values = row(middles.iter().map(|&u| prior.quantile(u) as f32).collect());
    let centre = (chances * values).row_sums();
    let moments = Normal { mean: centre, variance: (chances * (values - centre).square()).row_sums().relu() };
    let (mean, variance) = if prior.choices().is_some() {
        let [absent, present] = [0.0, 1.0].map(|chance| f64::from(choice_code(chance, cells)));
        let impurity = (-chances.square().row_sums() + 1.0).relu();
        (chances * (present - absent) + absent, impurity * (1.0 / (1.0 - 1.0 / cells as f64)))
    } else {
        let levels = Vec::from_iter((0..QUANTILES).map(|at| (at as f32 + 0.5) / QUANTILES as f32));
        let quantiles = (passed(graph.input(&levels, 1)).row_sums() + 0.5) * (1.0 / cells as f64);
        let mean = quantiles.mean();
        let variance = ((quantiles - mean) * f64::from(UNIT)).square().mean();
        (code((mean - row(edges[1..cells].into())).is_positive()), variance)
    };
    Seen { particle: code(passed(noise)), mean, spread: (variance + 1e-30).sqrt() * 2.0 - 1.0, moments }
}
