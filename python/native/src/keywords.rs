//! Keyword arguments as the fields of a request.

use std::collections::BTreeMap;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use quickpaw::embedded;
use quickpaw::requests::{Adaptation, Measurement, Overrides};

pub(crate) struct Keywords<'py>(pub Bound<'py, PyDict>);

impl<'py> Keywords<'py> {
    /// Takes out the keyword `name`, unless it is absent or `None`.
    pub fn take<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        let value = self.0.call_method1("pop", (name, None::<bool>))?;
        let wrong = |cause: PyErr| wrong(name, &value, &cause.value(value.py()).to_string());
        value.extract::<Option<T>>().map_err(|cause| wrong(cause.into()))
    }

    /// The same for a word or a number that stands for one of some choices.
    pub fn parse<T, E: ToString>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> PyResult<Option<T>> {
        let parsed = |value: Bound<'py, PyAny>| {
            parse(&value.to_string()).map_err(|cause| wrong(name, &value, &cause.to_string()))
        };
        self.take(name)?.map(parsed).transpose()
    }

    pub fn task(&self) -> PyResult<Vec<(String, f64)>> {
        Ok(self.take::<BTreeMap<_, _>>("task")?.into_iter().flatten().collect())
    }

    pub fn overrides(&self, into: &mut Overrides) -> PyResult<()> {
        into.engine = self.take("engine")?;
        into.set = self.take("set")?.unwrap_or_default();
        Ok(())
    }

    pub fn adaptation(&self, into: &mut Adaptation) -> PyResult<()> {
        into.adapt_episodes = self.take("adapt_episodes")?;
        into.trust.trust = self.take("trust")?.unwrap_or_default();
        into.seed = self.take("seed")?.unwrap_or_default();
        into.mean_actions = self.take("mean_actions")?.unwrap_or_default();
        into.checkpoint = self.parse("checkpoint", str::parse)?.unwrap_or_default();
        into.threads.threads = self.take("threads")?;
        Ok(())
    }

    pub fn measurement(&self, into: &mut Measurement) -> PyResult<()> {
        into.steps = self.take("steps")?;
        into.tasks = self.take("tasks")?;
        into.episodes = self.take("episodes")?;
        into.split = self.parse("split", embedded::choice)?;
        into.task = self.task()?;
        self.adaptation(&mut into.adaptation)
    }

    /// Refuses what has not been taken.
    pub fn finish(self) -> PyResult<()> {
        self.0
            .iter()
            .next()
            .map_or(Ok(()), |(name, _)| Err(PyValueError::new_err(format!("there is no option `{name}`"))))
    }
}

fn wrong(name: &str, value: &Bound<'_, PyAny>, cause: &str) -> PyErr {
    PyValueError::new_err(format!("`{name}` is {value:?}: {cause}"))
}
