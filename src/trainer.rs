//! One iteration of meta-training, in memory.

use std::collections::{BTreeMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use quickpaw_agents::{Agent, Collector, Tensor, Workers};
use quickpaw_envs::{Stream, Task};

use crate::config::{Budget, Config, Split};
use crate::evaluation::{EvalSettings, StepReturn, measure};
use crate::{Error, machine};

/// The first columns of `progress.csv`.
pub(crate) const FIXED_COLUMNS: [&str; 5] = ["iteration", "env_steps", "wall_s", "return_pre", "return_post"];
/// What to do about a gradient that is not finite.
pub(crate) const DIVERGED: &str = "lower `agent.inner_lr`, or the scale of the observations and rewards";

/// Where training stands after an iteration: a row of `progress.csv`.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// Iterations done.
    pub iteration: usize,
    /// Control steps so far, adaptation included.
    pub env_steps: u64,
    /// Seconds spent training so far.
    pub wall_s: f64,
    /// The mean undiscounted return before adaptation.
    pub return_pre: f64,
    /// The mean undiscounted return after the last adaptation step.
    pub return_post: f64,
    /// `kl` and the other columns, by name.
    pub diagnostics: Vec<(String, f64)>,
}

impl Progress {
    pub(crate) fn spent(&self, budget: Budget) -> u64 {
        match budget {
            Budget::Iterations(_) => self.iteration as u64,
            Budget::EnvSteps(_) => self.env_steps,
        }
    }

    pub(crate) fn exhausts(&self, budget: Budget) -> bool {
        self.spent(budget) >= budget.total()
    }

    /// Where the run stands in `budget`, as in "iteration 3/60".
    pub(crate) fn position(&self, budget: Budget) -> String {
        match budget {
            Budget::Iterations(total) => format!("iteration {}/{total}", self.iteration),
            Budget::EnvSteps(total) => {
                format!("iteration {}, step {}/{total}", self.iteration, self.env_steps)
            }
        }
    }

    /// What went wrong in this iteration.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.diagnostic("episode_length").is_some_and(|length| length <= 1.0) {
            warnings.push("every episode ends at its first step, so there is little to learn from".into());
        }
        if self.diagnostic("truncated_early").is_some() {
            warnings.push(
                "an episode was `truncated` before the horizon, so it is bootstrapped: training counts the rewards \
                 that would have followed, and the logged return does not. If the task ends there, return `terminated`".into(),
            );
        }
        if self.has_diverged() {
            warnings
                .push(format!("the gradient is NaN or infinite, so the policy cannot follow it; {DIVERGED}"));
            return warnings;
        }
        if self.diagnostic("line_search_failed") == Some(1.0) {
            warnings.push("the line search found no better policy, so the iteration changed nothing".into());
        }
        let lost =
            self.diagnostics.iter().filter(|(name, value)| !value.is_finite() && !name.starts_with("info_"));
        warnings.extend(lost.map(|(name, _)| format!("`{name}` is NaN or infinite")));
        warnings
    }

    pub(crate) fn has_diverged(&self) -> bool {
        self.diagnostic("gradient_norm").is_some_and(|norm| !norm.is_finite())
    }

    /// The diagnostic called `name`.
    pub fn diagnostic(&self, name: &str) -> Option<f64> {
        self.diagnostics.iter().find(|diagnostic| diagnostic.0 == name).map(|diagnostic| diagnostic.1)
    }
}

/// An agent, and the tasks that it trains on. It touches no file.
pub(crate) struct Trainer {
    pub config: Config,
    pub agent: Box<dyn Agent>,
    /// The progress after the last iteration.
    pub progress: Progress,
    pub workers: Workers,
    collector: Collector,
}

impl Trainer {
    pub fn new(config: &Config, workers: Workers) -> Self {
        let stream = Stream::new(config.seed).named("agent");
        Self {
            agent: config.learner.agent(stream, workers.clone()),
            collector: Collector::new(config.family.clone(), workers.clone(), config.learner.episodes()),
            progress: Progress::default(),
            config: config.clone(),
            workers,
        }
    }

