//! What a check has to say.

use std::fmt;

use crate::Error;

/// Something that is wrong with a family, or may be.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// Whether it would spoil training. If not, it is a warning.
    pub is_error: bool,
    /// What was seen.
    pub problem: String,
    /// What to do about it.
    pub fix: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{}: {}\n  fix: {}",
            if self.is_error { "error" } else { "warning" },
            self.problem,
            self.fix
        )
    }
}

pub(super) fn error(problem: impl Into<String>, fix: &str) -> Finding {
    Finding { is_error: true, problem: problem.into(), fix: fix.to_owned() }
}

pub(super) fn warning(problem: impl Into<String>, fix: &str) -> Finding {
    Finding { is_error: false, ..error(problem, fix) }
}

impl From<Error> for Finding {
    fn from(cause: Error) -> Self {
        let cause = if let Error::Episode { cause, .. } = cause { cause } else { cause.to_string() };
        error(
            format!("an episode failed: {cause}"),
            "correct what this message names; it came up with random actions",
        )
    }
}
