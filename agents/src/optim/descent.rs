//! Adam on a loss that is written twice: by hand, and on dfdx as its reference and for other devices.

use quickpaw_bayes::{Device, Graph, Var};
use quickpaw_envs::Error;
use quickpaw_nn::{Activation, Adam, Layout, Mlp, Params};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::tensors::{Loader, Saver, TRAINING};
use crate::vector::widen;

/// The norm that every gradient is shortened to.
pub(super) const MAX_NORM: f32 = 1.0;

/// A number to lower, on one minibatch.
pub(crate) trait Loss: Sync {
    /// Adds the gradient at `params` to `gradient`, and returns the loss.
    fn gradient(&mut self, params: &Params, gradient: &mut Params) -> f64;

    /// The same loss, of `leaves` that are the tensors of the parameters' layout.
    fn on_graph<'a>(&self, graph: &'a Graph, leaves: &[Var<'a>]) -> Var<'a>;
}

/// A model's parameters, with the state of Adam on them.
#[derive(Clone)]
pub(crate) struct Descent {
    pub layout: Layout,
    pub params: Params,
    adam: Adam,
    /// The norm of the last step's gradient.
    pub norm: f32,
}

impl Descent {
    pub fn new(layout: Layout, values: &[f64]) -> Self {
        Self { params: Params::new(&layout, values), adam: Adam::new(&layout), layout, norm: 0.0 }
    }

    /// The loss and its gradient: by hand, or on `device` if there is one.
    pub fn gradient(&self, loss: &mut dyn Loss, device: Option<&Device>) -> (f64, Params) {
        let Some(device) = device else {
            let mut gradient = Params::zeros(&self.layout);
            return (loss.gradient(&self.params, &mut gradient), gradient);
        };
        let loss = &*loss;
        device.run(|graph| {
            let leaves = graph.matrices(&self.params.to_vec(), None, &self.layout.shapes());
            let value = loss.on_graph(graph, &leaves);
            (value.values()[0], Params::new(&self.layout, &graph.gradient(value, &leaves)))
        })
    }

    /// Takes one step at `rate`, and returns the loss before it.
    pub fn step(&mut self, loss: &mut dyn Loss, device: Option<&Device>, rate: f64) -> f64 {
        let (value, gradient) = self.gradient(loss, device);
        self.follow(&gradient, rate);
        value
    }

    /// Takes one step at `rate` down the mean gradient of some `shards`, and returns their mean figure.
    pub fn follow_shards(&mut self, shards: impl IntoIterator<Item = (f64, Params)>, rate: f64) -> f64 {
        let (figure, gradient) = mean_of_shards(shards).expect("a minibatch has a shard");
        self.follow(&gradient, rate);
        figure
    }

    /// Takes one step at `rate` down `gradient`.
    pub fn follow(&mut self, gradient: &Params, rate: f64) {
        self.norm = self.adam.descend(&mut self.params, gradient, rate as f32, MAX_NORM);
    }

    pub fn save(&self, name: &str, saver: &mut Saver) {
        saver.blocks(&format!("{name}."), &self.layout, &self.params.to_vec());
        save_adam(&self.adam, name, saver);
    }

