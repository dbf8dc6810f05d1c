//! The named blocks of a model's parameters: their shapes, their first values, and their places in a flat vector.

use std::ops::Range;
use std::sync::Arc;

use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

/// A matrix of parameters in a [`Layout`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Block(pub(crate) usize);

/// Where parameters start.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Init {
    /// At this value.
    Constant(f64),
    /// Normal, with this deviation.
    Normal(f64),
    /// Uniform within ± this.
    Uniform(f64),
    /// At a draw of another kind, times the number for its row.
    ScaledRows(Box<Self>, Vec<f64>),
    /// At the number for its column.
    Row(Vec<f64>),
}

impl Init {
    /// Normal weights that multiply the size of so many `inputs` by `gain`.
    pub fn with_gain(gain: f64, inputs: usize) -> Self {
        Self::Normal(gain / (inputs as f64).sqrt())
    }

    fn draw(&self, row: usize, column: usize, rng: &mut dyn Rng) -> f64 {
        match self {
            Self::Constant(value) => *value,
            Self::Normal(deviation) => deviation * rng.sample::<f64, _>(StandardNormal),
            Self::Uniform(limit) => limit * rng.random_range(-1.0..1.0),
            Self::ScaledRows(init, scales) => scales[row] * init.draw(row, column, rng),
            Self::Row(values) => values[column],
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Entry {
    name: String,
    /// Of the weights. Biases are one more row.
    pub shape: [usize; 2],
    weights: Init,
    pub biases: Option<Init>,
    /// 1 for each weight that may be other than 0, and 0 for the rest.
    pub mask: Option<Vec<f32>>,
}

impl Entry {
    pub fn rows(&self) -> usize {
        self.shape[0] + usize::from(self.biases.is_some())
    }
}

/// Blocks of parameters, end to end in the order of their adding.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Layout(pub(crate) Arc<Vec<Entry>>);

impl Layout {
    fn push(&mut self, name: &str, shape: [usize; 2], weights: Init, biases: Option<Init>) -> Block {
        Arc::make_mut(&mut self.0).push(Entry { name: name.into(), shape, weights, biases, mask: None });
        Block(self.0.len() - 1)
    }

    /// Adds a matrix of `[rows, columns]`.
    pub fn add(&mut self, name: &str, shape: [usize; 2], init: Init) -> Block {
        self.push(name, shape, init, None)
    }

    /// Adds `NAME.weight` of `[inputs, outputs]`, with `NAME.bias` as one more row of the same block.
    pub fn affine(&mut self, name: &str, shape: [usize; 2], weights: Init, biases: Init) -> Block {
        self.push(name, shape, weights, Some(biases))
    }

    /// Holds at 0 each weight of `block` whose row and column are not `is_free`.
    pub(crate) fn mask(&mut self, block: Block, is_free: impl Fn(usize, usize) -> bool) {
        let entry = &mut Arc::make_mut(&mut self.0)[block.0];
        let [rows, columns] = entry.shape;
        entry.mask = Some((0..rows * columns).map(|at| is_free(at / columns, at % columns).into()).collect());
    }

    /// These blocks, and then those of `other`.
    pub fn then(&self, other: &Self) -> Self {
        Self(Arc::new([&self.0[..], &other.0].concat()))
    }

    /// The numbers in all blocks.
    pub fn size(&self) -> usize {
        self.start(self.0.len())
    }

    /// The outputs of all affine blocks: the units that a row passes through.
    pub fn units(&self) -> usize {
        let affine = self.0.iter().filter(|entry| entry.biases.is_some());
        affine.map(|entry| entry.shape[1].next_multiple_of(16)).sum()
    }

    fn start(&self, block: usize) -> usize {
        self.0[..block].iter().map(|entry| entry.rows() * entry.shape[1]).sum()
    }

    /// Where a block lies in the flat vector.
    pub fn range(&self, block: Block) -> Range<usize> {
        self.start(block.0)..self.start(block.0 + 1)
    }

    /// Draws the flat vector that training starts from.
    pub fn initial(&self, rng: &mut dyn Rng) -> Vec<f64> {
        let mut values = Vec::new();
        for Entry { shape: [rows, columns], weights, biases, mask, .. } in &*self.0 {
            for at in 0..rows * columns {
                let kept = mask.as_ref().map_or(1.0, |mask| mask[at].into());
                values.push(kept * weights.draw(at / columns, at % columns, rng));
            }
            if let Some(biases) = biases {
                values.extend((0..*columns).map(|column| biases.draw(0, column, rng)));
            }
        }
        values
    }

    /// The name and shape of each tensor in a saved file, where weights and biases stand apart.
    pub fn tensors(&self) -> Vec<(String, [usize; 2])> {
        let of_block = |Entry { name, shape, biases, .. }: &Entry| match biases {
            Some(_) => vec![(format!("{name}.weight"), *shape), (format!("{name}.bias"), [1, shape[1]])],
            None => vec![(name.clone(), *shape)],
        };
        self.0.iter().flat_map(of_block).collect()
    }

    /// The shapes of [`Self::tensors`].
    pub fn shapes(&self) -> Vec<[usize; 2]> {
        self.tensors().into_iter().map(|(_, shape)| shape).collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn blocks_lie_end_to_end_and_biases_have_tensors_of_their_own() {
        let mut layout = Layout::default();
        let a = layout.affine("a", [2, 2], Init::Constant(1.0), Init::Row(vec![2.0, 3.0]));
        let b = layout.add("b", [1, 1], Init::Constant(4.0));
        layout.mask(a, |row, column| row <= column);
        assert_eq!([a, b].map(|block| layout.range(block)), [0..6, 6..7]);
        let values = layout.initial(&mut rand_xoshiro::SplitMix64::seed_from_u64(0));
        assert_eq!(values, [1.0, 1.0, 0.0, 1.0, 2.0, 3.0, 4.0]);
        let expected = [("a.weight", [2, 2]), ("a.bias", [1, 2]), ("b", [1, 1])];
        assert_eq!(layout.tensors(), expected.map(|(name, shape)| (name.to_owned(), shape)));
    }
}
