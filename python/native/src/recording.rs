//! The run folder of a method in Python, and that method's agents as an evaluation meets them.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use pyo3::buffer::PyBuffer;
use pyo3::call::PyCallArgs;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyDict};
use quickpaw::embedded::{self, Trials};
use quickpaw::envs::Stream;
use quickpaw::requests::{Measurement, Overrides};
use quickpaw::{Error, Registry};

use crate::error::exception;
use crate::keywords::Keywords;
use crate::listener::Said;

/// The mutex only makes it `Sync`. It holds nothing once it is closed.
#[pyclass(module = "quickpaw._native")]
pub(crate) struct Recording(Mutex<Option<embedded::Recording>>);

/// The randomness of one task of an evaluation.
#[pyclass(frozen, module = "quickpaw._native")]
pub(crate) struct TaskStream(pub Stream);

#[pymethods]
impl TaskStream {
    /// Of 31 bits, which every library takes.
    #[getter]
    fn seed(&self) -> u64 {
        self.0.named("agent").seed() >> 22
    }
}

impl Recording {
    fn slot(&mut self) -> &mut Option<embedded::Recording> {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    fn open(&mut self) -> PyResult<&mut embedded::Recording> {
        self.slot().as_mut().ok_or_else(|| PyValueError::new_err("the recording is closed"))
    }
}

#[pymethods]
impl Recording {
    #[new]
    fn new(
        config: PathBuf,
        out: PathBuf,
        name: &str,
        seed: u64,
        options: Bound<'_, PyDict>,
    ) -> PyResult<Self> {
        let mut overrides = Overrides::default();
        Keywords(options).overrides(&mut overrides)?;
        let made = embedded::record(&config, &overrides, &out, name, seed, &Registry::builtin());
        made.map(|recording| Self(Some(recording).into())).map_err(exception)
    }

    #[getter]
    fn action_size(&mut self) -> PyResult<usize> {
        Ok(self.open()?.spaces().action_bounds.len())
    }

    fn log(
        &mut self,
        env_steps: u64,
        returns: [f64; 2],
        wall_s: Option<f64>,
        others: Vec<(String, f64)>,
    ) -> PyResult<()> {
        self.open()?.log(env_steps, returns, wall_s, others).map_err(exception)
    }

    /// Returns JSON, and the warnings.
    fn evaluate(
        &mut self,
        trials: Bound<'_, PyAny>,
        width: usize,
        options: Bound<'_, PyDict>,
    ) -> PyResult<(String, Vec<String>)> {
        let options = Keywords(options);
        let mut measurement = Measurement::default();
        options.measurement(&mut measurement)?;
        let mut overrides = Overrides::default();
        options.overrides(&mut overrides)?;
        options.finish()?;
        let mut agents = Agents { trials, width: width.max(1), raised: None };
        let said = Said::default();
        let text = self.open()?.evaluate(&mut agents, measurement, overrides, &said);
        Ok((text.map_err(|cause| agents.raised.unwrap_or_else(|| exception(cause)))?, said.into_texts()))
    }

    fn close(&mut self, is_finished: bool) -> PyResult<()> {
        self.slot().take().map_or(Ok(()), |recording| recording.close(is_finished).map_err(exception))
    }
}

/// Calls `quickpaw._recording.Trials`, and keeps what that raises.
struct Agents<'py> {
    trials: Bound<'py, PyAny>,
    width: usize,
    raised: Option<PyErr>,
}

impl<'py> Agents<'py> {
    fn call(&mut self, method: &str, arguments: impl PyCallArgs<'py>) -> Result<Bound<'py, PyAny>, Error> {
        let outcome = self.trials.call_method1(method, arguments);
        self.keep(outcome)
    }

    fn keep<T>(&mut self, outcome: PyResult<T>) -> Result<T, Error> {
        outcome.map_err(|raised| Error::Failed(self.raised.insert(raised).to_string()))
    }

    fn bytes(&self, numbers: &[impl bytemuck::NoUninit]) -> Bound<'py, PyByteArray> {
        PyByteArray::new(self.trials.py(), bytemuck::cast_slice(numbers))
    }
}

impl Trials for Agents<'_> {
    fn width(&self) -> usize {
        self.width
    }

    fn start(&mut self, streams: &[Stream]) -> Result<(), Error> {
        self.call("start", (Vec::from_iter(streams.iter().copied().map(TaskStream)),)).map(drop)
    }

    fn act(&mut self, observations: &[f32], mean: bool) -> Result<Vec<f32>, Error> {
        let actions = self.call("act", (self.bytes(observations), mean))?;
        self.keep(PyBuffer::get(&actions).and_then(|buffer| buffer.to_vec(actions.py())))
    }

    fn observe(&mut self, rewards: &[f32], next_observations: &[f32], done: &[bool]) -> Result<(), Error> {
        self.call("observe", (self.bytes(rewards), self.bytes(next_observations), self.bytes(done))).map(drop)
    }

    fn adapt(&mut self, explore: bool) -> Result<(), Error> {
        self.call("adapt", (explore,)).map(drop)
    }

    fn test(&mut self) -> Result<(), Error> {
        self.call("test", ()).map(drop)
    }
}