    pub fn load(&mut self, name: &str, loader: &mut Loader) -> Result<(), Error> {
        self.params = Params::new(&self.layout, &loader.blocks(&format!("{name}."), &self.layout)?);
        self.adam = load_adam(&self.layout, name, loader)?;
        Ok(())
    }
}

/// The mean of the figures and of the gradients of a minibatch's shards.
pub(crate) fn mean_of_shards(shards: impl IntoIterator<Item = (f64, Params)>) -> Option<(f64, Params)> {
    let mut count = 1.0;
    shards.into_iter().reduce(|(figure, mut gradient), (other_figure, other)| {
        count += 1.0;
        gradient.approach(&other, 1.0 / count);
        (figure + (other_figure - figure) / f64::from(count), gradient)
    })
}

/// Shard `index` of `count` even ones.
pub(crate) fn shard<T>(all: &[T], index: usize, count: usize) -> &[T] {
    &all[index * all.len() / count..(index + 1) * all.len() / count]
}

pub(crate) fn save_adam(adam: &Adam, name: &str, saver: &mut Saver) {
    saver.row(&format!("{TRAINING}{name}.mean"), &adam.means.to_vec());
    saver.row(&format!("{TRAINING}{name}.square"), &adam.squares.to_vec());
    saver.row(&format!("{TRAINING}{name}.steps"), &[adam.steps.into()]);
}

/// What [`save_adam`] saved, or a fresh state if there is none.
pub(crate) fn load_adam(layout: &Layout, name: &str, loader: &mut Loader) -> Result<Adam, Error> {
    let [means, squares, steps] = ["mean", "square", "steps"].map(|part| format!("{TRAINING}{name}.{part}"));
    if !loader.has(&steps) {
        return Ok(Adam::new(layout));
    }
    Ok(Adam {
        means: Params::new(layout, &loader.row(&means, layout.size())?),
        squares: Params::new(layout, &loader.row(&squares, layout.size())?),
        steps: loader.row(&steps, 1)?[0] as u32,
    })
}

/// Draws the weights of `mlp` within `values` from `N(0, 2 / inputs)`, those of its last layer from
/// `N(0, last² / inputs)`, and those of its gate from `N(0, 0.1²)`.
pub(crate) fn draw_weights(mlp: &Mlp, layout: &Layout, last: f64, rng: &mut impl Rng, values: &mut [f64]) {
    let mut draw = |cells: &mut [f64], deviation: f64| {
        cells.fill_with(|| deviation * rng.sample::<f64, _>(StandardNormal))
    };
    for (block, pair) in mlp.layers.clone().zip(mlp.widths.windows(2)) {
        let gain = if block + 1 == mlp.layers.end { last } else { std::f64::consts::SQRT_2 };
        draw(&mut values[layout.range(block)][..pair[0] * pair[1]], gain / (pair[0] as f64).sqrt());
    }
    if let Some((block, _)) = mlp.gate {
        draw(&mut values[layout.range(block)], 0.1);
    }
}

/// [`Mlp::forward`] on a graph, whose `leaves` are the tensors of `layout`.
pub(crate) fn forward_on_graph<'a>(
    mlp: &Mlp,
    layout: &Layout,
    leaves: &[Var<'a>],
    inputs: Var<'a>,
) -> Var<'a> {
    let mut x = inputs.columns(0..mlp.widths[0]);
    for (index, block) in mlp.layers.clone().enumerate() {
        if index > 0 {
            x = if mlp.activation == Activation::Relu { x.relu() } else { x.tanh() };
        }
        if let (1, Some((gate, columns))) = (index, &mlp.gate) {
            x = x * (inputs.columns(columns.clone()).matmul(leaves[layout.tensor_index(*gate)]) + 1.0);
        }
        x = x.matmul(leaves[layout.tensor_index(block)]) + leaves[layout.tensor_index(block) + 1];
    }
    x
}

/// `values` as a constant of `rows` rows.
pub(crate) fn rows_on_graph<'a>(graph: &'a Graph, values: &[f32], rows: usize) -> Var<'a> {
    graph.constant(&widen(values), [rows, values.len() / rows])
}

/// The columns of all `parts` in turn.
pub(crate) fn side_by_side<'a>(graph: &'a Graph, parts: &[Var<'a>]) -> Var<'a> {
    let width: usize = parts.iter().map(|part| part.shape()[1]).sum();
    let mut start = 0;
    let place = |part: &Var<'a>| {
        let columns = part.shape()[1];
        let shifted: Vec<_> =
            (0..columns * width).map(|at| f64::from(at % width == start + at / width)).collect();
        start += columns;
        part.matmul(graph.constant(&shifted, [columns, width]))
    };
    parts.iter().map(place).reduce(|sum, part| sum + part).expect("there are parts")
}

/// The lesser of the two in each place.
pub(crate) fn lesser<'a>(a: Var<'a>, b: Var<'a>) -> Var<'a> {
    a - (a - b).relu()
}

/// The indices below `rows` in a random order, cut into the fewest even minibatches of at most `size`.
pub(crate) fn minibatches(rows: usize, size: usize, rng: &mut impl Rng) -> Vec<Vec<usize>> {
    let order = rand::seq::index::sample(rng, rows, rows).into_vec();
    let count = rows.div_ceil(size);
    (0..count).map(|index| shard(&order, index, count).to_vec()).collect()
}

#[cfg(test)]
mod tests {
    use quickpaw_envs::Stream;

    use super::*;

    #[test]
    fn minibatches_are_even_and_hold_each_row_once() {
        let batches = minibatches(11, 5, &mut Stream::new(0).rng());
        assert_eq!(batches.iter().map(Vec::len).collect::<Vec<_>>(), [3, 4, 4]);
        let mut rows = batches.concat();
        assert!(!rows.is_sorted());
        rows.sort();
        assert!(rows.into_iter().eq(0..11));
    }
}
