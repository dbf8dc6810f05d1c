//! A stack of matrices on one of dfdx's devices, and the operations that are made of its forward kernels.
//!
//! Two kinds of kernel are never used. Those that dfdx compiles at run time, such as the one behind `contiguous`, need
//! the build's folders on the machine that runs them. Its sums and maxima, and so the backward pass of every
//! elementwise operation on two tensors, have a barrier in a loop whose length differs between threads, which CUDA
//! leaves undefined.

use std::ops::{Add, Div, Mul, Range, Sub};

use dfdx::dtypes::Dtype;
use dfdx::prelude::{Axes2, Axes3, Axis, Backward, BroadcastTo, GatherTo, HasShape, NoneTape, OwnedTape};
use dfdx::prelude::{
    PermuteTo, PutTape, ReshapeTo, SplitTape, Tensor, TensorFromVec, TryMatMul, ZerosTensor,
};

use crate::tape::recorder::{Shape, broadcast};

/// One of dfdx's devices, with the type of number that it computes in.
pub(in crate::tape) trait Backend: 'static {
    type Number: Dtype;
    type Device: dfdx::prelude::Device<Self::Number> + dfdx::tensor::Cache;
}

impl<E: Dtype, D: dfdx::prelude::Device<E> + dfdx::tensor::Cache> Backend for (E, D) {
    type Number = E;
    type Device = D;
}

type Three<B, T = NoneTape> =
    Tensor<(usize, usize, usize), <B as Backend>::Number, <B as Backend>::Device, T>;
type Taped<B> = Three<B, OwnedTape<<B as Backend>::Number, <B as Backend>::Device>>;

/// Its numbers lie in order. Clones share them.
pub(super) struct Stack<B: Backend>(pub Three<B>);

impl<B: Backend> Clone for Stack<B> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

fn number<E: Dtype>(value: f64) -> E {
    E::from_f64(value).unwrap_or_default()
}

fn widened<E: Dtype>(value: E) -> f64 {
    value.to_f64().unwrap_or(f64::NAN)
}

impl<B: Backend> Stack<B> {
    pub fn upload(device: &B::Device, values: &[f64], shape: Shape) -> Self {
        Self(device.tensor_from_vec(values.iter().copied().map(number::<B::Number>).collect(), shape.into()))
    }

    pub fn download(&self) -> Vec<f64> {
        self.0.as_vec().into_iter().map(widened).collect()
    }

    pub fn zeros(device: &B::Device, shape: Shape) -> Self {
        Self(device.zeros_like(&<(usize, usize, usize)>::from(shape)))
    }

    pub fn shape(&self) -> Shape {
        (*self.0.shape()).into()
    }

    pub fn size(&self) -> usize {
        self.shape().iter().product()
    }

    pub fn reshape(self, shape: Shape) -> Self {
        Self(self.0.reshape_like(&<(usize, usize, usize)>::from(shape)))
    }

    /// The rows of all its matrices as one.
    pub fn unstacked(self) -> Self {
        let [count, rows, columns] = self.shape();
        self.reshape([1, count * rows, columns])
    }

    /// Applies an elementwise `kernel`. With a tape, most write to a new buffer where they would first copy a shared one.
    pub fn map(self, kernel: impl FnOnce(Taped<B>) -> Taped<B>) -> Self {
        Self(kernel(self.0.put_tape(OwnedTape::default())).split_tape().0)
    }

    /// 1 where positive and 0 elsewhere. It is exact for every normal `f32`, and a comparison would fill its ones
    /// on the host.
    pub fn step(self) -> Self {
        Self((self * 1e38).0.clamp(0.0, 1.0))
    }

    /// A view that repeats it along its axes of length 1.
    fn repeated(self, to: Shape) -> Three<B> {
        let [count, rows, columns] = self.shape();
        let stack = self.0;
        let shape = (to[0], to[1], to[2]);
        match [count == to[0], rows == to[1], columns == to[2]] {
            [true, true, true] => stack,
            [false, true, true] => stack.reshape_like(&(rows, columns)).broadcast_like::<_, Axis<0>>(&shape),
            [true, false, true] => stack.reshape_like(&(count, columns)).broadcast_like::<_, Axis<1>>(&shape),
            [true, true, false] => stack.reshape_like(&(count, rows)).broadcast_like::<_, Axis<2>>(&shape),
            [false, false, true] => stack.reshape_like(&(columns,)).broadcast_like::<_, Axes2<0, 1>>(&shape),
            [false, true, false] => stack.reshape_like(&(rows,)).broadcast_like::<_, Axes2<0, 2>>(&shape),
            [true, false, false] => stack.reshape_like(&(count,)).broadcast_like::<_, Axes2<1, 2>>(&shape),
            [false, false, false] => stack.reshape_like(&()).broadcast_like::<_, Axes3<0, 1, 2>>(&shape),
        }
    }

