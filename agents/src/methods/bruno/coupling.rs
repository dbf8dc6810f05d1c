//! Conditional Real NVP for acting: the forward pass alone, a few rows at a time, with no tape.
//! [`quickpaw_bayes::Bruno::encode`] is its oracle.

use quickpaw_bayes::RealNvp;
use quickpaw_nn::{Activation, Finish, Matrix, Start, View, with_simd};

const RELU: Finish = Finish::Apply(Activation::Relu);

/// The weights of a flow with one hidden layer in each coupling. Biases are the last rows.
pub(super) struct Couplings {
    flow: RealNvp,
    features: Matrix,
    /// From the half that is read, from the features, to the log-scales, and to the shifts.
    couplings: Vec<[Matrix; 4]>,
}

/// Room for a fixed number of rows.
pub(super) struct Encoder<'a> {
    weights: &'a Couplings,
    features: Matrix,
    hidden: Matrix,
    /// For each half: its values, its log-scales and its shifts.
    halves: [[Matrix; 3]; 2],
}

impl Couplings {
    pub fn new(flow: RealNvp, mut parameters: &[f64]) -> Self {
        assert_eq!(flow.depth, 1);
        let mut next = |rows: usize, columns: usize| {
            let values;
            (values, parameters) = parameters.split_at(rows * columns);
            Matrix::from_rows(values, columns)
        };
        let features = next(flow.label_size + 1, flow.features);
        let width = flow.width;
        let coupling = |index: usize| {
            let [read, changed] = [0, 1].map(|side| flow.halves()[(index + side) % 2]);
            [
                next(read, width),
                next(flow.features + 1, width),
                next(width + 1, changed),
                next(width + 1, changed),
            ]
        };
        Self { flow, features, couplings: (0..flow.couplings).map(coupling).collect() }
    }

    pub fn encoder(&self, rows: usize) -> Encoder<'_> {
        Encoder {
            weights: self,
            features: Matrix::zeros(rows, self.flow.features),
            hidden: Matrix::zeros(rows, self.flow.width),
            halves: self.flow.halves().map(|size| [(); 3].map(|()| Matrix::zeros(rows, size))),
        }
    }
}

impl Encoder<'_> {
    /// Turns each row of `values` from an observation into its latent.
    pub fn encode(&mut self, values: &mut [f32], labels: &[f32]) {
        let Couplings { flow, features, couplings } = self.weights;
        let rows = self.hidden.rows;
        let middle = flow.halves()[0];
        for (row, values) in values.chunks_exact(flow.dimensions).enumerate() {
            self.halves[0][0].row_mut(row).copy_from_slice(&values[..middle]);
            self.halves[1][0].row_mut(row).copy_from_slice(&values[middle..]);
        }
        self.features.multiply_then(
            Start::Bias(features),
            &[(View::dense(labels, flow.label_size), features)],
            RELU,
        );
        for (index, [from_half, from_features, to_scales, to_shifts]) in couplings.iter().enumerate() {
            let terms = [
                (self.halves[index % 2][0].view(rows), from_half),
                (self.features.view(rows), from_features),
            ];
            self.hidden.multiply_then(Start::Bias(from_features), &terms, RELU);
            let [changed, scales, shifts] = &mut self.halves[1 - index % 2];
            scales.multiply_then(
                Start::Bias(to_scales),
                &[(self.hidden.view(rows), to_scales)],
                Finish::Apply(Activation::Tanh),
            );
            shifts.multiply(Start::Bias(to_shifts), &[(self.hidden.view(rows), to_shifts)]);
            with_simd!(|simd| for row in 0..rows {
                for register in 0..changed.width(simd) {
                    let scale = (scales.get(simd, row, register) * RealNvp::SCALE_LIMIT as f32).exp();
                    changed.set(
                        row,
                        register,
                        changed.get(simd, row, register).fma(scale, shifts.get(simd, row, register)),
                    );
                }
            });
        }
        for (row, values) in values.chunks_exact_mut(flow.dimensions).enumerate() {
            values[..middle].copy_from_slice(self.halves[0][0].row(row));
            values[middle..].copy_from_slice(self.halves[1][0].row(row));
        }
    }
}
