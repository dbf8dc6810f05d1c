//! Our errors as Python's.

use pyo3::prelude::*;
use quickpaw::Error;

/// The exception that `quickpaw._errors` makes of `error`.
pub(crate) fn exception(error: Error) -> PyErr {
    Python::attach(|py| {
        let arguments = (error.to_string(), matches!(error, Error::Input(_)));
        let made =
            py.import("quickpaw._errors").and_then(|errors| errors.call_method1("exception", arguments));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}
