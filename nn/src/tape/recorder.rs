//! The operations that a device provides, behind an object-safe interface, so that models are
//! written once for every number type and device.

use super::cpu::Cpu;

/// A stack of matrices on a tape.
pub(super) type Id = usize;
/// Matrices, rows and columns.
pub(super) type Shape = [usize; 3];

/// An operation on one stack of matrices.
#[derive(Clone, Copy)]
pub enum Unary {
    /// Times a number.
    Scale(f64),
    /// Plus a number.
    Shift(f64),
    /// `eˣ`.
    Exp,
    /// `ln x`.
    Ln,
    /// `|x|`.
    Abs,
    /// `max(x, 0)`.
    Relu,
    /// `x²`.
    Square,
    /// `tanh x`.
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
    /// The same numbers as so many matrices, rows and columns.
    Reshape(Shape),
    /// Each matrix's transpose.
    Transpose,
    /// Some of the columns.
    Columns {
        /// The first.
        start: usize,
        /// The one after the last.
        end: usize,
    },
}

/// An operation on two.
#[derive(Clone, Copy)]
pub enum Binary {
    /// `a + b`.
    Add,
    /// `a − b`.
    Sub,
    /// `a ∘ b`.
    Mul,
    /// `a / b`.
    Div,
    /// The matrix product.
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
    /// Whether it may serve the next graph of its thread.
    fn is_reusable(&self) -> bool {
        true
    }
    /// The one recorder that runs kernels, and takes `f32` as it is.
    fn as_cpu(&mut self) -> Option<&mut Cpu> {
        None
    }
    fn as_remote(&mut self) -> Option<&mut dyn Remote> {
        None
    }
}

/// What the recorders on dfdx's devices have besides. They keep constants under keys, from one graph to the next.
pub(super) trait Remote {
    /// Keeps `x` under `key`, rounded to `f32`.
    fn store(&mut self, key: usize, x: Id);
    /// What is kept under `key`. If that is nothing yet, it is these `values`.
    fn stored(&mut self, key: usize, values: &[f64], shape: Shape) -> Id;
    fn stored_values(&self, key: usize) -> Vec<f64>;
    fn release(&mut self, keys: &[usize]);
    /// The numbers of `x`, as a leaf that has a gradient.
    fn as_leaf(&mut self, x: Id) -> Id;
    /// The gradient of the sum of `x` by each list of leaves, as one row.
    fn flat_gradients(&mut self, x: Id, models: &[Vec<Id>]) -> Vec<Id>;
    /// The states of a [GRU](crate::Gru), from the input's shares, `U`, `c` and the first states.
    fn recurrence(&mut self, operands: [Id; 4], span: usize) -> Id;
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
