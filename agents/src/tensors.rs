//! Named matrices, as checkpoints and exported policies hold them.

use std::collections::BTreeMap;

use quickpaw_envs::Error;
use quickpaw_nn::{Layout, TrainState};

use crate::vector::{narrow, widen};

/// The prefix of what only a resumed run needs, such as Adam's moments. An agent starts it afresh
/// where it is missing, and passes over what it has no use for.
pub(crate) const TRAINING: &str = "training.";
/// The name of the value network, which is as optional.
pub(crate) const VALUE: &str = "value";
/// The name of the policy, whose tensors have no prefix.
pub(crate) const POLICY: &str = "policy";

fn prefix(name: &str) -> String {
    if name == POLICY { String::new() } else { format!("{name}.") }
}

/// A matrix that can be saved.
#[derive(Debug, Clone, PartialEq)]
pub struct Tensor {
    /// `[rows, columns]`.
    pub shape: [usize; 2],
    /// The rows in order.
    pub values: Vec<f32>,
}

/// Matrices by name.
pub type Tensors = BTreeMap<String, Tensor>;

/// Gathers the parts of a state into [`Tensors`].
#[derive(Default)]
pub(crate) struct Saver {
    pub tensors: Tensors,
    /// Whether what starts with [`TRAINING`] may be left out.
    pub is_lean: bool,
}

impl Saver {
    /// What `save` gathers.
    pub fn gather(is_lean: bool, save: impl FnOnce(&mut Self)) -> Tensors {
        let mut saver = Self { tensors: Tensors::new(), is_lean };
        save(&mut saver);
        saver.tensors
    }

    /// Saves the parameters of the network called `name`, and its optimiser's state if that has taken a step.
    pub fn train_state(&mut self, name: &str, state: &TrainState) {
        self.blocks(&prefix(name), state.params.layout(), &state.params.to_vec());
        let parts = if self.is_lean { vec![] } else { state.optimizer.state() };
        if parts.iter().flat_map(|(_, values)| values).any(|&value| value != 0.0) {
            parts.iter().for_each(|(part, values)| self.row(&format!("{TRAINING}{name}.{part}"), values));
        }
    }

    pub fn matrix(&mut self, name: &str, columns: usize, values: &[f32]) {
        self.tensors.insert(
            name.to_owned(),
            Tensor { shape: [values.len() / columns, columns], values: values.into() },
        );
    }

    pub fn row(&mut self, name: &str, values: &[f64]) {
        self.matrix(name, values.len(), &narrow(values));
    }

    /// Saves each block of the flat `values`, under its name with `prefix` before it.
    pub fn blocks(&mut self, prefix: &str, layout: &Layout, mut values: &[f64]) {
        for (name, [rows, columns]) in layout.tensors() {
            let block = values.split_off(..rows * columns).expect("the values fill their layout");
            self.matrix(&format!("{prefix}{name}"), columns, &narrow(block));
        }
    }
}

/// Takes back what a [`Saver`] gathered, and checks the shape and the numbers of each part.
pub(crate) struct Loader<'a>(BTreeMap<&'a str, &'a Tensor>);

impl<'a> Loader<'a> {
    pub fn new(tensors: &'a Tensors) -> Self {
        Self(tensors.iter().map(|(name, tensor)| (&**name, tensor)).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn matrix(&mut self, name: &str, shape: [usize; 2]) -> Result<&'a [f32], Error> {
        let wrong = |what: &str| Err(Error::Input(format!("tensor `{name}` {what}")));
        match self.0.remove(name) {
            None => wrong("is missing"),
            Some(found) if found.shape != shape || found.values.len() != shape[0] * shape[1] => {
                wrong(&format!("has shape {:?}: expected {shape:?}", found.shape))
            }
            Some(found) if !found.values.iter().all(|value| value.is_finite()) => wrong("is not finite"),
            Some(found) => Ok(&found.values),
        }
    }

    pub fn row(&mut self, name: &str, size: usize) -> Result<Vec<f64>, Error> {
        self.matrix(name, [1, size]).map(widen)
    }

    pub fn blocks(&mut self, prefix: &str, layout: &Layout) -> Result<Vec<f64>, Error> {
        let mut values = Vec::with_capacity(layout.size());
        for (name, shape) in layout.tensors() {
            values.extend(widen(self.matrix(&format!("{prefix}{name}"), shape)?));
        }
        Ok(values)
    }

    /// Takes what [`Saver::train_state`] saved. Without an optimiser's state, that starts afresh.
    pub fn train_state(&mut self, name: &str, state: &mut TrainState) -> Result<(), Error> {
        let layout = state.params.layout().clone();
        state.params.load(&self.blocks(&prefix(name), &layout)?);
        let parts = state.optimizer.state();
        let full_name = |part: &str| format!("{TRAINING}{name}.{part}");
        let is_saved = self.has(&full_name(parts[0].0));
        let found = parts.iter().map(|(part, own)| {
            if is_saved { self.row(&full_name(part), own.len()) } else { Ok(vec![0.0; own.len()]) }
        });
        state.optimizer.restore(&found.collect::<Result<Vec<_>, _>>()?);
        Ok(())
    }

    /// The tensors that have not been taken.
    pub fn rest(self) -> Tensors {
        self.0.into_iter().map(|(name, tensor)| (name.to_owned(), tensor.clone())).collect()
    }

    /// Fails if a tensor that is not optional has not been taken.
    pub fn finish(self) -> Result<(), Error> {
        let value = format!("{VALUE}.");
        match self.0.keys().find(|name| !name.starts_with(TRAINING) && !name.starts_with(&value)) {
            Some(name) => Err(Error::Input(format!("tensor `{name}` has no place in this agent"))),
            None => Ok(()),
        }
    }
}