    /// Trains for one iteration. The result depends on the agent's state, the seed and the iteration's
    /// number alone, which is why a resumed run equals an unbroken one.
    ///
    /// # Errors
    /// [`Error::Failed`] if the environment or the agent fails or panics.
    pub fn step(&mut self) -> Result<&Progress, Error> {
        let iteration = self.progress.iteration + 1;
        let outcome = catch_unwind(AssertUnwindSafe(|| self.advance(iteration)))
            .unwrap_or_else(|panic| Err(machine::explain_panic(&*panic)));
        self.progress = outcome.map_err(|cause| {
            Error::Failed(format!("{}, iteration {iteration}: {cause}", self.config.env_id()))
        })?;
        Ok(&self.progress)
    }

    fn advance(&mut self, iteration: usize) -> Result<Progress, Error> {
        let start = Instant::now();
        self.collector.set_tasks(self.tasks(Stream::new(self.config.seed).named("training").at(iteration))?);
        self.collector.set_progress(
            self.progress.spent(self.config.budget) as f64 / self.config.budget.total().max(1) as f64,
        );
        let diagnostics = self.agent.train(&mut self.collector)?;
        let returns = self.collector.mean_returns();
        let (Some(&return_pre), Some(&return_post)) = (returns.first(), returns.last()) else {
            return Err(Error::Failed("the agent collected no episodes".into()));
        };
        if !self.config.learner.has_known_state() {
            self.round_state()?;
        }

        let own = diagnostics.into_iter().chain([("episode_length", self.collector.episode_length())]);
        let cut_short =
            Some(self.collector.cut_short()).filter(|&share| share > 0.0 && self.config.learner.bootstraps());
        let own = own.chain(cut_short.map(|share| ("truncated_early", share)));
        let info = info_columns(self.collector.info());
        let mut progress = Progress {
            iteration,
            env_steps: self.progress.env_steps + self.collector.env_steps().iter().sum::<usize>() as u64,
            wall_s: self.progress.wall_s + start.elapsed().as_secs_f64(),
            return_pre,
            return_post,
            diagnostics: own.map(|(name, value)| (column(name), value)).chain(info).collect(),
        };
        if iteration.checked_rem(self.config.eval_every) == Some(0) {
            // A user's method does not say how often it adapts, but each step shows as a batch.
            let learner = &self.config.learner;
            let steps = if learner.has_known_state() { learner.inner_steps() } else { returns.len() - 1 };
            let tested = self.test(steps)?;
            progress.diagnostics.push(("return_test".into(), tested.mean));
            progress.diagnostics.extend(tested.success.map(|rate| ("test_success".into(), rate.mean)));
        }
        Ok(progress)
    }

    /// Draws an iteration's tasks. From a fixed set, no task comes twice before all have come once.
    fn tasks(&self, stream: Stream) -> Result<Vec<(Task, Stream)>, Error> {
        let length =
            self.progress.diagnostic("episode_length").unwrap_or(self.config.family.spaces().horizon as f64);
        // Without a schedule, the length of a run must decide none of its numbers.
        let budget = match self.config.budget {
            Budget::EnvSteps(steps) if self.config.learner.has_schedule() => steps as f64,
            _ => f64::INFINITY,
        };
        let count = self.config.learner.tasks_for(length, budget);
        let sets = self.config.task_sets()?;
        let fixed = sets.get(Split::Train);
        let order =
            rand::seq::index::sample(&mut stream.named("order").rng(), fixed.len(), fixed.len().min(count));
        let task = |index: usize| match fixed.len() {
            0 => sets.draw_for_training(&*self.config.family, stream.at(index)),
            size => Ok(fixed[order.index(index % size)].clone()),
        };
        (0..count).map(|index| Ok((task(index)?, stream.at(index)))).collect()
    }

    /// Goes on from just what a checkpoint would hold of a user's agent.
    fn round_state(&mut self) -> Result<(), Error> {
        let state = self.agent.state();
        for (name, Tensor { shape, values }) in &state {
            if values.len() != shape[0] * shape[1]
                || !values.iter().all(|value| value.is_finite())
                || name.starts_with("best.")
            {
                let expected =
                    "finite numbers that fill its shape, and a name that does not start with `best.`";
                return Err(Error::Failed(format!(
                    "the agent's tensor `{name}` cannot be saved: expected {expected}"
                )));
            }
        }
        self.agent.restore(&state)
    }

