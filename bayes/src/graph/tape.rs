//! dfdx behind an object-safe interface, so that models are written once for every number type
//! and device.

use dfdx::dtypes::Dtype;
use dfdx::prelude::*;

/// A matrix on a tape.
pub(super) type Id = usize;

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
    /// 1 where positive and 0 elsewhere. It has no gradient.
    Step,
    /// Along each row, to one column.
    RowSums,
    /// The largest of each row, as a constant.
    RowMaxima,
    Reshape([usize; 2]),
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
}

pub(super) trait Recorder {
    fn leaf(&mut self, values: &[f64], shape: [usize; 2]) -> Id;
    fn unary(&mut self, operation: Unary, x: Id) -> Id;
    /// Elementwise operations repeat an operand along an axis of length 1.
    fn binary(&mut self, operation: Binary, a: Id, b: Id) -> Id;
    fn shape(&self, x: Id) -> [usize; 2];
    fn values(&self, x: Id) -> Vec<f64>;
    /// The gradients of the sum of `x`, one after another. Uses up the tape.
    fn gradients(&mut self, x: Id, leaves: &[Id]) -> Vec<f64>;
}

type Matrix<E, D, T = NoneTape> = Tensor<(usize, usize), E, D, T>;

/// One tape that every operation borrows, in place of dfdx's tape per tensor: a value can then be
/// used twice without losing a gradient.
#[derive(Default)]
pub(super) struct Dfdx<E: Dtype, D: Device<E>> {
    device: D,
    tape: OwnedTape<E, D>,
    matrices: Vec<Matrix<E, D>>,
}

impl<E: Dtype, D: Device<E>> Dfdx<E, D> {
    fn taped(&mut self, x: Id) -> Matrix<E, D, OwnedTape<E, D>> {
        self.matrices[x].clone().put_tape(std::mem::take(&mut self.tape))
    }

    fn keep(&mut self, result: Matrix<E, D, OwnedTape<E, D>>) -> Id {
        let matrix;
        (matrix, self.tape) = result.split_tape();
        self.constant(matrix)
    }

    fn constant(&mut self, matrix: Matrix<E, D>) -> Id {
        self.matrices.push(matrix);
        self.matrices.len() - 1
    }

    fn repeated(&mut self, x: Id, shape: (usize, usize)) -> Id {
        let result = match *self.matrices[x].shape() {
            same if same == shape => return x,
            (1, 1) => self.taped(x).reshape_like(&()).broadcast_like::<_, Axes2<0, 1>>(&shape),
            (1, columns) => self.taped(x).reshape_like(&(columns,)).broadcast_like::<_, Axis<0>>(&shape),
            (rows, _) => self.taped(x).reshape_like(&(rows,)).broadcast_like::<_, Axis<1>>(&shape),
        };
        self.keep(result)
    }
}

impl<E: Dtype, D: Device<E>> Recorder for Dfdx<E, D> {
    fn leaf(&mut self, values: &[f64], [rows, columns]: [usize; 2]) -> Id {
        let values = values.iter().map(|&value| E::from_f64(value).unwrap_or_default()).collect();
        let matrix = self.device.tensor_from_vec(values, (rows, columns));
        // An operation gives the leaf a gradient even if nothing else uses it.
        self.tape.add_backward_op({
            let matrix = matrix.clone();
            move |gradients| gradients.get_or_alloc_mut(&matrix).map(|_| ())
        });
        self.constant(matrix)
    }

    fn unary(&mut self, operation: Unary, x: Id) -> Id {
        let number = |value| E::from_f64(value).unwrap_or_default();
        let (rows, columns) = *self.matrices[x].shape();
        let result = match operation {
            Unary::Scale(factor) => self.taped(x) * number(factor),
            Unary::Shift(term) => self.taped(x) + number(term),
            Unary::Exp => self.taped(x).exp(),
            Unary::Ln => self.taped(x).ln(),
            Unary::Abs => self.taped(x).abs(),
            Unary::Relu => self.taped(x).relu(),
            Unary::Square => self.taped(x).square(),
            Unary::Tanh => self.taped(x).tanh(),
            Unary::Step => {
                let shape = (rows, columns);
                let (one, zero) = (self.device.ones_like(&shape), self.device.zeros_like(&shape));
                return self.constant(self.matrices[x].gt(number(0.0)).choose(one, zero));
            }
            Unary::RowSums => self.taped(x).sum::<_, Axis<1>>().reshape_like(&(rows, 1)),
            Unary::RowMaxima => {
                return self.constant(self.matrices[x].clone().max::<_, Axis<1>>().reshape_like(&(rows, 1)));
            }
            Unary::Reshape([rows, columns]) => self.taped(x).reshape_like(&(rows, columns)),
            Unary::Transpose => self.taped(x).permute::<_, Axes2<1, 0>>().contiguous(),
            Unary::Columns { start, end } => self.taped(x).slice((0..rows, start..end)),
        };
        self.keep(result)
    }

    fn binary(&mut self, operation: Binary, mut a: Id, mut b: Id) -> Id {
        if !matches!(operation, Binary::Matmul) {
            let (left, right) = (self.shape(a), self.shape(b));
            let shape = (left[0].max(right[0]), left[1].max(right[1]));
            (a, b) = (self.repeated(a, shape), self.repeated(b, shape));
        }
        let (a, b) = (self.taped(a), self.matrices[b].clone());
        let result = match operation {
            Binary::Add => a + b,
            Binary::Sub => a - b,
            Binary::Mul => a * b,
            Binary::Div => a / b,
            Binary::Matmul => a.matmul(b),
        };
        self.keep(result)
    }

    fn shape(&self, x: Id) -> [usize; 2] {
        (*self.matrices[x].shape()).into()
    }

    fn values(&self, x: Id) -> Vec<f64> {
        self.matrices[x].as_vec().iter().map(|value| value.to_f64().unwrap_or(f64::NAN)).collect()
    }

    fn gradients(&mut self, x: Id, leaves: &[Id]) -> Vec<f64> {
        let gradients = self.taped(x).sum::<(), Axes2<0, 1>>().backward();
        let values = leaves.iter().flat_map(|&leaf| gradients.get(&self.matrices[leaf]).as_vec());
        values.map(|value| value.to_f64().unwrap_or(f64::NAN)).collect()
    }
}
