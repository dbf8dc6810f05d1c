//! What the training loop and the evaluation ask of a method.

use std::collections::BTreeMap;

use quickpaw_envs::Error;

use crate::{Actor, Arena, vector};

/// A meta-learner. It sees observations and rewards, and never the task.
pub trait Agent: Send + Sync {
    /// One iteration: acts in `arena`, adapts, acts again, and improves the prior.
    fn train(&mut self, arena: &mut Arena) -> Result<Diagnostics, Error>;

    /// Adapts to the arena's tasks `steps` times, and returns the policies after 0, 1, … steps,
    /// each ready to run `episodes` episodes of every task. Each step collects one batch.
    fn adapt(&self, arena: &mut Arena, steps: usize, episodes: usize) -> Result<Vec<Actor>, Error>;

    /// Everything that training changes. Draw all randomness from [`Arena::stream`], and a resumed
    /// run equals an unbroken one.
    fn state(&self) -> Tensors;

    /// Takes over the [`Self::state`] of an agent with the same shape.
    fn restore(&mut self, state: &Tensors) -> Result<(), Error>;
}

/// Named numbers that describe an iteration. They become columns of `progress.csv`.
pub type Diagnostics = Vec<(&'static str, f64)>;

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

/// Cuts flat `values` into the named `blocks`.
pub(crate) fn scatter(blocks: &[(String, [usize; 2])], mut values: &[f64]) -> Tensors {
    let next = |(name, shape): &(String, [usize; 2])| {
        let block;
        (block, values) = values.split_at(shape[0] * shape[1]);
        (name.clone(), Tensor { shape: *shape, values: vector::narrow(block) })
    };
    blocks.iter().map(next).collect()
}

/// The inverse of [`scatter`], which checks that `tensors` are exactly those blocks.
pub(crate) fn gather(blocks: &[(String, [usize; 2])], tensors: &Tensors) -> Result<Vec<f64>, Error> {
    let mut values = Vec::new();
    for (name, shape) in blocks {
        let wrong = |what: String| Err(Error::Input(format!("tensor `{name}` {what}")));
        match tensors.get(name) {
            None => return wrong("is missing".to_owned()),
            Some(found) if found.shape != *shape || found.values.len() != shape[0] * shape[1] => {
                return wrong(format!("has shape {:?}: expected {shape:?}", found.shape));
            }
            Some(found) if !found.values.iter().all(|value| value.is_finite()) => {
                return wrong("is not finite".to_owned());
            }
            Some(found) => values.extend(vector::widen(&found.values)),
        }
    }
    match tensors.keys().find(|name| blocks.iter().all(|block| block.0 != **name)) {
        Some(name) => Err(Error::Input(format!("tensor `{name}` has no place in this agent"))),
        None => Ok(values),
    }
}
