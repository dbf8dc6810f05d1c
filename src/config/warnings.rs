//! What may be wrong with a config that is valid.

use quickpaw_envs::Finding;

use super::Config;
use super::keys::is_of_a_method;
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

    /// Whether `key` changes nothing under the other settings. In the table of another method, no key does.
    pub(crate) fn is_idle(&self, key: &str) -> bool {
        let own = format!("agent.{}.", self.text("agent", "kind").unwrap_or_default());
        let shared = key.strip_prefix(&own).map(|key| format!("agent.{key}"));
        let is_under = |key: &str, idle: &str| {
            key.strip_prefix(idle).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        shared.is_none() && is_of_a_method(key)
            || self.idle_keys.iter().any(|idle| is_under(key, idle) || shared.as_ref() == Some(idle))
    }

    /// Names those of `keys` that are idle.
    pub(crate) fn idle_warning(&self, keys: &[String]) -> Option<String> {
        let idle = Vec::from_iter(keys.iter().filter(|key| self.is_idle(key)).map(|key| format!("`{key}`")));
        let optimizer = self.resolved["optimizer"].as_str().unwrap_or_default().to_uppercase();
        (!idle.is_empty()).then(|| {
            format!("no effect on this {} agent with {optimizer}: {}", self.method(), idle.join(", "))
        })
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
        let key = "agent.dams.flow_loss";
        let energy = (self.flat().get(key) == Some("energy") && !self.is_idle(key))
            .then(|| format!("`{key}`: the energy score is gone, and the ELBO trains the flow"));
        let stale = self.learner.misses_changes().then(|| {
            "`env.task_changes`: this agent weighs old steps as much as new ones, so it follows a change late or never; \
             a posterior that was trained on changes forgets, and RL² and VariBAD can learn to"
                .to_owned()
        });
        let notes = [one_task, stale, self.context_note.clone(), energy].into_iter().flatten().collect();
        [self.family.warnings(), self.split_warnings(), notes].concat()
    }
}
