//! The requests that make a file from one run: `render` and `export`.

use std::path::{Path, PathBuf};

use clap::Args;
use quickpaw_envs::Task;

use super::options::{Adaptation, Overrides, parse_task_value};
use crate::evaluation::DRAWS;
use crate::run::layout::check_output;
use crate::run::{Adapted, Exported, Run};
use crate::{Error, Listener, Registry, files, picture, text};

/// A run, and the one task that it adapts to.
#[derive(Args, Default)]
#[non_exhaustive]
pub struct Subject {
    /// A run folder
    pub run: PathBuf,
    /// The task, such as goal=1.5 [default: the first one of `eval`]
    #[arg(long, value_name = "NAME=VALUE", value_delimiter = ',', value_parser = parse_task_value)]
    pub task: Vec<(String, f64)>,
    /// Adaptation steps [default: 1, or for the picture of a trial as many as in training]
    #[arg(long, value_name = "K")]
    pub steps: Option<usize>,
    /// See [`Adaptation`].
    #[command(flatten)]
    pub adaptation: Adaptation,
    /// See [`Overrides`].
    #[command(flatten)]
    pub overrides: Overrides,
}

type TaskValues<'a> = Vec<(&'a str, f64)>;

impl Subject {
    fn open(&self, out: &Path, registry: &Registry) -> Result<(Run, TaskValues<'_>), Error> {
        check_output(out)?;
        let values = self.task.iter().map(|(name, value)| (name.as_str(), *value)).collect();
        let run = Run::open(&self.run, registry)?;
        self.adaptation.trust.grant(std::slice::from_ref(&run));
        Ok((self.overrides.apply(run, registry)?, values))
    }
}

/// Film the robot before and after it adapts as a GIF, or draw a trial's paths
#[derive(Args, Default)]
#[command(after_help = "\
Examples:
  quickpaw render runs/quickstart --out backward.gif --task goal=-1
  quickpaw render runs/gridworld --out trial.png --task goal=19")]
#[non_exhaustive]
pub struct Render {
    /// A file that ends in .gif, or for sparse-point-v1, two-signs-v1 and gridworld-v1 in .png, .svg or .pdf
    #[arg(long, value_name = "FILE")]
    pub out: PathBuf,
    /// See [`Subject`].
    #[command(flatten)]
    pub subject: Subject,
}

/// The most pictures that an environment draws of one episode.
const MAX_IMAGES: usize = 250;

impl Render {
    /// Writes the file, and returns the task that it shows.
    ///
    /// # Errors
    /// Those of [`Run::export`]. Also [`Error::Input`] if the environment cannot be drawn in such a file.
    pub fn run(&self, registry: &Registry, listener: &dyn Listener) -> Result<Task, Error> {
        let (run, values) = self.subject.open(&self.out, registry)?;
        let plan = run.config.entry.plan;
        let extension = self.out.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if !if plan.is_some() { ["png", "svg", "pdf"].contains(&&*extension) } else { extension == "gif" } {
            let expected = if plan.is_some() { ".png, .svg or .pdf" } else { ".gif" };
            return Err(files::bad_input(&self.out)(format!("expected a name that ends in {expected}")));
        }
        let Subject { steps, adaptation, .. } = &self.subject;
        let steps = steps.unwrap_or(plan.map_or(1, |_| run.config.learner.inner_steps()));
        let adapted = run.adapt_to(adaptation.checkpoint, &values, &adaptation.settings(steps)?)?;
        let bytes = match plan {
            None => film(&run, &adapted)?,
            Some(plan) => {
                let title = format!("{} on {}, {}", run.config.method(), run.config.env_id(), adapted.task);
                let svg = picture::trial(&title, &plan(&adapted.task)?, &adapted.trial()?);
                match &*extension {
                    "png" => picture::png(&svg, 2.0)?,
                    "pdf" => picture::pdf(&svg)?,
                    _ => svg.into_bytes(),
                }
            }
        };
        listener.require_running()?;
        files::write(&self.out, bytes).map(|()| adapted.task)
    }
}

/// A GIF of an episode before the first step, beside one after the last.
fn film(run: &Run, Adapted { task, collector, actors }: &Adapted) -> Result<Vec<u8>, Error> {
    let steps = actors.len() - 1;
    let [before, after] = match run.config.learner.adapts_within_episode() {
        true => [
            "First episode in a new task".into(),
            format!("After {}", text::count(steps * collector.episodes(), "episode")),
        ],
        false => ["Before adaptation".into(), format!("After {}", text::count(steps, "adaptation step"))],
    };
    let films = [(&*before, collector.film(&actors[0])?), (&*after, collector.film(&actors[steps])?)];
    if films.iter().all(|(_, scenes)| !scenes.is_empty()) {
        let mut paths = [vec![], vec![]];
        for (path, actor) in
            paths.iter_mut().zip([&actors[0], &actors[steps]]).filter(|_| run.config.has_posterior())
        {
            let episode = &collector.test(actor, 1)?[0][0];
            let posteriors =
                actor.posteriors(0, episode, collector.spaces(), 1, DRAWS).into_iter().enumerate();
            *path = posteriors.map(|(step, draws)| (episode.task_at(step, task).clone(), draws)).collect();
        }
        return picture::side_by_side(&films, &picture::Strips::new(paths));
    }
    let footage = |step: usize| collector.footage(&actors[step], MAX_IMAGES);
    let films = [(films[0].0, footage(0)?), (films[1].0, footage(steps)?)];
    if films.iter().any(|(_, images)| images.is_empty()) {
        let advice = "`eval --trajectories` saves its episodes";
        let env = run.config.env_id();
        return Err(Error::Input(format!("{env} has no robot to draw, and no `rgb_array`; {advice}")));
    }
    picture::footage(&films)
}

/// Save the agent as an ONNX file that goes on adapting, or its policy for one task
#[derive(Args, Default)]
#[command(after_help = "\
Examples:
  quickpaw export runs/cheetah-reversed --out agent.onnx
  quickpaw export runs/cheetah-vel --out policy.safetensors --task goal=1.5")]
#[non_exhaustive]
pub struct Export {
    /// The file to write: ONNX if it ends in .onnx, or else safetensors
    #[arg(long, value_name = "FILE")]
    pub out: PathBuf,
    /// See [`Subject`].
    #[command(flatten)]
    pub subject: Subject,
}

impl Export {
    /// Plays the agent or the policy, and writes the file.
    ///
    /// # Errors
    /// Those of [`Run::open`] and [`Run::export`].
    pub fn run(&self, registry: &Registry, listener: &dyn Listener) -> Result<Exported, Error> {
        let Subject { steps, adaptation, .. } = &self.subject;
        let (run, values) = self.subject.open(&self.out, registry)?;
        let settings = adaptation.settings(steps.unwrap_or(1))?;
        run.write_export(adaptation.checkpoint, &values, &settings, &self.out, Some(listener))
    }
}
