//! The recorder for one core in `f32`, on the vector instructions and products of `quickpaw-nn`. dfdx is its oracle.
//!
//! All values lie in one buffer in the order that they were made, and their gradients at the same places
//! in another. Both outlast a graph, so a training loop soon allocates nothing.

use std::collections::HashMap;
use std::ops::Range;

use quickpaw_nn::View;

use super::passes::{self, Axis, Multiplier};
use super::recorder::{Binary, Id, Recorder, Shape, Unary, broadcast};

/// How a node came from its operands.
enum Origin {
    /// A leaf, or another view of its operand's numbers.
    Given,
    Elementwise(Unary),
    Binary(Binary),
    Repeat(Axis),
    Sum(Axis),
    Transpose,
    /// Each `width` numbers are those of the operand from one of `starts` on.
    Gather {
        starts: Vec<usize>,
        width: usize,
    },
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
pub(super) struct Arena {
    nodes: Vec<Node>,
    values: Vec<f32>,
    /// The end of the values in use.
    used: usize,
    gradients: Vec<f32>,
    stored: HashMap<usize, (Vec<f64>, Shape)>,
    multiplier: Multiplier,
}

/// Matrix `index` of a stack.
fn matrix(values: &[f32], [_, rows, columns]: Shape, index: usize) -> View<'_> {
    View::dense(&values[index * rows * columns..][..rows * columns], columns)
}

impl Arena {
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
        if matches!(
            node.origin,
            Origin::Repeat(_) | Origin::Sum(_) | Origin::Transpose | Origin::Binary(Binary::Matmul)
        ) {
            y.fill(0.0);
        }
        match node.origin {
            _ if a.is_empty() => y.fill(0.0),
            Origin::Given => {}
            Origin::Elementwise(Unary::RowMaxima) => {
                let largest =
                    |row: &[f32]| row.iter().fold(row[0], |most, &x| if x > most { x } else { most });
                y.iter_mut().zip(a.chunks_exact(left[2])).for_each(|(y, row)| *y = largest(row));
            }
            Origin::Elementwise(operation) => passes::unary(operation, a, y),
            Origin::Binary(Binary::Matmul) => {
                for (index, y) in y.chunks_exact_mut(shape[1] * shape[2]).enumerate() {
                    self.multiplier.add_product(matrix(a, left, index), matrix(b, right, index), y);
                }
            }
            Origin::Binary(operation) => passes::binary(operation, a, b, y),
            Origin::Repeat(axis) => axis.spread(a, y),
            Origin::Sum(axis) => axis.sum(a, y),
            Origin::Transpose => passes::add_transposed(a, [left[1], left[2]], y),
            Origin::Gather { ref starts, width: 1 } => {
                y.iter_mut().zip(starts).for_each(|(y, &at)| *y = a[at])
            }
            Origin::Gather { ref starts, width } => {
                y.chunks_exact_mut(width)
                    .zip(starts)
                    .for_each(|(y, &at)| y.copy_from_slice(&a[at..at + width]));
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
        match node.origin {
            Origin::Given => {}
            Origin::Elementwise(operation) => passes::unary_back(operation, [a, y, dy], dx),
            Origin::Binary(Binary::Matmul) => {
                let other = self.nodes[node.operands[1 - side]].shape;
                for (index, dx) in dx.chunks_exact_mut(operand.shape[1] * operand.shape[2]).enumerate() {
                    let dy = matrix(dy, node.shape, index);
                    match side {
                        0 => self.multiplier.add_product(dy, matrix(b, other, index).transposed(), dx),
                        _ => self.multiplier.add_product(matrix(a, other, index).transposed(), dy, dx),
                    }
                }
            }
            Origin::Binary(operation) => passes::binary_back(operation, side, [a, b, y, dy], dx),
            Origin::Repeat(axis) => axis.sum(dy, dx),
            Origin::Sum(axis) => axis.spread(dy, dx),
            Origin::Transpose => passes::add_transposed(dy, [node.shape[1], node.shape[2]], dx),
            Origin::Gather { ref starts, width } => {
                dy.chunks_exact(width)
                    .zip(starts)
                    .for_each(|(dy, &at)| passes::add(&mut dx[at..at + width], dy));
            }
        }
    }
}

impl Recorder for Arena {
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
            Unary::RowMaxima => ([count, rows, 1], Origin::Elementwise(operation)),
            Unary::Transpose => ([count, columns, rows], Origin::Transpose),
            Unary::Columns { start, end } => {
                assert!(start <= end && end <= columns, "a column is out of range");
                let starts = (0..count * rows).map(|row| row * columns + start).collect();
                ([count, rows, end - start], Origin::Gather { starts, width: end - start })
            }
            _ => (shape, Origin::Elementwise(operation)),
        };
        self.compute(shape, origin, [x; 2])
    }

    fn rows(&mut self, x: Id, chosen: &[usize]) -> Id {
        let width = self.shape(x)[2];
        let starts = chosen.iter().map(|row| row * width).collect();
        self.compute([1, chosen.len(), width], Origin::Gather { starts, width }, [x; 2])
    }

    fn binary(&mut self, operation: Binary, a: Id, b: Id) -> Id {
        let [left, right] = [a, b].map(|x| self.shape(x));
        if matches!(operation, Binary::Matmul) {
            assert!(left[0] == right[0] && left[2] == right[1], "{left:?} cannot multiply {right:?}");
            return self.compute([left[0], left[1], right[2]], Origin::Binary(operation), [a, b]);
        }
        let shape = broadcast(left, right);
        let operands = [a, b].map(|x| self.repeated(x, shape));
        self.compute(shape, Origin::Binary(operation), operands)
    }

    fn shape(&self, x: Id) -> Shape {
        self.nodes[x].shape
    }

    fn values(&self, x: Id) -> Vec<f64> {
        self.values[self.nodes[x].place.clone()].iter().map(|&value| value.into()).collect()
    }

    fn gradients(&mut self, x: Id, leaves: &[Id]) -> Vec<f64> {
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

    fn clear(&mut self) {
        self.nodes.clear();
        self.used = 0;
    }

    fn store(&mut self, key: usize, values: &[f64], shape: Shape) {
        assert_eq!(values.len(), shape.iter().product::<usize>(), "the values do not fill {shape:?}");
        self.stored.insert(key, (values.to_vec(), shape));
    }

    fn stored(&mut self, key: usize) -> Id {
        let (values, shape) = self.stored[&key].clone();
        self.leaf(&values, shape, true)
    }

    fn release(&mut self, keys: &[usize]) {
        keys.iter().for_each(|key| drop(self.stored.remove(key)));
    }
}
