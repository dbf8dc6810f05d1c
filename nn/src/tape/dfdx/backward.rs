//! The reverse pass. dfdx's own would fill a buffer of zeros for every tensor, and give constants their gradients.

use super::stack::{Backend, Stack};
use super::{Dfdx, Origin};
use crate::tape::recorder::{Binary, Id, Shape, Unary};

impl<B: Backend> Dfdx<B> {
    /// The gradients of the sum of `x` by each of `leaves`.
    pub(super) fn pull_back(&mut self, x: Id, leaves: &[Id]) -> Vec<Stack<B>> {
        let mut gradients = vec![None::<Stack<B>>; self.nodes.len()];
        gradients[x] = Some(Stack::zeros(&self.device, self.nodes[x].stack.shape()) + 1.0);
        for id in (0..=x).rev() {
            if matches!(self.nodes[id].origin, Origin::Leaf | Origin::Constant) {
                continue;
            }
            let Some(gradient) = gradients[id].take() else { continue };
            for (operand, part) in self.parts(id, gradient) {
                gradients[operand] = Some(match gradients[operand].take() {
                    Some(sum) => sum + part,
                    None => part,
                });
            }
        }
        let zeros = |leaf: Id| Stack::zeros(&self.device, self.nodes[leaf].stack.shape());
        leaves.iter().map(|&leaf| gradients[leaf].clone().unwrap_or_else(|| zeros(leaf))).collect()
    }

    /// What the `gradient` of a node gives each of its operands that is not a constant.
    fn parts(&self, id: Id, gradient: Stack<B>) -> Vec<(Id, Stack<B>)> {
        let y = &self.nodes[id].stack;
        match &self.nodes[id].origin {
            Origin::Leaf | Origin::Constant => vec![],
            &Origin::Unary(operation, x) => vec![(x, self.of_unary(operation, self.stack(x), y, gradient))],
            Origin::Rows(x, indices) => vec![(*x, gradient.scatter(indices, self.stack(*x).shape()[1]))],
            &Origin::Binary(operation, operands) => {
                let [a, b] = operands.map(|operand| self.stack(operand));
                let part = |side: usize| {
                    let gradient = gradient.clone();
                    let own = [&a, &b][side].shape();
                    match (operation, side) {
                        (Binary::Matmul, 0) => gradient.product(&b, [false, true]),
                        (Binary::Matmul, _) => a.product(&gradient, [true, false]),
                        (Binary::Concat, 0) => gradient.columns(0..own[2]),
                        (Binary::Concat, _) => gradient.columns(a.shape()[2]..y.shape()[2]),
                        (Binary::Sub, 1) => self.summed(gradient, own) * -1.0,
                        (Binary::Add | Binary::Sub, _) => self.summed(gradient, own),
                        (Binary::Mul, _) => self.summed(gradient * [&b, &a][side].clone(), own),
                        (Binary::Div, 0) => self.summed(gradient / b.clone(), own),
                        (Binary::Div, _) => self.summed(gradient * y.clone(), own) / b.clone() * -1.0,
                    }
                };
                let sides = (0..2).filter(|&side| !self.is_constant(operands[side]));
                sides.map(|side| (operands[side], part(side))).collect()
            }
            Origin::Recurrence(operands, recurrence) => {
                let [shares, weights, of_state] = recurrence.pull_back(y, gradient);
                let biases = self.summed(of_state, self.stack(operands[2]).shape());
                operands.iter().copied().zip([shares, weights, biases]).collect()
            }
        }
    }

    fn of_unary(&self, operation: Unary, x: Stack<B>, y: &Stack<B>, gradient: Stack<B>) -> Stack<B> {
        let shape @ [count, rows, columns] = x.shape();
        match operation {
            Unary::Scale(factor) => gradient * factor,
            Unary::Shift(_) => gradient,
            Unary::Exp => gradient * y.clone(),
            Unary::Ln => gradient / x,
            Unary::Abs => gradient * (x * 1e38).map(|x| x.clamp(-1.0, 1.0)),
            Unary::Relu => gradient * x.step(),
            Unary::Square => gradient * x * 2.0,
            Unary::Tanh => gradient.clone() - gradient * y.clone().map(|y| y.square()),
            Unary::RowSums | Unary::ColumnSums => gradient.spread(shape),
            Unary::Cumsum => self.triangle(count, rows).product(&gradient, [true, false]),
            Unary::Reshape(_) => gradient.reshape(shape),
            Unary::Transpose => gradient.transpose(),
            Unary::Columns { start, end } => {
                let zeros = |width| (width > 0).then(|| Stack::zeros(&self.device, [count, rows, width]));
                Stack::beside(&Vec::from_iter(
                    [zeros(start), Some(gradient), zeros(columns - end)].into_iter().flatten(),
                ))
            }
            Unary::Detach | Unary::Step | Unary::RowMaxima => unreachable!("its result is a constant"),
        }
    }

    /// The sums of `x` along the axes on which `to` has length 1. They are products, whose order of sums is fixed.
    pub(super) fn summed(&self, mut x: Stack<B>, to: Shape) -> Stack<B> {
        if let [count, rows, columns] = x.shape()
            && columns != to[2]
        {
            x = x.unstacked().product(&self.ones([1, columns, 1]), [false; 2]).reshape([count, rows, 1]);
        }
        if let [count, rows, _] = x.shape()
            && rows != to[1]
        {
            x = self.ones([count, 1, rows]).product(&x, [false; 2]);
        }
        if let [count, rows, columns] = x.shape()
            && count != to[0]
        {
            x = self.ones([1, 1, count]).product(&x.reshape([1, count, rows * columns]), [false; 2]);
        }
        x.reshape(to)
    }
}
