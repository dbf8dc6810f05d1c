//! Policies and agents in files of their own. Each is played before it is written.

use std::path::Path;
use std::sync::Arc;

use quickpaw_agents::{Activation, Actor, Collector, Episode, Policy, Program, Workers};
use quickpaw_envs::{Stream, Task};
use serde_json::json;

use super::Run;
use super::checkpoint::Which;
use super::container::{Container, Format};
use super::evaluate::Adapted;
use super::layout::check_output;
use super::onnx;
use crate::evaluation::{EvalSettings, test_tasks};
use crate::statistics::{Estimate, mean};
use crate::{Error, Listener, files, text};

const FORMAT: Format = Format { name: "quickpaw policy", version: 2 };
/// The tasks that an agent is played in, and the episodes that a frozen policy is.
const TASKS: usize = 8;
const EPISODES: usize = 16;
/// A frozen policy that is behind by less than this share of a return's size has lost nothing.
const SLIGHT: f64 = 0.1;

/// What was exported, and how it did.
#[non_exhaustive]
pub struct Exported {
    /// The task that a frozen policy has adapted to, or the first that an agent was played in.
    pub task: Task,
    /// Whether the file is the agent itself, which goes on adapting.
    pub adapts: bool,
    /// Its return, and the run's own in the same episodes, with mean actions and after so many steps.
    pub played: f64,
    /// See `played`.
    pub evaluated: f64,
    /// See `played`.
    pub steps: usize,
}

impl std::fmt::Display for Exported {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let steps = text::count(self.steps, "adaptation step");
        let [played, evaluated] = text::returns([self.played, self.evaluated]);
        match self.adapts {
            true => {
                write!(f, "the agent, which goes on adapting\nOn {TASKS} tasks, after {steps}, it earns")?
            }
            false => write!(f, "{}, after {steps}\nThis frozen policy earns", self.task)?,
        }
        write!(f, " {played}, where `eval --mean-actions` has {evaluated}")
    }
}

/// The return of each of so many `episodes` in each task.
fn returns(collector: &Collector, actor: &Actor, episodes: usize) -> Result<Vec<f64>, Error> {
    Ok(collector.test(actor, episodes)?.iter().flatten().map(Episode::total_reward).collect())
}

impl Run {
    /// Adapts to the first task of an evaluation, with `values` such as `("goal", 1.5)` in place of
    /// its own. Saves the policy for [`load_policy`], or as ONNX if `path` ends in `.onnx`, and returns
    /// the task. Without `values`, the ONNX of a method with a belief or a memory is the agent itself.
    ///
    /// # Errors
    /// Those of [`Self::evaluate`]. Also [`Error::Input`] if the task has no value of one of these names,
    /// if a frozen policy loses most of the agent's return, or if `path` is a folder, lacks its folder or is a part
    /// of a run; and [`Error::Failed`] if the file cannot be written.
    pub fn export(
        &self,
        which: Which,
        values: &[(&str, f64)],
        settings: &EvalSettings,
        path: impl AsRef<Path>,
    ) -> Result<Task, Error> {
        check_output(path.as_ref())?;
        Ok(self.ready()?.write_export(which, values, settings, path.as_ref(), None)?.task)
    }

    pub(crate) fn write_export(
        &self,
        which: Which,
        values: &[(&str, f64)],
        settings: &EvalSettings,
        path: &Path,
        listener: Option<&dyn Listener>,
    ) -> Result<Exported, Error> {
        let is_onnx = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx"));
        let require_running = || listener.map_or(Ok(()), |listener| listener.require_running());
        let spaces = self.config.family.spaces();
        let mut adapted = self.adapt_to(which, values, settings)?;
        let mut metadata = self.metadata();
        if is_onnx
            && values.is_empty()
            && let Some(program) = adapted.actors[0].program(spaces)
        {
            let program = Arc::new(program?);
            let prior = adapted.actors[0].posterior(0, &Episode::default(), 1);
            let inferred = Vec::from_iter(prior.into_iter().map(|draws| draws.name));
            let exported = self.play_agent(which, settings, &program, adapted.task)?;
            metadata.extend((!inferred.is_empty()).then(|| ("posterior", json!(inferred).to_string())));
            require_running()?;
            return files::write(path, onnx::encode(&program, &metadata)).map(|()| exported);
        }

        let policy = adapted.actors[settings.steps].export(0, spaces)?;
        let program = Arc::new(policy.program());
        let exported = self.play_frozen(settings, &program, &mut adapted)?;
        let activation = Activation::NAMES.iter().find(|named| named.1 == policy.activation());
        metadata.extend([
            ("activation", activation.map_or("", |named| named.0).to_owned()),
            ("task", serde_json::to_string(&adapted.task).map_err(files::cannot_write(path))?),
            ("steps", settings.steps.to_string()),
        ]);
        require_running()?;
        if is_onnx {
            files::write(path, onnx::encode(&program, &metadata))?;
        } else {
            Container::new(metadata, policy.tensors()).write(FORMAT, path)?;
        }
        Ok(exported)
    }

