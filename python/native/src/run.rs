//! A run folder, and its agent in a new task.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use quickpaw::{Progress, Registry, Which};

use crate::error::exception;
use crate::recording::TaskStream;

/// A run folder, as it was when it was opened.
#[pyclass(frozen, module = "quickpaw._native")]
pub(crate) struct Run(quickpaw::Run);

#[pymethods]
impl Run {
    #[new]
    fn new(py: Python<'_>, folder: PathBuf) -> PyResult<Self> {
        py.detach(|| quickpaw::Run::open(folder, &Registry::builtin())).map(Self).map_err(exception)
    }

    fn trust(&self) {
        self.0.trust();
    }

    fn rows<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        self.0.progress().map_err(exception)?.iter().map(|progress| row(py, progress)).collect()
    }

    fn start(&self, py: Python<'_>, checkpoint: &str, seed: u64) -> PyResult<Trial> {
        let wrong = |cause| PyValueError::new_err(format!("`checkpoint` is `{checkpoint}`: {cause}"));
        let which: Which = checkpoint.parse().map_err(wrong)?;
        py.detach(|| self.0.start(which, seed).map(|trial| Trial(trial.into()))).map_err(exception)
    }
}

/// An agent in one task. The mutex only makes it `Sync`: PyO3 already refuses a second thread.
#[pyclass(module = "quickpaw._native")]
pub(crate) struct Trial(Mutex<quickpaw::Trial>);

#[pymethods]
impl Trial {
    #[getter]
    fn is_discrete(&self) -> bool {
        self.get().spaces().choices.is_some()
    }

    #[getter]
    fn steps(&self) -> usize {
        self.get().steps()
    }

    fn act(&mut self, observation: Vec<f32>, mean: bool) -> PyResult<Vec<f32>> {
        self.get().act(&observation, mean).map_err(exception)
    }

    fn observe(
        &mut self,
        observation: Vec<f32>,
        action: Vec<f32>,
        reward: f32,
        next_observation: Vec<f32>,
        done: bool,
    ) -> PyResult<()> {
        self.get().observe(&observation, &action, reward, &next_observation, done).map_err(exception)
    }

    fn adapt(&mut self, py: Python<'_>, explore: bool) -> PyResult<bool> {
        py.detach(|| self.get().adapt(explore)).map_err(exception)
    }

    fn follow(&mut self, stream: &TaskStream) -> PyResult<()> {
        self.get().follow(stream.0).map_err(exception)
    }

    fn test(&mut self) -> PyResult<()> {
        self.get().test().map_err(exception)
    }

    fn belief(&self) -> Option<Vec<f32>> {
        self.get().belief()
    }

    fn particles(&self) -> Option<Vec<Vec<f32>>> {
        self.get().particles()
    }

    fn posterior(&self, count: usize) -> Vec<(String, Vec<f64>)> {
        self.get().posterior(count).into_iter().map(|draws| (draws.name, draws.values)).collect()
    }
}

impl Trial {
    fn get(&self) -> MutexGuard<'_, quickpaw::Trial> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A row of `progress.csv`, by the names of its columns.
pub(crate) fn row<'py>(py: Python<'py>, progress: &Progress) -> PyResult<Bound<'py, PyDict>> {
    let row = PyDict::new(py);
    row.set_item("iteration", progress.iteration)?;
    row.set_item("env_steps", progress.env_steps)?;
    row.set_item("wall_s", progress.wall_s)?;
    row.set_item("return_pre", progress.return_pre)?;
    row.set_item("return_post", progress.return_post)?;
    progress.diagnostics.iter().try_for_each(|(name, value)| row.set_item(name, value))?;
    Ok(row)
}
