//! A run folder, and its agent in a new task.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use quickpaw::{Registry, Which};

use crate::error::exception;
use crate::training::row;

/// A run folder, as it was when it was opened.
#[pyclass(frozen, module = "quickpaw._native")]
pub(crate) struct Run(quickpaw::Run);

#[pymethods]
impl Run {
    #[new]
    fn new(py: Python<'_>, folder: PathBuf) -> PyResult<Self> {
        py.detach(|| quickpaw::Run::open(folder, &Registry::builtin())).map(Self).map_err(exception)
    }

    fn rows<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        self.0.progress().map_err(exception)?.iter().map(|progress| row(py, progress)).collect()
    }

    fn start(&self, py: Python<'_>, checkpoint: &str, seed: u64) -> PyResult<Trial> {
        let wrong = |cause| PyValueError::new_err(format!("`checkpoint` is `{checkpoint}`: {cause}"));
        let which: Which = checkpoint.parse().map_err(wrong)?;
        py.detach(|| self.0.start(which, seed).map(Trial)).map_err(exception)
    }
}

/// An agent in one task.
#[pyclass(module = "quickpaw._native")]
pub(crate) struct Trial(quickpaw::Trial);

// SAFETY: a trial lacks these only because `dyn Acting` does, which a user's own method may need. This module
// has just the built-in methods, whose `Acting`s own plain data and borrow from a `Behaviour`, which is `Sync`.
unsafe impl Send for Trial {}
// SAFETY: as above, and none of them changes behind a shared reference.
unsafe impl Sync for Trial {}

#[pymethods]
impl Trial {
    #[getter]
    fn is_discrete(&self) -> bool {
        self.0.spaces().choices.is_some()
    }

    #[getter]
    fn steps(&self) -> usize {
        self.0.steps()
    }

    fn act(&mut self, observation: Vec<f32>, mean: bool) -> PyResult<Vec<f32>> {
        self.0.act(&observation, mean).map_err(exception)
    }

    fn observe(
        &mut self,
        observation: Vec<f32>,
        action: Vec<f32>,
        reward: f32,
        next_observation: Vec<f32>,
        done: bool,
    ) -> PyResult<()> {
        self.0.observe(&observation, &action, reward, &next_observation, done).map_err(exception)
    }

    fn adapt(&mut self, py: Python<'_>, explore: bool) -> PyResult<bool> {
        py.detach(|| self.adapt_detached(explore)).map_err(exception)
    }

    fn belief(&self) -> Option<Vec<f32>> {
        self.0.belief()
    }

    fn particles(&self) -> Option<Vec<Vec<f32>>> {
        self.0.particles()
    }
}

impl Trial {
    /// A closure that named the field would capture it alone, and it is not `Send`.
    fn adapt_detached(&mut self, explore: bool) -> Result<bool, quickpaw::Error> {
        self.0.adapt(explore)
    }
}
