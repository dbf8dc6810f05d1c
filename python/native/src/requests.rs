//! The requests, from keyword arguments. Each calls `warn` with what the user should know.

use std::ops::ControlFlow;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use quickpaw::requests::{Evaluate, Export, Render, Subject, Train};
use quickpaw::{Registry, embedded};

use crate::error::exception;
use crate::keywords::Keywords;
use crate::listener::{Said, listen};
use crate::run::row;

/// It calls `start(folder, share, warnings)` once, and `observe(row, share, warnings)` after each iteration, with the
/// interpreter free in between. If that returns false or raises, or a signal's handler does, the run is saved and stops.
#[pyfunction]
pub(crate) fn train(
    py: Python<'_>,
    options: Bound<'_, PyDict>,
    start: Py<PyAny>,
    observe: Py<PyAny>,
) -> PyResult<()> {
    let options = Keywords(options);
    let mut request = Train::default();
    request.config = options.take("config")?;
    request.out = options.take("out")?;
    request.seed = options.take("seed")?;
    request.init = options.take("init")?;
    request.resume = options.take("resume")?;
    request.device = options.parse("device", embedded::choice)?.unwrap_or_default();
    request.trust.trust = options.take("trust")?.unwrap_or_default();
    request.threads.threads = options.take("threads")?;
    options.overrides(&mut request.overrides)?;
    options.finish()?;

    let said = Said::default();
    let (mut training, folder) =
        py.detach(|| request.open(&Registry::builtin(), &said)).map_err(exception)?;
    let meter = embedded::meter(&training);
    start.call1(py, (folder, meter(training.progress()).0, said.into_texts()))?;
    let mut goes_on = Ok(true);
    let outcome = py.detach(|| {
        training.run(|progress| {
            let (share, warnings) = meter(progress);
            goes_on = Python::attach(|py| {
                py.check_signals()?;
                observe.call1(py, (row(py, progress)?, share, warnings))?.is_truthy(py)
            });
            if matches!(goes_on, Ok(true)) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })
    });
    outcome.map_err(exception)?;
    goes_on.map(drop)
}

/// Returns JSON.
#[pyfunction]
pub(crate) fn evaluate(run: PathBuf, options: Bound<'_, PyDict>, warn: Bound<'_, PyAny>) -> PyResult<String> {
    let options = Keywords(options);
    let mut request = Evaluate::default();
    request.runs = vec![run];
    request.json = true;
    options.measurement(&mut request.measurement)?;
    options.overrides(&mut request.overrides)?;
    options.finish()?;
    listen(&warn, move |registry, listener| Ok(request.run(registry, listener)?.text))
}

#[pyfunction]
pub(crate) fn export(
    run: PathBuf,
    out: PathBuf,
    options: Bound<'_, PyDict>,
    warn: Bound<'_, PyAny>,
) -> PyResult<()> {
    let mut request = Export::default();
    request.out = out;
    request.subject = subject(run, Keywords(options))?;
    listen(&warn, move |registry, listener| request.run(registry, listener).map(drop))
}

#[pyfunction]
pub(crate) fn render(
    run: PathBuf,
    out: PathBuf,
    options: Bound<'_, PyDict>,
    warn: Bound<'_, PyAny>,
) -> PyResult<()> {
    let mut request = Render::default();
    request.out = out;
    request.subject = subject(run, Keywords(options))?;
    listen(&warn, move |registry, listener| request.run(registry, listener).map(drop))
}

fn subject(run: PathBuf, options: Keywords) -> PyResult<Subject> {
    let mut subject = Subject::default();
    subject.run = run;
    subject.task = options.task()?;
    subject.steps = options.take("steps")?;
    options.adaptation(&mut subject.adaptation)?;
    options.overrides(&mut subject.overrides)?;
    options.finish().map(|()| subject)
}
