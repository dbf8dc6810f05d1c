//! What may be wrong with a config that is valid.

use quickpaw_envs::Finding;

use super::Config;
use super::splits::Split;
use crate::{Error, Listener};

impl Config {
    /// The quick part of `env check`, for requests whose results a faulty environment would spoil.
    pub(crate) fn quick_check(&self, listener: &dyn Listener) -> Result<(), Error> {
        let failed = |cause| format!("{} failed its check: {cause}", self.env_id());
        let warning = quickpaw_envs::quick_check(&*self.family).map_err(|error| match error {
            Error::Input(cause) => Error::Input(failed(cause)),
            other => Error::Failed(failed(other.to_string())),
        })?;
        listener
            .warnings(warning.iter().map(|Finding { problem, fix, .. }| format!("{problem}\n  fix: {fix}")));
        Ok(())
    }

    /// What the user should know before training.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let first = self.family.task(0);
        let is_one_task = !first.values.is_empty()
            && self.splits.size(Split::Train) == 0
            && self.sample_tasks().all(|task| task.values == first.values);
        let one_task = is_one_task.then(|| {
            format!("all tasks are the same ({first}), so there is nothing to adapt to: each is drawn alone, from its own seed")
        });
        [self.family.warnings(), self.learner.warnings(), self.split_warnings(), Vec::from_iter(one_task)]
            .concat()
    }
}
