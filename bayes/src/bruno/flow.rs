//! Conditional Real NVP (Dinh et al. 2017). Each coupling scales and shifts one half of `x` by
//! functions of the other half. Features of the label `h` add a bias to every layer of those.

use rand::Rng;

use crate::graph::Var;
use crate::random::normals;

/// The shape of a flow. The first half of `x` is its first `⌈dimensions / 2⌉` numbers.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct RealNvp {
    /// Numbers in an observation `x`: at least 2.
    pub dimensions: usize,
    /// Numbers in its label `h`: at least 1.
    pub label_size: usize,
    /// The number of coupling layers. They change the second half and the first in turn.
    pub couplings: usize,
    /// Units in each hidden layer.
    pub width: usize,
    /// Hidden layers in a coupling.
    pub depth: usize,
    /// The number of features that the label is mapped to.
    pub features: usize,
}

/// One matrix of a flow's parameters.
#[derive(Clone, Copy)]
struct Block {
    shape: [usize; 2],
    /// Its first values have the deviation `gain / √rows`.
    gain: f64,
}

impl RealNvp {
    /// A coupling's log-scale is this times the tanh of what its network gives.
    pub const SCALE_LIMIT: f64 = 2.0;

    /// A flow with one hidden layer in each coupling, and as many features as units.
    pub fn new(dimensions: usize, label_size: usize, couplings: usize, width: usize) -> Self {
        Self { dimensions, label_size, couplings, width, depth: 1, features: width }
    }

    /// The sizes of the two halves.
    pub fn halves(&self) -> [usize; 2] {
        [self.dimensions.div_ceil(2), self.dimensions / 2]
    }

    /// Weights and biases of the features. Then for each coupling: of each hidden layer, the weights
    /// from below, those from the features, and the biases; and weights and biases of the log-scales,
    /// then of the shifts.
    pub fn shapes(&self) -> Vec<[usize; 2]> {
        self.blocks().iter().map(|block| block.shape).collect()
    }

    fn blocks(&self) -> Vec<Block> {
        let block = |rows, columns, gain| Block { shape: [rows, columns], gain };
        let mut blocks =
            vec![block(self.label_size, self.features, 2f64.sqrt()), block(1, self.features, 0.3)];
        for coupling in 0..self.couplings {
            let [read, changed] = [0, 1].map(|side| self.halves()[(coupling + side) % 2]);
            for layer in 0..self.depth {
                let below = if layer == 0 { read } else { self.width };
                blocks.extend([
                    block(below, self.width, 1.0),
                    block(self.features, self.width, 1.0),
                    block(1, self.width, 0.0),
                ]);
            }
            blocks.extend([block(self.width, changed, 0.01), block(1, changed, 0.0)].repeat(2));
        }
        blocks
    }

    fn blocks_per_coupling(&self) -> usize {
        3 * self.depth + 4
    }

    /// Draws the parameters of a flow that is close to the identity.
    pub(super) fn initial(&self, rng: &mut dyn Rng) -> Vec<f64> {
        let draw = |Block { shape: [rows, columns], gain }| {
            normals(rng, rows * columns).into_iter().map(move |x| x * gain / (rows as f64).sqrt())
        };
        self.blocks().into_iter().flat_map(draw).collect()
    }

    /// The log-scales and the shifts of one coupling.
    fn coupling<'a>(
        &self,
        parameters: &[Var<'a>],
        index: usize,
        read: Var<'a>,
        features: Var<'a>,
    ) -> [Var<'a>; 2] {
        let own = &parameters[2 + index * self.blocks_per_coupling()..][..self.blocks_per_coupling()];
        let (hidden, output) = own.split_at(3 * self.depth);
        let x = hidden
            .chunks(3)
            .fold(read, |x, layer| (x.matmul(layer[0]) + features.matmul(layer[1]) + layer[2]).relu());
        [(x.matmul(output[0]) + output[1]).tanh() * Self::SCALE_LIMIT, x.matmul(output[2]) + output[3]]
    }

    /// The halves of `z = f_h(x)` from those of `x`, and `ln |det ∂z/∂x|` as a column.
    pub(super) fn forward<'a>(
        &self,
        parameters: &[Var<'a>],
        mut halves: [Var<'a>; 2],
        labels: Var<'a>,
    ) -> ([Var<'a>; 2], Var<'a>) {
        let features = (labels.matmul(parameters[0]) + parameters[1]).relu();
        let mut log_determinant = labels.columns(0..1) * 0.0;
        for index in 0..self.couplings {
            let [log_scales, shifts] = self.coupling(parameters, index, halves[index % 2], features);
            halves[1 - index % 2] = halves[1 - index % 2] * log_scales.exp() + shifts;
            log_determinant = log_determinant + log_scales.row_sums();
        }
        (halves, log_determinant)
    }

    /// The halves of `x` from those of `z`.
    pub(super) fn inverse<'a>(
        &self,
        parameters: &[Var<'a>],
        mut halves: [Var<'a>; 2],
        labels: Var<'a>,
    ) -> [Var<'a>; 2] {
        let features = (labels.matmul(parameters[0]) + parameters[1]).relu();
        for index in (0..self.couplings).rev() {
            let [log_scales, shifts] = self.coupling(parameters, index, halves[index % 2], features);
            halves[1 - index % 2] = (halves[1 - index % 2] - shifts) * (log_scales * -1.0).exp();
        }
        halves
    }
}
