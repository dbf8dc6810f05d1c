//! The recorder for the caller's own thread, in `f32`. dfdx is its oracle.
//!
//! All values lie in one buffer in the order that they were made, and their gradients at the same places
//! in another. Both outlast a graph, as the traces of its layers do, so a training loop soon allocates little.

use std::any::Any;
use std::ops::Range;

use super::layer::{Kernel, Layer, Traced};
use super::passes::{self, Axis, Products};
use super::recorder::{Binary, Id, Recorder, Shape, Unary, broadcast};
use crate::matrix::add;
use crate::{Params, View};

/// The most traces that are kept for later graphs.
const SPARE_TRACES: usize = 24;

/// How a node came from its operands.
enum Origin {
    /// A leaf, or another view of its operand's numbers.
    Given,
    Elementwise(Unary),
    Binary(Binary),
    Repeat(Axis),
    Sum(Axis),
    Transpose,
    Cumsum(Axis),
    /// The operand's columns from this one on.
    Columns(usize),
    Rows(Vec<usize>),
    /// A layer's kernel, by its place among the calls.
    Call(usize),
}

struct Call {
    kernel: Box<dyn Kernel>,
    params: Params,
    /// Which of the graph's bindings those are.
    binding: usize,
    inputs: usize,
}

struct Node {
    shape: Shape,
    /// Where its numbers lie.
    place: Range<usize>,
    is_constant: bool,
    origin: Origin,
    operands: [Id; 2],
}

#[derive(Default)]
pub(super) struct Cpu {
    nodes: Vec<Node>,
    values: Vec<f32>,
    /// The end of the values in use.
    used: usize,
    gradients: Vec<f32>,
    products: Products,
    calls: Vec<Call>,
    spare: Vec<Box<dyn Kernel>>,
}

/// Matrix `index` of a stack.
fn matrix(values: &[f32], [_, rows, columns]: Shape, index: usize) -> View<'_> {
    View::dense(&values[index * rows * columns..][..rows * columns], columns)
}

impl Cpu {
    /// Makes room for a node, whose numbers are then arbitrary.
    fn push(&mut self, shape: Shape, is_constant: bool, origin: Origin, operands: [Id; 2]) -> Id {
        let place = self.used..self.used + shape.iter().product::<usize>();
        // Whole cache lines apart.
        self.used = place.end.next_multiple_of(16);
        self.values.resize(self.values.len().max(self.used), 0.0);
        self.nodes.push(Node { shape, place, is_constant, origin, operands });
        self.nodes.len() - 1
    }

    fn view(&mut self, x: Id, shape: Shape, is_constant: bool) -> Id {
        let place = self.nodes[x].place.clone();
        assert_eq!(place.len(), shape.iter().product::<usize>(), "the number of elements would change");
        self.nodes.push(Node { shape, place, is_constant, origin: Origin::Given, operands: [x; 2] });
        self.nodes.len() - 1
    }

