//! A function of some rows, written down from the operations of its definition, so that it can run elsewhere.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::cpu::Cpu;
use super::recorder::{Binary, Id, Recorder, Shape, Unary};
use super::{Device, Graph, Var};
use crate::View;

/// How a node comes about. Operands are the indices of earlier nodes.
#[derive(Clone)]
pub enum Operation {
    /// The function's argument with this index.
    Input(usize),
    /// These numbers.
    Constant(Vec<f32>),
    /// Of one operand.
    Unary(Unary, usize),
    /// Of two, which repeat along an axis of length 1.
    Binary(Binary, usize, usize),
    /// These rows of an operand.
    Rows(usize, Vec<usize>),
}

/// A stack of matrices in a [`Trace`].
#[derive(Clone)]
pub struct Node {
    /// What gives it.
    pub operation: Operation,
    /// Matrices, rows and columns.
    pub shape: [usize; 3],
}

/// The operations from a row of each input to each output. What no input affects is a constant.
#[derive(Clone)]
pub struct Trace {
    /// Those that the outputs need.
    pub nodes: Vec<Node>,
    /// The node of each output.
    pub outputs: Vec<usize>,
}

impl Operation {
    fn operands(&mut self) -> Vec<&mut usize> {
        match self {
            Self::Input(_) | Self::Constant(_) => vec![],
            Self::Unary(_, x) | Self::Rows(x, _) => vec![x],
            Self::Binary(_, a, b) => vec![a, b],
        }
    }

    /// Runs it on `cpu`, where each earlier node has one of `ids`.
    fn run(&self, cpu: &mut Cpu, ids: &[Id], shape: Shape, inputs: &[&[f32]]) -> Id {
        let mut leaf = |values: &[f32]| {
            let rows = cpu.rows_leaf(View::dense(values, shape[2]), true);
            cpu.unary(Unary::Reshape(shape), rows)
        };
        match *self {
            Self::Input(index) => leaf(inputs[index]),
            Self::Constant(ref values) => leaf(values),
            Self::Unary(operation, x) => cpu.unary(operation, ids[x]),
            Self::Binary(operation, a, b) => cpu.binary(operation, ids[a], ids[b]),
            Self::Rows(x, ref chosen) => cpu.rows(ids[x], chosen),
        }
    }
}

/// Runs each operation on inputs of zeros, for its shape and for the values of constants.
#[derive(Default)]
struct Tracer {
    cpu: Cpu,
    nodes: Vec<Node>,
    ids: Vec<Id>,
    /// Whether the definition has looked at a number that an input affects.
    has_looked: Cell<bool>,
}

impl Tracer {
    fn is_constant(&self, node: usize) -> bool {
        matches!(self.nodes[node].operation, Operation::Constant(_))
    }

    /// `shape` is that of an input or a constant.
    fn add(&mut self, mut operation: Operation, shape: Shape, zeros: &[&[f32]]) -> usize {
        let id = operation.run(&mut self.cpu, &self.ids, shape, zeros);
        let operands = operation.operands();
        if !operands.is_empty() && operands.into_iter().all(|operand| self.is_constant(*operand)) {
            operation = Operation::Constant(self.cpu.numbers(id).into());
        }
        self.nodes.push(Node { operation, shape: self.cpu.shape(id) });
        self.ids.push(id);
        self.ids.len() - 1
    }
}

impl Recorder for Tracer {
    fn leaf(&mut self, values: &[f64], shape: Shape, _is_constant: bool) -> Id {
        self.add(Operation::Constant(values.iter().map(|&value| value as f32).collect()), shape, &[])
    }

    fn unary(&mut self, operation: Unary, x: Id) -> Id {
        self.add(Operation::Unary(operation, x), [1; 3], &[])
    }

    fn rows(&mut self, x: Id, chosen: &[usize]) -> Id {
        self.add(Operation::Rows(x, chosen.into()), [1; 3], &[])
    }

    fn binary(&mut self, operation: Binary, a: Id, b: Id) -> Id {
        self.add(Operation::Binary(operation, a, b), [1; 3], &[])
    }

    fn shape(&self, x: Id) -> Shape {
        self.nodes[x].shape
    }

