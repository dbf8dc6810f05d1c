//! A model's parameters on a graph.

use super::recorder::Id;
use super::{Graph, Layer, Var};
use crate::matrix::add;
use crate::{Block, Layout, Params};

/// A model's parameters on a [`Graph`], for layers and losses to read.
#[derive(Clone, Copy)]
pub struct Bound<'g> {
    graph: &'g Graph,
    binding: usize,
}

/// What a [`Bound`] stands for.
pub(super) struct Binding {
    layout: Layout,
    /// With these, kernels can run, and a tensor becomes a leaf only when a definition reads it.
    params: Option<Params>,
    is_frozen: bool,
    leaves: Vec<Leaf>,
}

struct Leaf {
    block: Block,
    is_bias: bool,
    value: Id,
    tangent: Option<Id>,
}

/// Each block, and then again for its biases if it has any.
fn tensors(layout: &Layout) -> impl Iterator<Item = (Block, bool)> {
    layout.0.iter().enumerate().flat_map(|(block, entry)| {
        let parts = [false, true].into_iter().take(1 + usize::from(entry.biases.is_some()));
        parts.map(move |is_bias| (Block(block), is_bias))
    })
}

impl Graph {
    fn add_binding(
        &self,
        layout: &Layout,
        params: Option<&Params>,
        is_frozen: bool,
        leaves: Vec<Leaf>,
    ) -> Bound<'_> {
        let mut bindings = self.bindings.borrow_mut();
        bindings.push(Binding { layout: layout.clone(), params: params.cloned(), is_frozen, leaves });
        Bound { graph: self, binding: bindings.len() - 1 }
    }

    /// Parameters that [`Self::add_gradients`] may be asked for.
    pub fn bind(&self, params: &Params) -> Bound<'_> {
        self.add_binding(params.layout(), Some(params), false, vec![])
    }

    /// Parameters that need no gradient, which saves work.
    pub fn bind_frozen(&self, params: &Params) -> Bound<'_> {
        self.add_binding(params.layout(), Some(params), true, vec![])
    }

    /// Parameters that are `leaves`, one for each of the layout's tensors. They may be stacks or carry tangents,
    /// so layers run their definitions.
    pub fn bind_leaves(&self, layout: &Layout, leaves: &[Var]) -> Bound<'_> {
        let leaf = |((block, is_bias), &Var { value, tangent, .. })| Leaf { block, is_bias, value, tangent };
        self.add_binding(layout, None, false, tensors(layout).zip(leaves).map(leaf).collect())
    }

    /// The same for a flat vector and perhaps its tangent. Returns the leaves too, for [`Self::gradient`].
    pub fn bind_vector(
        &self,
        layout: &Layout,
        values: &[f64],
        tangent: Option<&[f64]>,
    ) -> (Bound<'_>, Vec<Var<'_>>) {
        let leaves = self.matrices(values, tangent, &layout.shapes());
        (self.bind_leaves(layout, &leaves), leaves)
    }

    /// Adds the gradient of the sum of `loss` to each of `targets`, for the parameters beside it. This uses up
    /// what the graph has recorded.
    pub fn add_gradients<const N: usize>(&self, loss: Var, targets: [(Bound, &mut Params); N]) {
        let mut targets = targets.map(|(bound, gradient)| (bound.binding, gradient));
        if !self.device.is_cpu() {
            return self.add_stored_gradients(loss, &mut targets);
        }
        let bindings = self.bindings.borrow();
        let leaves = targets.iter().flat_map(|(binding, _)| &bindings[*binding].leaves);
        let leaves: Vec<_> = leaves.map(|leaf| leaf.value).collect();
        let mut tape = self.tape.borrow_mut();
        let found = tape.as_cpu().expect("it is the CPU's").backward(loss.value, &leaves, &mut targets);
        let mut found = &found.into_iter().map(|slope| slope as f32).collect::<Vec<_>>()[..];
        for (binding, gradient) in targets {
            for &Leaf { block, is_bias, .. } in &bindings[binding].leaves {
                let [inputs, outputs] = bindings[binding].layout.0[block.0].shape;
                for row in if is_bias { inputs..inputs + 1 } else { 0..inputs } {
                    add(gradient[block].row_mut(row), found.split_off(..outputs).expect("each leaf has one"));
                }
            }
            gradient.apply_masks();
        }
    }

    /// The same on one of dfdx's devices, where the gradients then stay.
    fn add_stored_gradients(&self, loss: Var, targets: &mut [(usize, &mut Params)]) {
        let leaves = |(binding, gradient): &(usize, &mut Params)| {
            let bound = Bound { graph: self, binding: *binding };
            Vec::from_iter(
                tensors(gradient.layout()).map(|(block, is_bias)| bound.tensor(block, is_bias).value),
            )
        };
        let models = Vec::from_iter(targets.iter().map(leaves));
        let found =
            self.tape.borrow_mut().as_remote().expect("it is dfdx's").flat_gradients(loss.value, &models);
        for ((_, gradient), found) in targets.iter_mut().zip(found) {
            let found = self.var(found);
            gradient.keep(if gradient.is_untouched() { found } else { gradient.row_on(self) + found });
        }
    }
}