    /// Adds a node and computes it.
    fn compute(&mut self, shape: Shape, origin: Origin, operands: [Id; 2]) -> Id {
        let is_constant = matches!(origin, Origin::Elementwise(Unary::Step | Unary::RowMaxima))
            || operands.iter().all(|&x| self.nodes[x].is_constant);
        let id = self.push(shape, is_constant, origin, operands);
        let node = &self.nodes[id];
        let (earlier, y) = self.values[..node.place.end].split_at_mut(node.place.start);
        let [a, b] = operands.map(|x| &earlier[self.nodes[x].place.clone()]);
        let [left, right] = operands.map(|x| self.nodes[x].shape);
        if y.is_empty() {
            return id;
        }
        let is_overwritten = matches!(
            node.origin,
            Origin::Elementwise(_) | Origin::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Div)
        );
        if !is_overwritten {
            y.fill(0.0);
        }
        match node.origin {
            Origin::Binary(Binary::Concat) => {
                passes::add_columns(a, left[2], y, shape[2], left[2]);
                passes::add_columns(b, right[2], &mut y[left[2]..], shape[2], right[2]);
            }
            _ if a.is_empty() => y.fill(0.0),
            Origin::Given | Origin::Call(_) => {}
            Origin::Elementwise(Unary::RowMaxima) => {
                let largest =
                    |row: &[f32]| row.iter().fold(row[0], |most, &x| if x > most { x } else { most });
                y.iter_mut().zip(a.chunks_exact(left[2])).for_each(|(y, row)| *y = largest(row));
            }
            Origin::Elementwise(operation) => passes::unary(operation, a, y),
            Origin::Binary(Binary::Matmul) => {
                for (index, y) in y.chunks_exact_mut(shape[1] * shape[2]).enumerate() {
                    self.products.add_product(matrix(a, left, index), matrix(b, right, index), y);
                }
            }
            Origin::Binary(operation) => passes::binary(operation, a, b, y),
            Origin::Repeat(axis) => axis.spread(a, y),
            Origin::Sum(axis) => axis.sum(a, y),
            Origin::Transpose => passes::add_transposed(a, [left[1], left[2]], y),
            Origin::Cumsum(axis) => axis.accumulate(a, y, false),
            Origin::Columns(start) => passes::add_columns(&a[start..], left[2], y, shape[2], shape[2]),
            Origin::Rows(ref chosen) => {
                let rows = y.chunks_exact_mut(shape[2]).zip(chosen);
                rows.for_each(|(y, row)| add(y, &a[row * shape[2]..][..shape[2]]));
            }
        }
        id
    }

    /// `x`, repeated along the axes on which it is shorter than `to`.
    fn repeated(&mut self, mut x: Id, to: Shape) -> Id {
        for axis in (0..3).rev() {
            let mut shape = self.nodes[x].shape;
            if shape[axis] != to[axis] {
                shape[axis] = to[axis];
                let along = Axis { times: to[axis], inner: to[axis + 1..].iter().product() };
                x = self.compute(shape, Origin::Repeat(along), [x; 2]);
            }
        }
        x
    }

    /// Adds to the gradient of a node's operand on `side` what the node's own gives it.
    fn pull_back(&mut self, id: Id, side: usize) {
        let node = &self.nodes[id];
        let operand = &self.nodes[node.operands[side]];
        if operand.is_constant || operand.place.is_empty() || node.place.is_empty() {
            return;
        }
        let (earlier, dy) = self.gradients[..node.place.end].split_at_mut(node.place.start);
        let dx = &mut earlier[operand.place.clone()];
        let [a, b] = node.operands.map(|x| &self.values[self.nodes[x].place.clone()]);
        let y = &self.values[node.place.clone()];
        let width = node.shape[2];
        match node.origin {
            Origin::Given => {}
            Origin::Binary(Binary::Concat) => {
                let own = operand.shape[2];
                passes::add_columns(&dy[side * (width - own)..], width, dx, own, own);
            }
            Origin::Elementwise(operation) => passes::unary_back(operation, [a, y, dy], dx),
            Origin::Binary(Binary::Matmul) => {
                let other = self.nodes[node.operands[1 - side]].shape;
                for (index, dx) in dx.chunks_exact_mut(operand.shape[1] * operand.shape[2]).enumerate() {
                    let dy = matrix(dy, node.shape, index);
                    match side {
                        0 => self.products.add_product(dy, matrix(b, other, index).transposed(), dx),
                        _ => self.products.add_product(matrix(a, other, index).transposed(), dy, dx),
                    }
                }
            }
            Origin::Binary(operation) => passes::binary_back(operation, side, [a, b, y, dy], dx),
            Origin::Repeat(axis) => axis.sum(dy, dx),
            Origin::Sum(axis) => axis.spread(dy, dx),
            Origin::Transpose => passes::add_transposed(dy, [node.shape[1], node.shape[2]], dx),
            Origin::Cumsum(axis) => axis.accumulate(dy, dx, true),
            Origin::Columns(start) => {
                passes::add_columns(dy, width, &mut dx[start..], operand.shape[2], width)
            }
            Origin::Rows(ref chosen) => {
                dy.chunks_exact(width)
                    .zip(chosen)
                    .for_each(|(dy, row)| add(&mut dx[row * width..][..width], dy));
            }
            Origin::Call(call) => {
                let Call { kernel, params, .. } = &mut self.calls[call];
                kernel.add_input_gradient(params, side, dx);
            }
        }
    }

    /// A matrix from rows of `f32`.
    pub fn rows_leaf(&mut self, rows: View, is_constant: bool) -> Id {
        let [count, width] = rows.shape;
        let id = self.push([1, count, width], is_constant, Origin::Given, [self.nodes.len(); 2]);
        let place = &mut self.values[self.nodes[id].place.clone()];
        if rows.strides[0] == width {
            place.copy_from_slice(&rows.values[..count * width]);
        } else {
            place.chunks_exact_mut(width).enumerate().for_each(|(row, to)| to.copy_from_slice(rows.row(row)));
        }
        id
    }

    pub fn numbers(&self, x: Id) -> &[f32] {
        &self.values[self.nodes[x].place.clone()]
    }

    /// Runs the kernel of `layer` on one or two `inputs`, as one node.
    pub fn call<L: Layer>(
        &mut self,
        layer: &L,
        params: &Params,
        binding: usize,
        is_frozen: bool,
        inputs: &[Id],
    ) -> Id {
        let is_own =
            |kernel: &dyn Any| kernel.downcast_ref().is_some_and(|own: &Traced<L>| own.layer == *layer);
        let mut kernel = match self.spare.iter().rposition(|kernel| is_own(&**kernel)) {
            Some(found) => self.spare.remove(found),
            None => Box::new(Traced { layer: layer.clone(), trace: L::Trace::default() }),
        };
        let operands = [inputs[0], inputs[inputs.len() - 1]];
        let [rows, columns] =
            layer.output_shape(&self.views(&self.values, operands).map(|input| input.shape));
        let is_constant = is_frozen && operands.iter().all(|&x| self.nodes[x].is_constant);
        let id = self.push([1, rows, columns], is_constant, Origin::Call(self.calls.len()), operands);
        let mut values = std::mem::take(&mut self.values);
        let place = &self.nodes[id].place;
        let (earlier, output) = values[..place.end].split_at_mut(place.start);
        output.fill(0.0);
        kernel.forward(params, &self.views(earlier, operands), output);
        self.values = values;
        self.calls.push(Call { kernel, params: params.clone(), binding, inputs: inputs.len() });
        id
    }

    fn views<'a>(&self, values: &'a [f32], operands: [Id; 2]) -> [View<'a>; 2] {
        operands.map(|x| View::dense(&values[self.nodes[x].place.clone()], self.nodes[x].shape[2]))
    }

    /// [`Recorder::gradients`]. Kernels add their parameters' to the gradient that goes with their binding.
    pub fn backward(&mut self, x: Id, leaves: &[Id], of_bindings: &mut [(usize, &mut Params)]) -> Vec<f64> {
        self.gradients.resize(self.values.len(), 0.0);
        let mut is_needed = vec![false; self.nodes.len()];
        leaves.iter().chain([&x]).for_each(|&id| is_needed[id] = true);
        for (id, node) in self.nodes.iter().enumerate().rev() {
            is_needed[id] &= !node.is_constant;
            if is_needed[id] {
                node.operands.iter().for_each(|&operand| is_needed[operand] = true);
                self.gradients[node.place.clone()].fill(0.0);
            }
        }
        if is_needed[x] {
            self.gradients[self.nodes[x].place.clone()].fill(1.0);
        }
        for id in (0..=x).rev().filter(|&id| is_needed[id]) {
            match self.nodes[id].origin {
                Origin::Given => {}
                Origin::Call(call) => {
                    let inputs = self.views(&self.values, self.nodes[id].operands);
                    let Call { kernel, params, binding, inputs: count } = &mut self.calls[call];
                    let gradient =
                        of_bindings.iter_mut().find(|own| own.0 == *binding).map(|own| &mut *own.1);
                    kernel.backward(params, &inputs, &self.gradients[self.nodes[id].place.clone()], gradient);
                    (0..*count).for_each(|side| self.pull_back(id, side));
                }
                Origin::Binary(_) => (0..2).for_each(|side| self.pull_back(id, side)),
                _ => self.pull_back(id, 0),
            }
        }
        let mut found = Vec::new();
        for node in leaves.iter().map(|&leaf| &self.nodes[leaf]) {
            let slopes = self.gradients[node.place.clone()].iter();
            found.extend(slopes.map(|&slope| if node.is_constant { 0.0 } else { f64::from(slope) }));
        }
        found
    }
}