    /// Itself, repeated along its axes of length 1.
    pub fn spread(self, to: Shape) -> Self {
        if self.shape() == to { self } else { Self(self.repeated(to).slice((0..to[0], 0..to[1], 0..to[2]))) }
    }

    fn zip(self, other: Self, kernel: impl FnOnce(Taped<B>, Three<B>) -> Taped<B>) -> Self {
        let shape = broadcast(self.shape(), other.shape());
        Self(
            kernel(self.repeated(shape).put_tape(OwnedTape::default()), other.repeated(shape)).split_tape().0,
        )
    }

    /// The product of each pair of matrices, of which either may be `transposed` at no cost.
    pub fn product(&self, other: &Self, transposed: [bool; 2]) -> Self {
        let view = |stack: &Self, is_transposed: bool| match is_transposed {
            true => stack.0.clone().permute::<_, Axes3<0, 2, 1>>(),
            false => stack.0.clone(),
        };
        Self(view(self, transposed[0]).matmul(view(other, transposed[1])))
    }

    pub fn transpose(self) -> Self {
        let [count, rows, columns] = self.shape();
        if rows == 1 || columns == 1 {
            return self.reshape([count, columns, rows]);
        }
        Self(self.0.permute::<_, Axes3<0, 2, 1>>().slice((0..count, 0..columns, 0..rows)))
    }

    pub fn columns(&self, range: Range<usize>) -> Self {
        let [count, rows, _] = self.shape();
        Self(self.0.clone().slice((0..count, 0..rows, range)))
    }

    /// Some of its matrices.
    pub fn matrices(&self, range: Range<usize>) -> Self {
        let [_, rows, columns] = self.shape();
        Self(self.0.clone().slice((range, 0..rows, 0..columns)))
    }

    /// The matrices of all `parts` in turn, by copies alone. Halving keeps the work near linear.
    pub fn stacked(parts: &[Self]) -> Self {
        if let [only] = parts {
            return only.clone();
        }
        let (first, second) = parts.split_at(parts.len() / 2);
        // Its successor, `concat_along`, is compiled at run time.
        #[allow(deprecated)]
        Self(dfdx::prelude::TryConcat::concat(Self::stacked(first).0, Self::stacked(second).0))
    }

    /// The columns of all `parts` in turn.
    pub fn beside(parts: &[Self]) -> Self {
        let [count, rows, _] = parts[0].shape();
        let by_column = |part: &Self| {
            assert_eq!(part.shape()[..2], [count, rows], "the parts differ in their rows");
            part.clone().unstacked().transpose().reshape([part.shape()[2], 1, count * rows])
        };
        let all = Self::stacked(&Vec::from_iter(parts.iter().map(by_column)));
        let width = all.shape()[0];
        all.reshape([1, width, count * rows]).transpose().reshape([count, rows, width])
    }

    /// The largest of each row.
    pub fn row_maxima(mut self) -> Self {
        while let columns @ 2.. = self.shape()[2] {
            let half = columns.div_ceil(2);
            self = Self(self.columns(0..half).0.maximum(self.columns(columns - half..columns).0));
        }
        self
    }

    /// The rows of a single matrix at `indices`.
    pub fn gather(self, indices: &Indices<B>) -> Self {
        let [_, rows, columns] = self.shape();
        let gathered = self.0.reshape_like(&(rows, columns)).gather::<(usize, usize), _>(indices.clone());
        Self(gathered.reshape_like(&(1, indices.shape().0, columns)))
    }

    /// The transpose of that: adds each of its rows to the one at its index, among so many `rows` of zeros. dfdx has
    /// this kernel only as a backward pass.
    pub fn scatter(self, indices: &Indices<B>, rows: usize) -> Self {
        let columns = self.shape()[2];
        let size = self.size();
        let zeros = Self::zeros(self.0.device(), [1, rows, columns]).0.reshape_like(&(rows, columns));
        let taped = zeros.clone().put_tape(OwnedTape::default());
        let gathered = taped.gather::<(usize, usize), _>(indices.clone()).reshape_like(&(1, size));
        let gradients = gathered.matmul(self.0.reshape_like(&(size, 1))).reshape_like(&()).backward();
        Self(gradients.get(&zeros).reshape_like(&(1, rows, columns)))
    }
}

pub(super) type Indices<B> = Tensor<(usize,), usize, <B as Backend>::Device>;

macro_rules! elementwise {
    ($($name:ident $method:ident),*) => {$(
        impl<B: Backend> $name for Stack<B> {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                self.zip(other, $name::$method)
            }
        }
    )*};
}
elementwise!(Add add, Sub sub, Mul mul, Div div);

impl<B: Backend> Mul<f64> for Stack<B> {
    type Output = Self;
    fn mul(self, factor: f64) -> Self {
        Self(self.0 * number::<B::Number>(factor))
    }
}

impl<B: Backend> Add<f64> for Stack<B> {
    type Output = Self;
    fn add(self, term: f64) -> Self {
        Self(self.0 + number::<B::Number>(term))
    }
}
