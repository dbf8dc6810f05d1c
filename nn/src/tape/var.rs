//! Operations on a graph's matrices, each with its rule for tangents.

use std::ops::{Add, Div, Mul, Neg, Range, Sub};

use super::Graph;
use super::recorder::{Binary, Id, Unary};

/// A matrix on a [`Graph`], or a stack of matrices on which every operation acts one by one. `+`, `-`,
/// `*` and `/` are elementwise: they repeat an axis of length 1, and panic if the shapes differ otherwise.
#[derive(Clone, Copy)]
pub struct Var<'a> {
    pub(super) graph: &'a Graph,
    pub(super) value: Id,
    pub(super) tangent: Option<Id>,
}

impl<'g> Var<'g> {
    /// The graph that it is on.
    pub fn graph(self) -> &'g Graph {
        self.graph
    }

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

    /// The rows in order, as `f32`.
    pub fn to_vec(self) -> Vec<f32> {
        let on_cpu = self.graph.tape.borrow_mut().as_cpu().map(|cpu| cpu.numbers(self.value).to_vec());
        on_cpu.unwrap_or_else(|| self.values().into_iter().map(|value| value as f32).collect())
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

    /// The square root of positive numbers.
    pub fn sqrt(self) -> Self {
        (self.ln() * 0.5).exp()
    }

    /// `1 / x`.
    pub fn recip(self) -> Self {
        self.graph.input(&[1.0], 1) / self
    }

    /// The columns, cut into `N` even parts.
    pub fn split<const N: usize>(self) -> [Self; N] {
        let size = self.shape()[1] / N;
        std::array::from_fn(|part| self.columns(part * size..(part + 1) * size))
    }

    /// 1 where `x > 0`, and 0 elsewhere.
    pub fn is_positive(self) -> Self {
        self.unary(Unary::Step)
    }

    /// The lesser of the two in each place.
    pub fn minimum(self, other: Self) -> Self {
        self - (self - other).relu()
    }

    /// Each number, cut off at `low` and at `high`.
    pub fn clamp(self, low: f64, high: f64) -> Self {
        self - (self - high).relu() + (-self + low).relu()
    }

    /// `σ(x) = 1 / (1 + e⁻ˣ)`.
    pub fn sigmoid(self) -> Self {
        (self * 0.5).tanh() * 0.5 + 0.5
    }

    /// `ln(1 + eˣ)`.
    pub fn softplus(self) -> Self {
        -(-self).log_sigmoid()
    }

    /// `ln σ(x) = (x − |x|)/2 − ln(1 + e^−|x|)`, which cannot overflow.
    pub fn log_sigmoid(self) -> Self {
        let size =
            self.chain(Unary::Abs, |x, _, dx| dx * (x.unary(Unary::Step) - (x * -1.0).unary(Unary::Step)));
        (self - size) * 0.5 - ((size * -1.0).exp() + 1.0).ln()
    }

    /// `ln Σ eˣ` of each row, as a column.
    pub fn log_sum_exp_rows(self) -> Self {
        let largest = self.row_maxima();
        (self - largest).exp().row_sums().ln() + largest
    }

    /// The largest of each row, as a column through which no gradient passes.
    pub fn row_maxima(self) -> Self {
        self.unary(Unary::RowMaxima)
    }

    /// `yes` where this is 1, and `no` where it is 0. Both must be finite.
    pub fn select(self, yes: Self, no: Self) -> Self {
        self * yes + (-self + 1.0) * no
    }

    /// The sum of each row, as a column.
    pub fn row_sums(self) -> Self {
        self.linear(Unary::RowSums)
    }

    /// The sum of everything, as a matrix of one element.
    pub fn sum(self) -> Self {
        self.reshape([1, self.shape().iter().product()]).row_sums()
    }

    /// The mean of everything, as a matrix of one element.
    pub fn mean(self) -> Self {
        self.sum() * (1.0 / self.shape().iter().product::<usize>() as f64)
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

    /// The sum of each column, as a row.
    pub fn column_sums(self) -> Self {
        self.linear(Unary::ColumnSums)
    }

    /// A row for each `count` rows in turn, which is their sum.
    ///
    /// # Panics
    /// If some rows are left over.
    pub fn sum_every(self, count: usize) -> Self {
        let [rows, columns] = self.shape();
        self.restack([rows / count, count, columns]).column_sums().restack([1, rows / count, columns])
    }

    /// In each row, the sum of it and of all rows above it.
    pub fn cumsum(self) -> Self {
        self.linear(Unary::Cumsum)
    }

    /// The columns of all `parts` in turn.
    ///
    /// # Panics
    /// If there are none, or they differ in their rows.
    pub fn concat(parts: &[Self]) -> Self {
        let beside = |left: Self, right: Self| {
            let tangent = left
                .tangent
                .or(right.tangent)
                .map(|_| left.tangent().binary(Binary::Concat, right.tangent()));
            left.binary(Binary::Concat, right).carrying(tangent)
        };
        parts.iter().copied().reduce(beside).expect("there are parts")
    }

    /// The `chosen` rows of a single matrix, which may repeat.
    pub fn rows(self, chosen: &[usize]) -> Self {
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
        if (start, end) == (0, self.shape()[1]) { self } else { self.linear(Unary::Columns { start, end }) }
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

impl Div for Var<'_> {
    type Output = Self;
    fn div(self, other: Self) -> Self {
        let result = self.binary(Binary::Div, other);
        let moved = self.tangent.or(other.tangent).map(|_| self.tangent() - result * other.tangent());
        result.carrying(moved.map(|moved| moved.binary(Binary::Div, other)))
    }
}

impl Neg for Var<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self * -1.0
    }
}

impl Sub<f64> for Var<'_> {
    type Output = Self;
    fn sub(self, term: f64) -> Self {
        self.chain(Unary::Shift(-term), |_, _, tangent| tangent)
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