impl Recorder for Cpu {
    fn leaf(&mut self, values: &[f64], shape: Shape, is_constant: bool) -> Id {
        assert_eq!(values.len(), shape.iter().product::<usize>(), "the values do not fill {shape:?}");
        let id = self.push(shape, is_constant, Origin::Given, [self.nodes.len(); 2]);
        let place = &mut self.values[self.nodes[id].place.clone()];
        place.iter_mut().zip(values).for_each(|(to, &value)| *to = value as f32);
        id
    }

    fn unary(&mut self, operation: Unary, x: Id) -> Id {
        let shape @ [count, rows, columns] = self.shape(x);
        let (shape, origin) = match operation {
            Unary::Detach => return self.view(x, shape, true),
            Unary::Reshape(shape) => return self.view(x, shape, self.nodes[x].is_constant),
            Unary::RowSums => ([count, rows, 1], Origin::Sum(Axis { times: columns, inner: 1 })),
            Unary::ColumnSums => ([count, 1, columns], Origin::Sum(Axis { times: rows, inner: columns })),
            Unary::Cumsum => (shape, Origin::Cumsum(Axis { times: rows, inner: columns })),
            Unary::RowMaxima => ([count, rows, 1], Origin::Elementwise(operation)),
            Unary::Transpose => ([count, columns, rows], Origin::Transpose),
            Unary::Columns { start, end } => {
                assert!(start <= end && end <= columns, "a column is out of range");
                ([count, rows, end - start], Origin::Columns(start))
            }
            _ => (shape, Origin::Elementwise(operation)),
        };
        self.compute(shape, origin, [x; 2])
    }