    fn values(&self, x: Id) -> Vec<f64> {
        self.has_looked.set(self.has_looked.get() || !self.is_constant(x));
        self.cpu.values(self.ids[x])
    }

    fn gradients(&mut self, x: Id, leaves: &[Id]) -> Vec<f64> {
        self.has_looked.set(true);
        self.cpu.gradients(self.ids[x], &Vec::from_iter(leaves.iter().map(|&leaf| self.ids[leaf])))
    }

    fn clear(&mut self) {}

    fn is_reusable(&self) -> bool {
        false
    }
}

impl Trace {
    /// That of `define`, which takes a row of each of these `widths`. There is none if it takes numbers off the tape.
    pub fn record(widths: &[usize], define: impl for<'g> FnOnce(&[Var<'g>]) -> Vec<Var<'g>>) -> Option<Self> {
        let tracer = Rc::new(RefCell::new(Tracer::default()));
        let graph =
            Graph { tape: tracer.clone(), device: super::Device::cpu(), bindings: RefCell::default() };
        let input = |(index, &width): (usize, &usize)| {
            let zeros = vec![0.0; width];
            graph.var(tracer.borrow_mut().add(
                Operation::Input(index),
                [1, 1, width],
                &vec![&zeros[..]; index + 1],
            ))
        };
        let inputs = Vec::from_iter(widths.iter().enumerate().map(input));
        let outputs = define(&inputs).iter().map(|output| output.value).collect();
        let Tracer { nodes, has_looked, .. } = tracer.take();
        (!has_looked.get()).then(|| Self { nodes, outputs }.pruned())
    }

    fn pruned(mut self) -> Self {
        let mut is_needed =
            Vec::from_iter(self.nodes.iter().map(|node| matches!(node.operation, Operation::Input(_))));
        self.outputs.iter().for_each(|&output| is_needed[output] = true);
        for (index, node) in self.nodes.iter_mut().enumerate().rev() {
            for operand in node.operation.operands() {
                is_needed[*operand] |= is_needed[index];
            }
        }
        let mut places = Vec::new();
        let mut nodes = Vec::new();
        for (mut node, is_needed) in self.nodes.into_iter().zip(is_needed) {
            places.push(nodes.len());
            node.operation.operands().into_iter().for_each(|operand| *operand = places[*operand]);
            nodes.extend(is_needed.then_some(node));
        }
        Self { nodes, outputs: self.outputs.iter().map(|&output| places[output]).collect() }
    }

    /// The outputs for a row of each of the `inputs`.
    ///
    /// # Panics
    /// If those are not of the widths that it was recorded for.
    pub fn run(&self, inputs: &[&[f32]]) -> Vec<Vec<f32>> {
        Device::cpu().run(|graph| {
            let mut tape = graph.tape.borrow_mut();
            let cpu = tape.as_cpu().expect("the device is the CPU");
            let mut ids = Vec::with_capacity(self.nodes.len());
            for Node { operation, shape } in &self.nodes {
                ids.push(operation.run(cpu, &ids, *shape, inputs));
            }
            self.outputs.iter().map(|&output| cpu.numbers(ids[output]).into()).collect()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trace_runs_on_other_rows_and_keeps_only_what_they_need() {
        let trace = Trace::record(&[2, 1], |inputs| {
            let weights = inputs[0].graph().input(&[1.0, 2.0, 3.0, 4.0], 2).transpose() * 2.0;
            inputs[0].exp();
            vec![inputs[1].is_positive().select(inputs[0].matmul(weights), inputs[0])]
        })
        .unwrap();
        assert_eq!(trace.run(&[&[1.0, -1.0], &[3.0]]), [[-2.0, -2.0]]);
        assert_eq!(trace.run(&[&[1.0, -1.0], &[-3.0]]), [[1.0, -1.0]]);
        assert!(
            !trace
                .nodes
                .iter()
                .any(|node| matches!(node.operation, Operation::Unary(Unary::Exp | Unary::Transpose, _)))
        );
        assert!(Trace::record(&[1], |inputs| vec![inputs[0] * inputs[0].values()[0]]).is_none());
    }
}
