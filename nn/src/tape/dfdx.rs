//! The recorder on dfdx, for GPUs and for `f64`.
//!
//! It uses only kernels that dfdx compiles when it is built. Its kernels that are compiled at run
//! time, such as the one behind `contiguous`, need the build's folders on the machine that runs them.

use std::collections::HashMap;

use dfdx::dtypes::Dtype;
use dfdx::prelude::{Axes2, Axes3, Axis, Backward, BroadcastTo, GatherTo, HasShape, MaxTo, Merge, NoneTape};
use dfdx::prelude::{OwnedTape, PermuteTo, PutTape, ReshapeTo, SplitTape, SumTo, Tape, Tensor, TryMatMul};

use super::recorder::{Binary, Id, Recorder, Shape, Unary, broadcast};

type Stack<E, D, T = NoneTape> = Tensor<(usize, usize, usize), E, D, T>;

/// Each operation keeps its own tape, and a gradient joins those that lead to its objective. Unlike with dfdx's
/// tape per tensor, a value can be used twice, and nothing is pulled back through what was only read.
pub(super) struct Dfdx<E: Dtype, D: dfdx::prelude::Device<E>> {
    device: D,
    /// What each [`Id`] stands for.
    nodes: Vec<Node<E, D>>,
    stored: HashMap<usize, Stack<E, D>>,
    /// Graphs since dfdx's cache of buffers was emptied.
    graphs: usize,
}

struct Node<E: Dtype, D: dfdx::prelude::Device<E>> {
    stack: Stack<E, D>,
    is_constant: bool,
    /// The first of the nodes that dfdx takes for the same tensor: it and its views.
    origin: Id,
    /// Takes its gradient to its operands.
    tape: OwnedTape<E, D>,
    operands: [Id; 2],
}

/// The cache keeps a buffer of every size that was ever used, so it would grow with ragged batches.
const GRAPHS_PER_CACHE: usize = 16;

impl<E: Dtype, D: dfdx::prelude::Device<E> + dfdx::tensor::Cache> Dfdx<E, D> {
    pub fn new(device: D) -> Self {
        device.enable_cache();
        Self { device, nodes: vec![], stored: HashMap::new(), graphs: 0 }
    }

    fn upload(&self, values: &[f64], shape: Shape) -> Stack<E, D> {
        let values = values.iter().map(|&value| E::from_f64(value).unwrap_or_default()).collect();
        self.device.tensor_from_vec(values, shape.into())
    }

    /// Applies `operation` to the first of `operands`. The tape of a constant is thrown away.
    fn record(
        &mut self,
        operands: [Id; 2],
        is_constant: bool,
        operation: impl FnOnce(Stack<E, D, OwnedTape<E, D>>) -> Stack<E, D, OwnedTape<E, D>>,
    ) -> Id {
        let first = self.nodes[operands[0]].stack.clone();
        let (result, tape) = operation(first.put_tape(OwnedTape::default())).split_tape();
        let id = self.keep(result, is_constant);
        if !is_constant {
            self.nodes[id].tape = tape;
            self.nodes[id].operands = operands;
        }
        id
    }

    fn keep(&mut self, stack: Stack<E, D>, is_constant: bool) -> Id {
        let id = self.nodes.len();
        self.nodes.push(Node {
            stack,
            is_constant,
            origin: id,
            tape: OwnedTape::default(),
            operands: [id; 2],
        });
        id
    }

    /// A constant stack that has 1 in each row and column that `is_one`, and 0 elsewhere. Products with those
    /// stand in for kernels that dfdx lacks, or whose order of sums varies.
    fn indicator(&mut self, shape: Shape, is_one: impl Fn(usize, usize) -> bool) -> Id {
        let [count, rows, columns] = shape;
        let matrix =
            Vec::from_iter((0..rows * columns).map(|at| f64::from(is_one(at / columns, at % columns))));
        let stack = self.upload(&matrix.repeat(count), shape);
        self.keep(stack, true)
    }

    /// A view, which shares the numbers and the gradient of `x`.
    fn repeated(&self, x: Id, to: Shape) -> Stack<E, D> {
        let stack = self.nodes[x].stack.clone();
        let [count, rows, columns] = self.shape(x);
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
}

impl<E: Dtype, D: dfdx::prelude::Device<E> + dfdx::tensor::Cache> Recorder for Dfdx<E, D> {
    fn leaf(&mut self, values: &[f64], shape: Shape, is_constant: bool) -> Id {
        let stack = self.upload(values, shape);
        self.keep(stack, is_constant)
    }

