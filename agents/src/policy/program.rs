//! A policy or an agent as the operations of its definition, from named inputs to named outputs.

use quickpaw_nn::{Trace, Var};

/// One input or output.
#[derive(Clone, Copy)]
pub enum Port {
    /// A row of so many numbers.
    Row(&'static str, usize),
    /// One number.
    Number(&'static str),
    /// One whole number.
    Index(&'static str),
}

/// Its first input is the observation, and its first output the likeliest action. One that adapts also takes
/// the reward, whether an episode starts, and its state; and then gives the next state.
pub struct Program {
    /// The operations.
    pub trace: Trace,
    /// What the trace takes, in its order.
    pub inputs: Vec<Port>,
    /// What it gives.
    pub outputs: Vec<Port>,
}

impl Port {
    /// What a file calls it.
    pub fn name(self) -> &'static str {
        let (Self::Row(name, _) | Self::Number(name) | Self::Index(name)) = self;
        name
    }

    /// How many numbers it has.
    pub fn width(self) -> usize {
        if let Self::Row(_, width) = self { width } else { 1 }
    }

    pub(crate) fn action(size: usize, is_discrete: bool) -> Self {
        if is_discrete { Self::Index("action") } else { Self::Row("action", size) }
    }
}

/// An action as the environment gets it, and as a belief reads it.
pub(crate) struct Delivered<'g> {
    pub action: Var<'g>,
    pub column: Var<'g>,
}

/// The likeliest action within `bounds`. `outputs` is a row of logits if it `is_discrete`, and else the action.
pub(crate) fn deliver_on_tape<'g>(
    outputs: Var<'g>,
    bounds: &[(f32, f32)],
    is_discrete: bool,
) -> Delivered<'g> {
    let row = |values: Vec<f32>| outputs.graph().input(&values, values.len());
    if is_discrete {
        let is_largest = -(outputs.row_maxima() - outputs).is_positive() + 1.0;
        let column = is_largest * (-is_largest.transpose().cumsum().transpose() + 1.5).is_positive();
        let values = row((0..outputs.shape()[1]).map(|choice| bounds[0].0 + choice as f32).collect());
        return Delivered { action: (column * values).row_sums(), column };
    }
    let low = row(bounds.iter().map(|bounds| bounds.0.max(f32::MIN)).collect());
    let high = row(bounds.iter().map(|bounds| bounds.1.min(f32::MAX)).collect());
    let raised = (low - outputs).is_positive().select(low, outputs);
    let action = (raised - high).is_positive().select(high, raised);
    Delivered { action, column: action }
}
