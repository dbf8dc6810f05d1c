//! The recorder on dfdx's kernels, for GPUs and for `f64`.

mod backward;
mod recurrence;
mod stack;

use std::cell::RefCell;
use std::collections::HashMap;

use dfdx::prelude::TensorFromVec;
use dfdx::tensor::Cache;

use self::recurrence::Recurrence;
use self::stack::{Backend, Indices, Stack};
use super::recorder::{Binary, Id, Recorder, Remote, Shape, Unary};

/// dfdx's cache keeps a buffer of every size that was ever used, so it would grow with ragged batches.
const GRAPHS_PER_CACHE: usize = 64;
/// The same holds for [`Dfdx::patterns`], which may have so many numbers.
const PATTERN_NUMBERS: usize = 1 << 24;

pub(super) struct Dfdx<B: Backend> {
    device: B::Device,
    /// What each [`Id`] stands for.
    nodes: Vec<Node<B>>,
    stored: HashMap<usize, Stack<B>>,
    /// Products with these stand in for kernels that dfdx lacks.
    patterns: RefCell<HashMap<(Pattern, Shape), Stack<B>>>,
    /// The rows that were chosen last, since a minibatch takes the same ones of several tables.
    chosen: Option<(Vec<usize>, Indices<B>)>,
    /// Graphs since dfdx's cache of buffers was emptied.
    graphs: usize,
}

struct Node<B: Backend> {
    stack: Stack<B>,
    origin: Origin<B>,
}

/// Where a node's gradient goes.
enum Origin<B: Backend> {
    Constant,
    Leaf,
    Unary(Unary, Id),
    Binary(Binary, [Id; 2]),
    Rows(Id, Indices<B>),
    /// Of the input's shares, the weights and the biases.
    Recurrence([Id; 3], Box<Recurrence<B>>),
}

/// Where a matrix of zeros has ones.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Pattern {
    Everywhere,
    LowerTriangle,
    Diagonal,
}

impl<B: Backend> Dfdx<B> {
    pub fn new(device: B::Device) -> Self {
        device.enable_cache();
        let patterns = RefCell::default();
        Self { device, nodes: vec![], stored: HashMap::new(), patterns, chosen: None, graphs: 0 }
    }

    fn stack(&self, x: Id) -> Stack<B> {
        self.nodes[x].stack.clone()
    }

    fn is_constant(&self, x: Id) -> bool {
        matches!(self.nodes[x].origin, Origin::Constant)
    }

    /// Adds a node, which is a constant if all its `operands` are.
    fn record(&mut self, stack: Stack<B>, operands: &[Id], origin: Origin<B>) -> Id {
        let is_constant = !operands.is_empty() && operands.iter().all(|&operand| self.is_constant(operand));
        self.nodes.push(Node { stack, origin: if is_constant { Origin::Constant } else { origin } });
        self.nodes.len() - 1
    }

    fn pattern(&self, pattern: Pattern, shape @ [count, rows, columns]: Shape) -> Stack<B> {
        let upload = |is_one: fn(usize, usize) -> bool| {
            let matrix = (0..rows * columns).map(|at| f64::from(is_one(at / columns, at % columns)));
            Stack::upload(&self.device, &Vec::from_iter(matrix), [1, rows, columns])
                .spread([count, rows, columns])
        };
        let make = || match pattern {
            Pattern::Everywhere => Stack::zeros(&self.device, shape) + 1.0,
            Pattern::LowerTriangle => upload(|row, column| column <= row),
            Pattern::Diagonal => upload(|row, column| column == row),
        };
        self.patterns.borrow_mut().entry((pattern, shape)).or_insert_with(make).clone()
    }

    fn ones(&self, shape: Shape) -> Stack<B> {
        self.pattern(Pattern::Everywhere, shape)
    }

    fn triangle(&self, count: usize, rows: usize) -> Stack<B> {
        self.pattern(Pattern::LowerTriangle, [count, rows, rows])
    }
}

impl<B: Backend> Recorder for Dfdx<B> {
    fn leaf(&mut self, values: &[f64], shape: Shape, is_constant: bool) -> Id {
        let stack = Stack::upload(&self.device, values, shape);
        self.record(stack, &[], if is_constant { Origin::Constant } else { Origin::Leaf })
    }