impl<'g> Bound<'g> {
    /// The graph that they are on.
    pub fn graph(self) -> &'g Graph {
        self.graph
    }

    fn tensor(self, block: Block, is_bias: bool) -> Var<'g> {
        let Binding { layout, params, is_frozen, leaves } =
            &mut self.graph.bindings.borrow_mut()[self.binding];
        if let Some(leaf) = leaves.iter().find(|leaf| (leaf.block, leaf.is_bias) == (block, is_bias)) {
            return Var { graph: self.graph, value: leaf.value, tangent: leaf.tangent };
        }
        let params = params.as_ref().expect("each tensor has a leaf");
        let [inputs, outputs] = layout.0[block.0].shape;
        let rows = if is_bias { inputs..inputs + 1 } else { 0..inputs };
        let leaf = if self.graph.device.is_cpu() {
            self.graph.rows_leaf(params[block].view(params[block].rows).rows(rows), *is_frozen)
        } else {
            let [start, end] = [rows.start, rows.end].map(|row| layout.range(block).start + row * outputs);
            let own = params.row_on(self.graph).columns(start..end).reshape([rows.len(), outputs]);
            let mut tape = self.graph.tape.borrow_mut();
            tape.as_remote()
                .filter(|_| !*is_frozen)
                .map_or(own, |remote| self.graph.var(remote.as_leaf(own.value)))
        };
        leaves.push(Leaf { block, is_bias, value: leaf.value, tangent: None });
        leaf
    }

    /// A block, without any biases.
    pub fn weights(self, block: Block) -> Var<'g> {
        let weights = self.tensor(block, false);
        let layout = &self.graph.bindings.borrow()[self.binding].layout;
        let entry = &layout.0[block.0];
        entry.mask.as_ref().map_or(weights, |mask| weights * self.graph.input(mask, entry.shape[1]))
    }

    /// The biases of an affine block, as a row.
    pub fn biases(self, block: Block) -> Var<'g> {
        self.tensor(block, true)
    }

    /// `x W + b`.
    pub fn affine(self, block: Block, x: Var<'g>) -> Var<'g> {
        x.matmul(self.weights(block)) + self.biases(block)
    }

    /// The output of `layer`: by its kernel on the CPU, and otherwise by its definition.
    pub fn apply(self, layer: &impl Layer, inputs: &[Var<'g>]) -> Var<'g> {
        let called = {
            let Binding { params, is_frozen, .. } = &self.graph.bindings.borrow()[self.binding];
            let params = params.as_ref().filter(|_| inputs.iter().all(|input| input.tangent.is_none()));
            let ids = [inputs[0].value, inputs[inputs.len() - 1].value];
            let mut tape = self.graph.tape.borrow_mut();
            let call = |(cpu, params): (&mut super::cpu::Cpu, _)| {
                cpu.call(layer, params, self.binding, *is_frozen, &ids[..inputs.len()])
            };
            tape.as_cpu().zip(params).map(call)
        };
        called.map_or_else(|| layer.define(self, inputs), |id| self.graph.var(id))
    }
}