    /// What the numbers of an observation and of an action are, and how long a step takes.
    fn metadata(&self) -> Vec<(&'static str, String)> {
        let family = &self.config.family;
        let names = family.names();
        let mut metadata = vec![
            ("environment", self.config.env_label()),
            ("observation", json!(names.observation).to_string()),
            ("action", json!(names.action).to_string()),
        ];
        metadata.extend(family.spaces().step_seconds.map(|seconds| ("step_seconds", seconds.to_string())));
        metadata
    }

    fn play_agent(
        &self,
        which: Which,
        settings: &EvalSettings,
        program: &Arc<Program>,
        task: Task,
    ) -> Result<Exported, Error> {
        let settings = EvalSettings {
            tasks: TASKS,
            episodes: Some(1),
            adapt_episodes: Some(1),
            mean_actions: true,
            ..settings.clone()
        };
        let steps = settings.steps;
        let evaluated = self.evaluate_watched(which, &settings, |_| Ok(()))?.steps[steps].mean;
        let mut collector = self.collector(&settings)?;
        collector.set_tasks(test_tasks(&self.config, &settings)?);
        let mut actor = program.actor(self.config.family.spaces(), TASKS);
        for _ in 0..steps {
            actor = actor.after(&collector.run(&actor)?);
        }
        Ok(Exported { task, adapts: true, played: mean(returns(&collector, &actor, 1)?), evaluated, steps })
    }

    /// Refuses a policy that has lost most of what training gained.
    fn play_frozen(
        &self,
        settings: &EvalSettings,
        program: &Arc<Program>,
        Adapted { task, collector, actors }: &mut Adapted,
    ) -> Result<Exported, Error> {
        let learner = &self.config.learner;
        let spaces = self.config.family.spaces();
        let steps = settings.steps;
        let has_memory = learner.has_known_state() && !learner.adapts_by_gradient();
        let episodes = if has_memory { EPISODES } else { settings.episodes.unwrap_or(learner.episodes()) };
        collector.set_mean_actions(true);
        let own = returns(collector, &actors[steps], episodes)?;
        let frozen = returns(collector, &program.actor(spaces, 1), episodes)?;
        let loss =
            Estimate::student(&Vec::from_iter(own.iter().zip(&frozen).map(|(own, frozen)| own - frozen)));
        let [evaluated, played] = [own, frozen].map(mean);
        if has_memory && loss.low > 0.0 {
            let new = learner.agent(Stream::new(0), Workers::new(settings.threads));
            let prior = new.adapt(collector, 0, episodes)?.remove(0);
            let untrained = mean(returns(collector, &prior, episodes)?);
            let gain = evaluated - untrained;
            if gain > 0.0 && loss.value > (gain / 2.0).max(SLIGHT * evaluated.abs().max(untrained.abs())) {
                let [played, evaluated, untrained] = text::returns([played, evaluated, untrained]);
                return Err(Error::Input(format!(
                    "with its memory frozen, this policy earns {played}, where the agent earns {evaluated} and an untrained \
                     one {untrained}: export the agent itself, to an .onnx file and with no --task"
                )));
            }
        }
        Ok(Exported { task: task.clone(), adapts: false, played, evaluated, steps })
    }
}

/// Reads a policy that `quickpaw export` or [`Run::export`] saved.
///
/// # Errors
/// [`Error::Input`] if the file cannot be read, is damaged, holds no policy, or has a newer format.
pub fn load_policy(path: impl AsRef<Path>) -> Result<Policy, Error> {
    let path = path.as_ref();
    let container = Container::read(FORMAT, path)?;
    let name: String = container.field("activation").map_err(files::bad_input(path))?;
    let activation = Activation::NAMES.iter().find(|named| named.0 == name);
    let activation =
        activation.ok_or_else(|| files::bad_input(path)(format!("unknown activation `{name}`")))?;
    Policy::from_tensors(&container.tensors, activation.1).map_err(files::bad_input(path))
}