    fn rows(&mut self, x: Id, chosen: &[usize]) -> Id {
        self.compute([1, chosen.len(), self.shape(x)[2]], Origin::Rows(chosen.into()), [x; 2])
    }

    fn binary(&mut self, operation: Binary, a: Id, b: Id) -> Id {
        let [left, right] = [a, b].map(|x| self.shape(x));
        if matches!(operation, Binary::Matmul) {
            assert!(left[0] == right[0] && left[2] == right[1], "{left:?} cannot multiply {right:?}");
            return self.compute([left[0], left[1], right[2]], Origin::Binary(operation), [a, b]);
        }
        if matches!(operation, Binary::Concat) {
            assert!(left[..2] == right[..2], "{left:?} cannot stand beside {right:?}");
            return self.compute([left[0], left[1], left[2] + right[2]], Origin::Binary(operation), [a, b]);
        }
        let shape = broadcast(left, right);
        let operands = [a, b].map(|x| self.repeated(x, shape));
        self.compute(shape, Origin::Binary(operation), operands)
    }

    fn shape(&self, x: Id) -> Shape {
        self.nodes[x].shape
    }

    fn values(&self, x: Id) -> Vec<f64> {
        self.numbers(x).iter().map(|&value| value.into()).collect()
    }

    fn gradients(&mut self, x: Id, leaves: &[Id]) -> Vec<f64> {
        self.backward(x, leaves, &mut [])
    }

    fn clear(&mut self) {
        self.nodes.clear();
        self.used = 0;
        // In reverse, so that the same graph finds each trace at the end, and with room for its rows.
        self.spare.extend(self.calls.drain(..).rev().map(|call| call.kernel));
        self.spare.drain(..self.spare.len().saturating_sub(SPARE_TRACES));
    }

    fn as_cpu(&mut self) -> Option<&mut Cpu> {
        Some(self)
    }
}
