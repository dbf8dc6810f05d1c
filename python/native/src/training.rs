//! Training, with the interpreter free between iterations.

use std::ffi::OsString;
use std::ops::ControlFlow;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use quickpaw::embedded::Job;
use quickpaw::{Progress, Registry};

use crate::error::exception;

/// Does what `quickpaw train` does with `flags`.
///
/// It calls `start(folder, share, warnings)` once, and `observe(row, share, warnings)` after each
/// iteration. If that returns false or raises, or a signal's handler does, the run is saved and stops.
#[pyfunction]
pub(crate) fn train(
    py: Python<'_>,
    flags: Vec<OsString>,
    start: Py<PyAny>,
    observe: Py<PyAny>,
) -> PyResult<()> {
    let job = py.detach(|| Job::open(flags, &Registry::builtin())).map_err(exception)?;
    start.call1(py, (&job.folder, job.share(), job.warnings()))?;
    let mut goes_on = Ok(true);
    let outcome = py.detach(|| {
        job.run(|progress, share, warnings| {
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