    fn unary(&mut self, operation: Unary, x: Id) -> Id {
        let [count, rows, columns] = self.shape(x);
        let left = match operation {
            Unary::Detach if self.nodes[x].is_constant => return x,
            Unary::ColumnSums => Some(self.indicator([count, 1, rows], |_, _| true)),
            Unary::Cumsum => Some(self.indicator([count, rows, rows], |row, column| column <= row)),
            _ => None,
        };
        if let Some(left) = left {
            return self.binary(Binary::Matmul, left, x);
        }
        let number = |value| E::from_f64(value).unwrap_or_default();
        let is_constant =
            self.nodes[x].is_constant || matches!(operation, Unary::Detach | Unary::Step | Unary::RowMaxima);
        let result = self.record([x; 2], is_constant, |x| match operation {
            Unary::Scale(factor) => x * number(factor),
            Unary::Shift(term) => x + number(term),
            Unary::Exp => x.exp(),
            Unary::Ln => x.ln(),
            Unary::Abs => x.abs(),
            Unary::Relu => x.relu(),
            Unary::Square => x.square(),
            Unary::Tanh => x.tanh(),
            Unary::Detach => x * number(1.0),
            // A comparison would fill its ones on the host. This is exact for every normal `f32`.
            Unary::Step => (x * number(1e38)).clamp(0.0, 1.0),
            Unary::RowSums => x.sum::<(usize, usize), Axis<2>>().reshape_like(&(count, rows, 1)),
            Unary::RowMaxima => x.max::<(usize, usize), Axis<2>>().reshape_like(&(count, rows, 1)),
            Unary::ColumnSums | Unary::Cumsum => unreachable!("it was a product"),
            Unary::Reshape(shape) => x.reshape_like(&(shape[0], shape[1], shape[2])),
            // On the CPU, the backward pass of `slice` overwrites its input's gradient where it
            // should add to it. So it gets a copy, which nothing else uses.
            Unary::Transpose => {
                (x * number(1.0)).permute::<_, Axes3<0, 2, 1>>().slice((0..count, 0..columns, 0..rows))
            }
            Unary::Columns { start, end } => (x * number(1.0)).slice((0..count, 0..rows, start..end)),
        });
        if matches!(operation, Unary::Reshape(_)) {
            self.nodes[result].origin = self.nodes[x].origin;
        }
        result
    }

    fn rows(&mut self, x: Id, chosen: &[usize]) -> Id {
        let [_, rows, columns] = self.shape(x);
        assert!(chosen.iter().all(|&row| row < rows), "a row is out of range");
        let indices = self.device.tensor_from_vec(chosen.to_vec(), (chosen.len(),));
        self.record([x; 2], self.nodes[x].is_constant, |x| {
            let gathered = x.reshape_like(&(rows, columns)).gather::<(usize, usize), _>(indices);
            gathered.reshape_like(&(1, chosen.len(), columns))
        })
    }

    fn binary(&mut self, operation: Binary, a: Id, mut b: Id) -> Id {
        if matches!(operation, Binary::Concat) {
            let width = self.shape(a)[2] + self.shape(b)[2];
            let [a, b] = [(a, 0), (b, self.shape(a)[2])].map(|(x, start)| {
                let [count, _, columns] = self.shape(x);
                let shift = self.indicator([count, columns, width], |row, column| column == start + row);
                self.binary(Binary::Matmul, x, shift)
            });
            return self.binary(Binary::Add, a, b);
        }
        // dfdx refuses one tensor on both sides.
        if self.nodes[a].origin == self.nodes[b].origin {
            b = self.unary(Unary::Scale(1.0), b);
        }
        let is_constant = self.nodes[a].is_constant && self.nodes[b].is_constant;
        let mut right = self.nodes[b].stack.clone();
        let mut left = a;
        if !matches!(operation, Binary::Matmul) {
            let shape = broadcast(self.shape(a), self.shape(b));
            left = self.keep(self.repeated(a, shape), is_constant);
            self.nodes[left].operands = [a; 2];
            right = self.repeated(b, shape);
        }
        self.record([left, b], is_constant, |left| match operation {
            Binary::Add => left + right,
            Binary::Sub => left - right,
            Binary::Mul => left * right,
            Binary::Div => left / right,
            Binary::Matmul => left.matmul(right),
            Binary::Concat => unreachable!("it was a sum of products"),
        })
    }

    fn shape(&self, x: Id) -> Shape {
        (*self.nodes[x].stack.shape()).into()
    }

    fn values(&self, x: Id) -> Vec<f64> {
        self.nodes[x].stack.as_vec().iter().map(|value| value.to_f64().unwrap_or(f64::NAN)).collect()
    }

    fn gradients(&mut self, x: Id, leaves: &[Id]) -> Vec<f64> {
        let mut tape = OwnedTape::default();
        let mut is_needed = vec![false; x + 1];
        is_needed[x] = true;
        for id in (0..=x).rev() {
            if is_needed[id] {
                self.nodes[id].operands.iter().for_each(|&operand| is_needed[operand] = true);
                tape = tape.merge(std::mem::take(&mut self.nodes[id].tape));
            }
        }
        for &leaf in leaves {
            // It has a gradient even if nothing uses it.
            let stack = self.nodes[leaf].stack.clone();
            tape.add_backward_op(move |gradients| gradients.get_or_alloc_mut(&stack).map(|_| ()));
        }
        let objective = self.nodes[x].stack.clone().put_tape(tape);
        let gradients = objective.sum::<(), Axes3<0, 1, 2>>().backward();
        let values = leaves.iter().flat_map(|&leaf| gradients.get(&self.nodes[leaf].stack).as_vec());
        values.map(|value| value.to_f64().unwrap_or(f64::NAN)).collect()
    }

    fn clear(&mut self) {
        self.nodes = vec![];
        self.graphs += 1;
        if self.graphs.is_multiple_of(GRAPHS_PER_CACHE) {
            // A device that has failed will say so at its next operation.
            drop(self.device.try_empty_cache());
        }
    }

    fn stored(&mut self, key: usize, values: &[f64], shape: Shape) -> Id {
        if !self.stored.contains_key(&key) {
            self.stored.insert(key, self.upload(values, shape));
        }
        self.keep(self.stored[&key].clone(), true)
    }

    fn release(&mut self, keys: &[usize]) {
        keys.iter().for_each(|key| drop(self.stored.remove(key)));
    }
}
