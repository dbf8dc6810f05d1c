//! The commands that make a file from one run: `render` and `export`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::console;
use super::options::{Adaptation, Overrides, parse_task_value};
use crate::run::layout::check_output;
use crate::run::{Adapted, Run};
use crate::{Error, Registry, files, picture};

/// A run, and the one task that it adapts to.
#[derive(Args)]
struct Subject {
    /// A run folder
    run: PathBuf,
    /// The task, such as goal=1.5 [default: the first one of `eval`]
    #[arg(long, value_name = "NAME=VALUE", value_delimiter = ',', value_parser = parse_task_value)]
    task: Vec<(String, f64)>,
    /// Adaptation steps
    #[arg(long, value_name = "K", default_value_t = 1)]
    steps: usize,
    #[command(flatten)]
    adaptation: Adaptation,
    #[command(flatten)]
    overrides: Overrides,
}

type TaskValues<'a> = Vec<(&'a str, f64)>;

impl Subject {
    fn open(&self, out: &Path, registry: &Registry) -> Result<(Run, TaskValues<'_>), Error> {
        check_output(out)?;
        let values = self.task.iter().map(|(name, value)| (name.as_str(), *value)).collect();
        Ok((self.overrides.apply(Run::open(&self.run, registry)?, registry)?, values))
    }
}

/// Film the robot before and after it adapts, side by side, as a GIF
#[derive(Args)]
#[command(after_help = "Example:\n  quickpaw render runs/quickstart --out backward.gif --task goal=-1")]
pub(super) struct Render {
    /// A file that ends in .gif
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    subject: Subject,
}

/// The most pictures that an environment draws of one episode.
const MAX_IMAGES: usize = 250;

impl Render {
    pub fn run(self, registry: &Registry) -> Result<(), Error> {
        if !self.out.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gif")) {
            return Err(files::bad_input(&self.out)("expected a name that ends in .gif"));
        }
        let Subject { steps, adaptation, .. } = &self.subject;
        let (run, values) = self.subject.open(&self.out, registry)?;
        let Adapted { task, collector, actors } =
            run.adapt_to(adaptation.checkpoint, &values, &adaptation.settings(*steps))?;
        let after = format!("After {}", console::count(*steps, "adaptation step"));
        let films =
            [("Before adaptation", collector.film(&actors[0])?), (&*after, collector.film(&actors[*steps])?)];
        let gif = if films.iter().all(|(_, scenes)| !scenes.is_empty()) {
            picture::side_by_side(&films)?
        } else {
            let footage = |step: usize| collector.footage(&actors[step], MAX_IMAGES);
            let films = [(films[0].0, footage(0)?), (films[1].0, footage(*steps)?)];
            if films.iter().any(|(_, images)| images.is_empty()) {
                let advice = "`eval --trajectories` saves its episodes";
                let env = run.config.env_id();
                return Err(Error::Input(format!(
                    "{env} has no robot to draw, and no `rgb_array`; {advice}"
                )));
            }
            picture::footage(&films)?
        };
        files::write(&self.out, gif)?;
        console::print(format!("Wrote {}: {task}", self.out.display()))
    }
}

/// Save the policy, adapted to one task, as a safetensors or an ONNX file
#[derive(Args)]
#[command(
    after_help = "Example:\n  quickpaw export runs/cheetah-vel --out policy.safetensors --task goal=1.5"
)]
pub(super) struct Export {
    /// The file to write: ONNX if it ends in .onnx, or else safetensors
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    subject: Subject,
}

impl Export {
    pub fn run(self, registry: &Registry) -> Result<(), Error> {
        let Subject { steps, adaptation, .. } = &self.subject;
        let (run, values) = self.subject.open(&self.out, registry)?;
        let task = run.export(adaptation.checkpoint, &values, &adaptation.settings(*steps), &self.out)?;
        let steps = console::count(*steps, "adaptation step");
        console::print(format!("Wrote {}: {task}, after {steps}", self.out.display()))
    }
}