    fn unary(&mut self, operation: Unary, id: Id) -> Id {
        let x = self.stack(id);
        let [count, rows, columns] = x.shape();
        let result = match operation {
            Unary::Scale(factor) => x * factor,
            Unary::Shift(term) => x + term,
            Unary::Exp => x.map(|x| x.exp()),
            Unary::Ln => x.map(|x| x.ln()),
            Unary::Abs => x.map(|x| x.abs()),
            Unary::Relu => x.map(|x| x.relu()),
            Unary::Square => x.map(|x| x.square()),
            Unary::Tanh => x.map(|x| x.tanh()),
            Unary::Detach => x,
            Unary::Step => x.step(),
            Unary::RowSums => self.summed(x, [count, rows, 1]),
            Unary::ColumnSums => self.summed(x, [count, 1, columns]),
            Unary::Cumsum => self.triangle(count, rows).product(&x, [false; 2]),
            Unary::RowMaxima => x.row_maxima(),
            Unary::Reshape(shape) => x.reshape(shape),
            Unary::Transpose => x.transpose(),
            Unary::Columns { start, end } => x.columns(start..end),
        };
        let is_cut = matches!(operation, Unary::Detach | Unary::Step | Unary::RowMaxima);
        self.record(result, &[id], if is_cut { Origin::Constant } else { Origin::Unary(operation, id) })
    }

    fn rows(&mut self, x: Id, chosen: &[usize]) -> Id {
        assert!(chosen.iter().all(|&row| row < self.shape(x)[1]), "a row is out of range");
        self.chosen.take_if(|(last, _)| last != chosen);
        let upload = || (chosen.to_vec(), self.device.tensor_from_vec(chosen.to_vec(), (chosen.len(),)));
        let indices = self.chosen.get_or_insert_with(upload).1.clone();
        self.record(self.stack(x).gather(&indices), &[x], Origin::Rows(x, indices))
    }

    fn binary(&mut self, operation: Binary, a: Id, b: Id) -> Id {
        let [left, right] = [a, b].map(|operand| self.stack(operand));
        let result = match operation {
            Binary::Add => left + right,
            Binary::Sub => left - right,
            Binary::Mul => left * right,
            Binary::Div => left / right,
            Binary::Matmul => left.product(&right, [false; 2]),
            Binary::Concat => Stack::beside(&[left, right]),
        };
        self.record(result, &[a, b], Origin::Binary(operation, [a, b]))
    }

    fn shape(&self, x: Id) -> Shape {
        self.nodes[x].stack.shape()
    }

    fn values(&self, x: Id) -> Vec<f64> {
        self.nodes[x].stack.download()
    }

    fn gradients(&mut self, x: Id, leaves: &[Id]) -> Vec<f64> {
        self.pull_back(x, leaves).iter().flat_map(Stack::download).collect()
    }

    fn clear(&mut self) {
        self.nodes = vec![];
        if self.patterns.get_mut().values().map(Stack::size).sum::<usize>() > PATTERN_NUMBERS {
            self.patterns.get_mut().clear();
        }
        self.graphs += 1;
        if self.graphs.is_multiple_of(GRAPHS_PER_CACHE) {
            // A device that has failed will say so at its next operation.
            drop(self.device.try_empty_cache());
        }
    }

    fn as_remote(&mut self) -> Option<&mut dyn Remote> {
        Some(self)
    }
}

impl<B: Backend> Remote for Dfdx<B> {
    fn store(&mut self, key: usize, x: Id) {
        let mut stack = self.stack(x);
        // A resumed run must go on from the very numbers that its checkpoint holds.
        if size_of::<B::Number>() > size_of::<f32>() {
            let rounded = stack.download().into_iter().map(|value| f64::from(value as f32));
            stack = Stack::upload(&self.device, &Vec::from_iter(rounded), stack.shape());
        }
        self.stored.insert(key, stack);
    }

    fn stored(&mut self, key: usize, values: &[f64], shape: Shape) -> Id {
        let stack =
            self.stored.entry(key).or_insert_with(|| Stack::upload(&self.device, values, shape)).clone();
        self.record(stack, &[], Origin::Constant)
    }

    fn stored_values(&self, key: usize) -> Vec<f64> {
        self.stored[&key].download()
    }

    fn release(&mut self, keys: &[usize]) {
        keys.iter().for_each(|key| drop(self.stored.remove(key)));
    }

    fn as_leaf(&mut self, x: Id) -> Id {
        self.record(self.stack(x), &[], Origin::Leaf)
    }

    fn flat_gradients(&mut self, x: Id, models: &[Vec<Id>]) -> Vec<Id> {
        let mut gradients = self.pull_back(x, &models.concat()).into_iter();
        let flat = |leaves: &Vec<Id>| {
            let rows =
                gradients.by_ref().take(leaves.len()).map(|part| part.clone().reshape([1, 1, part.size()]));
            self.record(Stack::beside(&Vec::from_iter(rows)), &[], Origin::Constant)
        };
        models.iter().map(flat).collect()
    }

    fn recurrence(&mut self, operands: [Id; 4], span: usize) -> Id {
        let [shares, weights, biases, first] = operands;
        let width = self.shape(first)[2];
        let identity = self.pattern(Pattern::Diagonal, [1, width, width]);
        let (states, recurrence) =
            Recurrence::run(operands.map(|operand| self.stack(operand)), identity, span);
        let operands = [shares, weights, biases];
        self.record(states, &operands, Origin::Recurrence(operands, recurrence.into()))
    }
}
