//! Operations on a graph's matrices, each with its rule for tangents.

use std::ops::{Add, Mul, Range, Sub};

use super::Graph;
use super::recorder::{Binary, Id, Unary};

/// A matrix on a [`Graph`], or a stack of matrices on which every operation acts one by one. `+`, `-` and
/// `*` are elementwise: they repeat an axis of length 1, and panic if the shapes differ otherwise.
#[derive(Clone, Copy)]
pub struct Var<'a> {
    pub(super) graph: &'a Graph,
    pub(super) value: Id,
    pub(super) tangent: Option<Id>,
}

impl Var<'_> {
    /// `[rows, columns]`.
    pub fn shape(self) -> [usize; 2] {
        let [_, rows, columns] = self.stack_shape();
        [rows, columns]
    }

    fn stack_shape(self) -> [usize; 3] {
        self.graph.tape.borrow().shape(self.value)
    }

    /// The same values, through which no gradient or tangent passes.
    pub fn detach(self) -> Self {
        self.unary(Unary::Detach)
    }

    /// The rows in order.
    pub fn values(self) -> Vec<f64> {
        self.graph.tape.borrow().values(self.value)
    }

    /// The derivative along the leaves' tangents, as a matrix of its own.
    pub fn tangent(self) -> Self {
        self.carried().unwrap_or_else(|| self.detach() * 0.0)
    }

    /// The matrix product.
    ///
    /// # Panics
    /// If the inner sizes differ.
    pub fn matmul(self, other: Self) -> Self {
        self.bilinear(Binary::Matmul, other)
    }

    /// `eˣ`.
    pub fn exp(self) -> Self {
        self.chain(Unary::Exp, |_, y, dx| dx * y)
    }

    /// The natural logarithm.
    pub fn ln(self) -> Self {
        self.chain(Unary::Ln, |x, _, dx| dx.binary(Binary::Div, x))
    }

    /// `x²`.
    pub fn square(self) -> Self {
        self.chain(Unary::Square, |x, _, dx| dx * x * 2.0)
    }

    /// The hyperbolic tangent.
    pub fn tanh(self) -> Self {
        self.chain(Unary::Tanh, |_, y, dx| dx - dx * y.square())
    }

    /// `max(x, 0)`.
    pub fn relu(self) -> Self {
        self.chain(Unary::Relu, |x, _, dx| dx * x.unary(Unary::Step))
    }

    /// `ln σ(x) = (x − |x|)/2 − ln(1 + e^−|x|)`, which cannot overflow.
    pub fn log_sigmoid(self) -> Self {
        let size =
            self.chain(Unary::Abs, |x, _, dx| dx * (x.unary(Unary::Step) - (x * -1.0).unary(Unary::Step)));
        (self - size) * 0.5 - ((size * -1.0).exp() + 1.0).ln()
    }

    /// `ln Σ eˣ` of each row, as a column.
    pub fn log_sum_exp_rows(self) -> Self {
        let largest = self.unary(Unary::RowMaxima);
        (self - largest).exp().row_sums().ln() + largest
    }

    /// The sum of each row, as a column.
    pub fn row_sums(self) -> Self {
        self.linear(Unary::RowSums)
    }

    /// The sum of everything, as a matrix of one element.
    pub fn sum(self) -> Self {
        self.reshape([1, self.shape().iter().product()]).row_sums()
    }

    /// The same elements in the same order.
    ///
    /// # Panics
    /// If the number of elements would change.
    pub fn reshape(self, [rows, columns]: [usize; 2]) -> Self {
        self.restack([self.stack_shape()[0], rows, columns])
    }

    /// The same elements in the same order, as `[matrices, rows, columns]`.
    ///
    /// # Panics
    /// If the number of elements would change.
    pub fn restack(self, shape: [usize; 3]) -> Self {
        self.linear(Unary::Reshape(shape))
    }

    /// The sum of each column of a single matrix, as a row.
    pub(crate) fn column_sums(self) -> Self {
        let [rows, _] = self.shape();
        self.graph.constant(&vec![1.0; rows], [1, rows]).matmul(self)
    }

    /// The `chosen` rows of a single matrix, which may repeat.
    pub(crate) fn rows(self, chosen: &[usize]) -> Self {
        let gather = |x| self.graph.tape.borrow_mut().rows(x, chosen);
        Self { value: gather(self.value), tangent: self.tangent.map(gather), ..self }
    }

    /// `x − ln Σ eˣ` along each row.
    pub fn log_softmax_rows(self) -> Self {
        self - self.log_sum_exp_rows()
    }

    /// The transpose of each matrix.
    pub fn transpose(self) -> Self {
        self.linear(Unary::Transpose)
    }

    /// Some of the columns.
    ///
    /// # Panics
    /// If the range goes past the last column.
    pub fn columns(self, Range { start, end }: Range<usize>) -> Self {
        self.linear(Unary::Columns { start, end })
    }

    fn plain(self) -> Self {
        Self { tangent: None, ..self }
    }

    fn carried(self) -> Option<Self> {
        Some(Self { value: self.tangent?, ..self.plain() })
    }

    fn carrying(self, tangent: Option<Self>) -> Self {
        Self { tangent: tangent.map(|tangent| tangent.value), ..self }
    }

    fn unary(self, operation: Unary) -> Self {
        Self { value: self.graph.tape.borrow_mut().unary(operation, self.value), ..self.plain() }
    }

    fn binary(self, operation: Binary, other: Self) -> Self {
        Self {
            value: self.graph.tape.borrow_mut().binary(operation, self.value, other.value),
            ..self.plain()
        }
    }

    /// `rule` takes the argument, the result and the argument's tangent.
    fn chain(self, operation: Unary, rule: impl FnOnce(Self, Self, Self) -> Self) -> Self {
        let result = self.unary(operation);
        result.carrying(self.carried().map(|tangent| rule(self.plain(), result, tangent)))
    }

    fn linear(self, operation: Unary) -> Self {
        self.chain(operation, |_, _, tangent| tangent.unary(operation))
    }

    fn additive(self, operation: Binary, other: Self) -> Self {
        let result = self.binary(operation, other);
        result.carrying(match (self.carried(), other.carried()) {
            (None, None) => None,
            (Some(tangent), None) if tangent.stack_shape() == result.stack_shape() => Some(tangent),
            _ => Some(self.tangent().binary(operation, other.tangent())),
        })
    }

    fn bilinear(self, operation: Binary, other: Self) -> Self {
        let left = self.carried().map(|tangent| tangent.binary(operation, other));
        let right = other.carried().map(|tangent| self.binary(operation, tangent));
        self.binary(operation, other).carrying(left.into_iter().chain(right).reduce(Add::add))
    }
}

impl Add for Var<'_> {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        self.additive(Binary::Add, other)
    }
}

impl Sub for Var<'_> {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.additive(Binary::Sub, other)
    }
}

impl Mul for Var<'_> {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        self.bilinear(Binary::Mul, other)
    }
}

impl Add<f64> for Var<'_> {
    type Output = Self;
    fn add(self, term: f64) -> Self {
        self.chain(Unary::Shift(term), |_, _, tangent| tangent)
    }
}

impl Mul<f64> for Var<'_> {
    type Output = Self;
    fn mul(self, factor: f64) -> Self {
        self.linear(Unary::Scale(factor))
    }
}
