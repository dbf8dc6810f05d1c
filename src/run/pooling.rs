//! Which runs are seeds of one experiment, and what to know when they are pooled.

use std::collections::{BTreeSet, HashSet};

use super::container::Container;
use super::layout::PROVENANCE;
use super::{Checkpoint, Provenance, Run, Which};
use crate::config::{Flat, Split};
use crate::evaluation::EvalSettings;

impl Run {
    /// All that decides its numbers, but for its seed and for how far it has come: the settings, the
    /// policy that it began from, the environment's code, and changes of the budget under a schedule.
    pub(crate) fn experiment(&self) -> Flat {
        let mut experiment = self.trained.experiment();
        if self.config.init.is_some() {
            // A run that has lost its first policy is like no other.
            let lost = || format!("the lost one of {}", self.folder.display());
            experiment.set("init", self.init_checksum().unwrap_or_else(lost));
        }
        let course =
            Provenance::read(&self.folder.join(PROVENANCE)).map(|found| found.course).unwrap_or_default();
        let mut code = course.code;
        // Tests run the code as it is now, which is also all that is known of a run without a record.
        code.extend(self.trained.code_checksum());
        code.dedup();
        for (key, list) in [("env.code", code), ("earlier_budgets", course.earlier_budgets)] {
            if !list.is_empty() {
                experiment.set(key, list.join(" then "));
            }
        }
        experiment
    }

    fn init_checksum(&self) -> Option<String> {
        let mut tensors = Checkpoint::read(self.config.init.as_ref()?).ok()?.last.tensors;
        self.config.learner.forget_training(&mut tensors);
        // Where the source had no value network, the run's own seed drew one.
        tensors.retain(|name, _| !(self.config.learner.has_known_state() && name.starts_with("value.")));
        Some(Container::new([], tensors).checksum())
    }
}

/// A caution if the seeds of `runs` are not all different.
pub(crate) fn repeated_seed(runs: &[&Run]) -> Option<String> {
    let seeds: HashSet<_> = runs.iter().map(|run| run.config.seed).collect();
    (seeds.len() < runs.len()).then(|| "some runs have the same seed, so the interval is too narrow".into())
}

/// What may mislead in an evaluation that pools the checkpoints `which` of `runs`.
pub(crate) fn evaluation_cautions(runs: &[&Run], which: Which, settings: &EvalSettings) -> Vec<String> {
    let length = |run: &&Run| {
        if run.is_finished() {
            "finished".into()
        } else {
            format!("unfinished at iteration {}", run.iteration())
        }
    };
    let lengths = Vec::from_iter(runs.iter().map(length).collect::<BTreeSet<_>>());
    let mut cautions = Vec::new();
    if lengths.len() > 1 && !matches!(which, Which::Iteration(_)) {
        cautions.push(format!(
            "the runs differ in their length as well as their seed ({}); --checkpoint N takes the same iteration of each",
            lengths.join(", ")
        ));
    }
    if settings.split == Some(Split::Test) {
        cautions.extend(runs[0].config.split_warnings());
    }
    cautions
}