    /// What `eval --split test` gives after `steps` with `tasks.seed`, or without such a set plain `eval`.
    fn test(&mut self, steps: usize) -> Result<StepReturn, Error> {
        let config = &self.config;
        let split = (config.splits.size(Split::Test) > 0).then_some(Split::Test).or(config.splits.usual());
        let settings = EvalSettings {
            steps,
            tasks: split.map_or(config.learner.tasks(), |_| EvalSettings::tasks_for(config, split)),
            split,
            seed: config.splits.seed,
            ..EvalSettings::default()
        };
        let mut evaluation = measure(
            config,
            &*self.agent,
            &mut self.collector,
            &settings,
            config.learner.tasks(),
            |_| Ok(()),
        )?;
        Ok(evaluation.steps.remove(steps))
    }
}

/// A name of the user's as the name of a column.
pub(crate) fn column(name: &str) -> String {
    let plain = |letter: char| if letter.is_alphanumeric() || letter == '.' { letter } else { '_' };
    let name: String = name.to_lowercase().chars().map(plain).take(100).collect();
    if name.is_empty() || FIXED_COLUMNS.contains(&&*name) { format!("agent_{name}") } else { name }
}

/// A column for each number of `info`. Of names that would share one, that which is spelled as it keeps
/// it, and the others get `_2`, `_3`, … in order.
fn info_columns(info: BTreeMap<String, f64>) -> Vec<(String, f64)> {
    let names = Vec::from_iter(info.keys().map(|name| format!("info_{name}")));
    let mut taken: HashSet<_> = names.iter().filter(|name| column(name) == **name).cloned().collect();
    let free = |name: &String| {
        let mut found = column(name);
        let mut number = 1;
        while found != *name && !taken.insert(found.clone()) {
            number += 1;
            found = format!("{}_{number}", column(name));
        }
        found
    };
    names.iter().map(free).zip(info.into_values()).collect()
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;

    use quickpaw_agents::{Actor, Diagnostics, Tensors};

    use super::*;
    use crate::Registry;

    /// Panics with this message in training.
    struct Panicking(&'static str);

    impl Agent for Panicking {
        fn train(&mut self, _: &mut Collector) -> Result<Diagnostics, Error> {
            panic!("{}", self.0)
        }

        fn adapt(&self, _: &mut Collector, _: usize, _: usize) -> Result<Vec<Actor>, Error> {
            Ok(vec![])
        }

        fn state(&self) -> Tensors {
            Tensors::new()
        }

        fn restore(&mut self, _: &Tensors) -> Result<(), Error> {
            Ok(())
        }
    }

    #[test]
    fn every_number_of_info_has_its_own_column() {
        let info = [("Dist", 1.0), ("dist", 2.0), ("dist_2", 3.0), ("x vel", 4.0), ("x-vel", 5.0)];
        let columns = info_columns(info.map(|(name, value)| (name.to_owned(), value)).into());
        let expected = ["info_dist_3", "info_dist", "info_dist_2", "info_x_vel", "info_x_vel_2"];
        assert_eq!(
            columns,
            Vec::from_iter(expected.map(String::from).into_iter().zip([1.0, 2.0, 3.0, 4.0, 5.0]))
        );
    }

    #[test]
    fn a_panic_arrives_as_an_error_that_says_where_and_why() {
        let config = Config::load("cheetah-vel", &[], &Registry::builtin()).unwrap();
        let mut trainer = Trainer::new(&config, Workers::new(NonZeroUsize::MIN));
        for (message, cause) in
            [("no luck", "panicked: no luck"), ("CUDA_ERROR_OUT_OF_MEMORY", "the GPU ran out of memory")]
        {
            trainer.agent = Box::new(Panicking(message));
            let Err(Error::Failed(text)) = trainer.step() else { panic!("the step did not fail") };
            assert!(text.starts_with(&format!("cheetah-vel-v1, iteration 1: {cause}")), "{text}");
        }
    }
}
