//! Where each named block of a model's parameters lies in a flat vector.

use std::ops::Range;

#[derive(Debug, Clone, PartialEq)]
struct Block {
    name: String,
    /// With the row of biases, if there is one.
    shape: [usize; 2],
    has_bias: bool,
}

/// Blocks of parameters, end to end in the order of their adding. A block is known by its index.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Layout {
    blocks: Vec<Block>,
}

impl Layout {
    /// Adds a matrix of `[rows, columns]`, and returns its index.
    pub fn matrix(&mut self, name: impl Into<String>, shape: [usize; 2]) -> usize {
        self.blocks.push(Block { name: name.into(), shape, has_bias: false });
        self.blocks.len() - 1
    }

    /// Adds `NAME.weight` of `[inputs, outputs]` with `NAME.bias` as one more row, and returns the
    /// index that they share.
    pub fn affine(&mut self, name: impl Into<String>, [inputs, outputs]: [usize; 2]) -> usize {
        self.blocks.push(Block { name: name.into(), shape: [inputs + 1, outputs], has_bias: true });
        self.blocks.len() - 1
    }

    /// These blocks, and then those of `other`.
    pub fn then(mut self, other: &Self) -> Self {
        self.blocks.extend_from_slice(&other.blocks);
        self
    }

    /// The numbers in all blocks.
    pub fn size(&self) -> usize {
        self.start(self.blocks.len())
    }

    fn start(&self, block: usize) -> usize {
        self.block_shapes().take(block).map(|[rows, columns]| rows * columns).sum()
    }

    /// Where a block lies in the flat vector.
    pub fn range(&self, block: usize) -> Range<usize> {
        self.start(block)..self.start(block + 1)
    }

    /// The shape of each block, with its row of biases.
    pub fn block_shapes(&self) -> impl Iterator<Item = [usize; 2]> {
        self.blocks.iter().map(|block| block.shape)
    }

    /// The name and shape of each tensor in a saved file, where weights and biases stand apart.
    pub fn tensors(&self) -> Vec<(String, [usize; 2])> {
        let of_block = |Block { name, shape: [rows, columns], has_bias }: &Block| match has_bias {
            true => {
                vec![
                    (format!("{name}.weight"), [rows - 1, *columns]),
                    (format!("{name}.bias"), [1, *columns]),
                ]
            }
            false => vec![(name.clone(), [*rows, *columns])],
        };
        self.blocks.iter().flat_map(of_block).collect()
    }

    /// The shapes of [`Self::tensors`].
    pub fn shapes(&self) -> Vec<[usize; 2]> {
        self.tensors().into_iter().map(|(_, shape)| shape).collect()
    }

    /// The place among [`Self::tensors`] of a block's first.
    pub fn tensor_index(&self, block: usize) -> usize {
        self.blocks[..block].iter().map(|block| 1 + usize::from(block.has_bias)).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_lie_end_to_end_and_biases_have_tensors_of_their_own() {
        let mut layout = Layout::default();
        let blocks = [layout.affine("a", [2, 3]), layout.matrix("b", [4, 1])];
        assert_eq!(blocks.map(|block| layout.range(block)), [0..9, 9..13]);
        assert_eq!((layout.size(), layout.tensor_index(1)), (13, 2));
        let expected = [("a.weight", [2, 3]), ("a.bias", [1, 3]), ("b", [4, 1])];
        assert_eq!(layout.tensors(), expected.map(|(name, shape)| (name.to_owned(), shape)));
    }
}
