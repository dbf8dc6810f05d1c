//! `quickpaw._native`, the compiled part of the Python package. `python/quickpaw` wraps it, and
//! `_native.pyi` there has its signatures.

mod environment;
mod error;
mod keywords;
mod listener;
mod recording;
mod requests;
mod run;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;
    use quickpaw::Registry;

    #[pymodule_export]
    use crate::environment::Slots;
    #[pymodule_export]
    use crate::recording::{Recording, TaskStream};
    #[pymodule_export]
    use crate::requests::{evaluate, export, render, train};
    #[pymodule_export]
    use crate::run::{Run, Trial};

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        let interpreter: PathBuf = module.py().import("sys")?.getattr("executable")?.extract()?;
        quickpaw::embedded::set_interpreter(interpreter);
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }

    /// The built-in environments' ids.
    #[pyfunction]
    fn ids() -> Vec<&'static str> {
        Registry::builtin().entries().iter().map(|entry| entry.id).collect()
    }

    /// Runs the `quickpaw` command, and returns its exit status.
    #[pyfunction]
    fn command_line(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| quickpaw::embedded::command_line(arguments, &Registry::builtin()))
    }
}
