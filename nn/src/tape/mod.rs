//! Differentiable matrices, in reverse and in forward mode.
//!
//! A [`Var`] may carry a tangent. Tangents are computed by ordinary operations on the tape, so the
//! gradient of a tangent is an exact Hessian-vector product.

mod bound;
mod cpu;
mod device;
mod dfdx;
mod layer;
mod passes;
mod recorder;
mod stored;
mod trace;
mod var;

use std::cell::RefCell;
use std::rc::Rc;

pub use self::bound::Bound;
pub use self::device::Device;
pub use self::layer::Layer;
pub use self::recorder::{Binary, Unary};
use self::recorder::{Id, Recorder};
pub use self::stored::{Stored, Table};
pub use self::trace::{Node, Operation, Trace};
pub use self::var::Var;
use crate::View;

/// Records operations on [`Var`]s for one backward pass. [`Device::run`] gives one.
pub struct Graph {
    tape: Rc<RefCell<dyn Recorder>>,
    device: Device,
    bindings: RefCell<Vec<bound::Binding>>,
}

impl Graph {
    fn var(&self, value: Id) -> Var<'_> {
        Var { graph: self, value, tangent: None }
    }

    /// A matrix of `[rows, columns]` from its rows in order.
    ///
    /// # Panics
    /// If `values` does not have `rows · columns` numbers.
    pub fn matrix(&self, values: &[f64], [rows, columns]: [usize; 2]) -> Var<'_> {
        self.var(self.tape.borrow_mut().leaf(values, [1, rows, columns], false))
    }

    /// A matrix that needs no gradient, which saves work.
    ///
    /// # Panics
    /// If `values` does not have `rows · columns` numbers.
    pub fn constant(&self, values: &[f64], [rows, columns]: [usize; 2]) -> Var<'_> {
        self.var(self.tape.borrow_mut().leaf(values, [1, rows, columns], true))
    }

    /// A matrix that needs no gradient, from rows of `columns` numbers.
    pub fn input(&self, values: &[f32], columns: usize) -> Var<'_> {
        self.rows_leaf(View::dense(values, columns), true)
    }

    fn rows_leaf(&self, rows: View, is_constant: bool) -> Var<'_> {
        let mut tape = self.tape.borrow_mut();
        self.var(match tape.as_cpu() {
            Some(cpu) => cpu.rows_leaf(rows, is_constant),
            None => {
                let values = (0..rows.shape[0]).flat_map(|row| rows.row(row)).map(|&value| value.into());
                tape.leaf(&Vec::from_iter(values), [1, rows.shape[0], rows.shape[1]], is_constant)
            }
        })
    }

    /// Cuts `values`, and the `tangent` that goes with them, into matrices of these shapes.
    ///
    /// # Panics
    /// If `values` or `tangent` is too short for the shapes.
    pub fn matrices(&self, values: &[f64], tangent: Option<&[f64]>, shapes: &[[usize; 2]]) -> Vec<Var<'_>> {
        let mut start = 0;
        let next = |&shape: &[usize; 2]| {
            let range = start..start + shape[0] * shape[1];
            start = range.end;
            let tangent = tangent.map(|tangent| self.matrix(&tangent[range.clone()], shape).value);
            Var { tangent, ..self.matrix(&values[range], shape) }
        };
        shapes.iter().map(next).collect()
    }

    /// A stack of `[matrices, rows, columns]`, whose `tangent` needs no gradient.
    pub fn stack(&self, values: &[f64], tangent: Option<&[f64]>, shape: [usize; 3]) -> Var<'_> {
        let leaf = |values, is_constant| self.tape.borrow_mut().leaf(values, shape, is_constant);
        Var { tangent: tangent.map(|tangent| leaf(tangent, true)), ..self.var(leaf(values, false)) }
    }

    /// The states of a [GRU](crate::Gru), from the input's shares, `U`, `c` and the first states, if this graph has a
    /// faster way to them than their definition.
    pub(crate) fn recurrence<'g>(&'g self, operands: [Var<'g>; 4], span: usize) -> Option<Var<'g>> {
        let mut tape = self.tape.borrow_mut();
        let remote = tape.as_remote().filter(|_| operands.iter().all(|operand| operand.tangent.is_none()))?;
        Some(self.var(remote.recurrence(operands.map(|operand| operand.value), span)))
    }

    /// The gradients of the sum of `objective` with respect to `leaves`, one after another. This
    /// uses up what the graph has recorded, so take only one.
    pub fn gradient(&self, objective: Var, leaves: &[Var]) -> Vec<f64> {
        let leaves: Vec<_> = leaves.iter().map(|leaf| leaf.value).collect();
        self.tape.borrow_mut().gradients(objective.value, &leaves)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHAPES: [[usize; 2]; 4] = [[2, 3], [3, 4], [1, 4], [1, 1]];

    /// Uses every operation, and `x` more than once. The last leaf is not used.
    fn function<'a>(leaves: &[Var<'a>]) -> Var<'a> {
        let x = (leaves[0].matmul(leaves[1]) + leaves[2]).tanh();
        let y = (x.log_sigmoid() - x.relu() * x.exp()).log_sum_exp_rows();
        let z = (x.square() + 1.0).ln().transpose().reshape([2, 4]).columns(1..3);
        // Overlapping slices, a repeated row, and a stack of two.
        let mixed = x.columns(0..3).rows(&[1, 0, 1]).column_sums() * x.columns(1..4).transpose().sum();
        let stack = x.restack([2, 2, 2]);
        let stacked = (stack.matmul(stack.tanh() * z) + stack.row_sums()).restack([1, 1, 8]);
        let joined =
            Var::concat(&[x.sigmoid(), leaves[0].softplus().sqrt() / (y * y + 1.0), z.clamp(0.1, 0.3)]);
        let summed =
            joined.restack([2, 3, 3]).cumsum().square().column_sums().restack([1, 2, 3]).minimum(-leaves[0]);
        summed.mean() + (z * y - x.row_sums() * 0.3).square().sum() + mixed.sum() + stacked.sum() * 0.1
    }

    fn at(step: f64) -> (f64, Vec<f64>) {
        let values: Vec<_> = direction(1.3).iter().zip(direction(2.1)).map(|(x, v)| x + step * v).collect();
        Device::exact().run(|graph| {
            let leaves = graph.matrices(&values, None, &SHAPES);
            let value = function(&leaves);
            (value.values()[0], graph.gradient(value, &leaves))
        })
    }

    fn direction(frequency: f64) -> Vec<f64> {
        (1..24).map(|index| (f64::from(index) * frequency).sin()).collect()
    }

    #[test]
    fn gradient_tangent_and_hessian_product_match_finite_differences() {
        let (slope, product) = Device::exact().run(|graph| {
            let leaves = graph.matrices(&direction(1.3), Some(&direction(2.1)), &SHAPES);
            let slope = function(&leaves).tangent();
            (slope.values()[0], graph.gradient(slope, &leaves))
        });
        let ahead = at(1e-6);
        let behind = at(-1e-6);
        assert!((slope - (ahead.0 - behind.0) / 2e-6).abs() < 1e-7);
        assert!(
            (slope - at(0.0).1.iter().zip(direction(2.1)).map(|(g, v)| g * v).sum::<f64>()).abs() < 1e-12
        );
        for (index, product) in product.iter().enumerate() {
            assert!((product - (ahead.1[index] - behind.1[index]) / 2e-6).abs() < 1e-6);
        }
    }

    #[test]
    fn the_cpus_own_recorder_agrees_with_dfdx() {
        let [found, expected] = [Device::cpu(), Device::exact()].map(|device| {
            let of = |is_tangent: bool| {
                device.run(|graph| {
                    let leaves = graph.matrices(&direction(1.3), Some(&direction(2.1)), &SHAPES);
                    let value = if is_tangent { function(&leaves).tangent() } else { function(&leaves) };
                    [value.values(), graph.gradient(value, &leaves)].concat()
                })
            };
            [of(false), of(true)].concat()
        });
        for (found, expected) in found.iter().zip(&expected) {
            assert!((found - expected).abs() < 1e-4 * (1.0 + expected.abs()), "{found}, {expected}");
        }
    }

    #[test]
    fn the_cpus_functions_hold_beyond_the_range_of_their_series() {
        let inputs = [-80.0, 0.0, 80.0, -1.0, f64::NAN, f64::INFINITY];
        let found = Device::cpu().run(|graph| {
            let x = graph.constant(&inputs, [1, inputs.len()]);
            [x.exp(), x.ln(), x.tanh()].map(Var::values)
        });
        for (found, function) in found.iter().zip([f64::exp, f64::ln, f64::tanh]) {
            for (&found, expected) in found.iter().zip(inputs.map(function)) {
                let is_same = found == expected || (found.is_nan() && expected.is_nan());
                assert!(is_same || (found / expected - 1.0).abs() < 1e-6, "{found}, {expected}");
            }
        }
    }

    #[test]
    fn stored_numbers_outlast_a_graph_and_a_panic() {
        [Device::cpu(), Device::exact()].into_iter().for_each(check_stored);
    }

    fn check_stored(device: Device) {
        let stored = device.store(vec![1.0, 2.0, 3.0, 4.0], [2, 1, 2]);
        let gradient = || {
            device.run(|graph| {
                let x = graph.matrix(&[1.0, -1.0], [1, 2]);
                graph.gradient(graph.stored(&stored) * x * x.detach(), &[x])
            })
        };
        assert_eq!(gradient(), [4.0, -6.0]);
        let misfit =
            || device.run(|graph| (graph.stored(&stored) + graph.matrix(&[0.0; 3], [1, 3])).values());
        let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(misfit)).unwrap_err();
        assert_eq!(panic.downcast_ref::<String>().unwrap(), "[2, 1, 2] does not fit [2, 1, 3]");
        assert_eq!(gradient(), [4.0, -6.0]);
    }
}
