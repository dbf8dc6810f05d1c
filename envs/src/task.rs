//! One task of a family.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, suggestion};

/// One member of a family: a seed, and the named values that follow from it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Task {
    /// The seed that the task was drawn from.
    pub seed: u64,
    /// Values such as `goal`.
    #[serde(flatten)]
    pub values: BTreeMap<String, f64>,
}

impl Task {
    /// A task with no named values.
    pub fn new(seed: u64) -> Self {
        Self { seed, values: BTreeMap::new() }
    }

    /// Returns this task with `name` set to `value`, whether or not it had such a value.
    pub fn with(mut self, name: &str, value: f64) -> Self {
        self.values.insert(name.to_owned(), value);
        self
    }

    /// Replaces the value called `name`. Unlike [`Self::with`], it never adds one.
    ///
    /// # Errors
    /// If `value` is not finite, or the task has no such value. The message then lists those that it has.
    pub fn set(&mut self, name: &str, value: f64) -> Result<(), Error> {
        let Some(own) = self.values.get_mut(name) else {
            let names: Vec<_> = self.values.keys().map(String::as_str).collect();
            let hint = suggestion(name, &names);
            return Err(Error::Input(format!("a task has no `{name}`: it has [{}]{hint}", names.join(", "))));
        };
        if !(value as f32).is_finite() {
            return Err(Error::Input(format!("the task's `{name}` is {value}: expected a finite number")));
        }
        *own = value;
        Ok(())
    }

    /// The value called `name`.
    ///
    /// # Errors
    /// If the task has no such value.
    pub fn value(&self, name: &str) -> Result<f64, Error> {
        let missing = || Error::Input(format!("the task has no value `{name}`"));
        self.values.get(name).copied().ok_or_else(missing)
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.values.is_empty() {
            return write!(f, "seed={}", self.seed);
        }
        let values: Vec<_> = self.values.iter().map(|(name, value)| format!("{name}={value:.3}")).collect();
        f.write_str(&values.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn set_replaces_a_value_and_never_adds_one() {
        let mut task = Task::new(0).with("goal", 1.0).with("mass", 2.0);
        task.set("goal", 3.0).unwrap();
        let message = "a task has no `gaol`: it has [goal, mass]; did you mean `goal`?";
        assert_eq!(task.set("gaol", 4.0), Err(Error::Input(message.into())));
        assert_eq!(task, Task::new(0).with("goal", 3.0).with("mass", 2.0));
    }
}
