//! The operations that a device provides, behind an object-safe interface, so that models are
//! written once for every number type and device.

use super::cpu::Cpu;

/// A stack of matrices on a tape.
pub(super) type Id = usize;
/// Matrices, rows and columns.
pub(super) type Shape = [usize; 3];

#[derive(Clone, Copy)]
pub(super) enum Unary {
    Scale(f64),
    Shift(f64),
    Exp,
    Ln,
    Abs,
    Relu,
    Square,
    Tanh,
    /// The same values as a constant.
    Detach,
    /// 1 where positive and 0 elsewhere, as a constant.
    Step,
    /// Along each row, to one column.
    RowSums,
    /// Down each column, to one row.
    ColumnSums,
    /// The running sums down each column.
    Cumsum,
    /// The largest of each row, as a constant.
    RowMaxima,
    Reshape(Shape),
    Transpose,
    Columns {
        start: usize,
        end: usize,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Matmul,
    /// Side by side.
    Concat,
}

pub(super) trait Recorder {
    /// A constant has no gradient.
    fn leaf(&mut self, values: &[f64], shape: Shape, is_constant: bool) -> Id;
    fn unary(&mut self, operation: Unary, x: Id) -> Id;
    /// The `chosen` rows of a single matrix, in this order.
    fn rows(&mut self, x: Id, chosen: &[usize]) -> Id;
    /// Elementwise operations repeat an operand along an axis of length 1.
    fn binary(&mut self, operation: Binary, a: Id, b: Id) -> Id;
    fn shape(&self, x: Id) -> Shape;
    fn values(&self, x: Id) -> Vec<f64>;
    /// The gradients of the sum of `x`, one after another. Uses up the tape.
    fn gradients(&mut self, x: Id, leaves: &[Id]) -> Vec<f64>;
    /// Forgets every `Id`.
    fn clear(&mut self);
    /// A constant that the device keeps under `key` from one graph to the next.
    fn stored(&mut self, _key: usize, values: &[f64], shape: Shape) -> Id {
        self.leaf(values, shape, true)
    }
    fn release(&mut self, _keys: &[usize]) {}
    /// The one recorder that runs kernels, and takes `f32` as it is.
    fn as_cpu(&mut self) -> Option<&mut Cpu> {
        None
    }
}

/// The shape of an elementwise result.
///
/// # Panics
/// If the shapes differ along an axis on which neither has length 1.
pub(super) fn broadcast(a: Shape, b: Shape) -> Shape {
    let to = [0, 1, 2].map(|axis| a[axis].max(b[axis]));
    for from in [a, b] {
        assert!((0..3).all(|axis| [1, to[axis]].contains(&from[axis])), "{from:?} does not fit {to:?}");
    }
    to
}
