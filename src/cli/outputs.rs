//! The commands that make a file from runs: `report`, `render` and `export`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::console;
use super::options::{Adaptation, Measurement, Overrides};
use crate::config::split_assignment;
use crate::report::{self, Format, Plot};
use crate::run::layout::check_output;
use crate::run::{Adapted, Run};
use crate::{Error, Registry, files, picture, sweep};

/// Plot runs: a web page, a figure, or the points as CSV
#[derive(Args)]
#[command(after_help = "\
Runs that differ only in their seed are drawn as one: the mean, with its 95% interval by
Student's t, as in `eval`. The plots adaptation, experience, goal and belief evaluate each run.

Examples:
  quickpaw report runs/quickstart --out report.html
  quickpaw report sweeps/methods --out curves.svg --smooth 10 --label dams=Ours --label maml=Baseline
  quickpaw report runs/a runs/b --out adaptation.png --plot adaptation --steps 5")]
pub(super) struct Report {
    /// Run folders, or folders of them such as a sweep's
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// A file that ends in .html, .svg, .png or .csv
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// What to plot [default: returns for a figure, and all for .html and .csv]
    #[arg(long, value_delimiter = ',')]
    plot: Vec<Plot>,
    /// A name for each group of seeds, in the order of the runs or of the sweep. KEY=NAME names the
    /// group with that method, varied value or folder. May be repeated
    #[arg(long, value_name = "[KEY=]NAME")]
    label: Vec<String>,
    /// A heading
    #[arg(long)]
    title: Option<String>,
    /// Average each training curve over its last N iterations
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    smooth: u32,
    #[command(flatten)]
    measurement: Measurement,
}

impl Report {
    pub fn run(self, registry: &Registry) -> Result<(), Error> {
        let format = Format::of(&self.out)?;
        check_output(&self.out)?;
        let runs = sweep::open_runs(&self.runs, registry)?;
        let request = report::Request {
            plots: self.plot,
            labels: self.label,
            title: self.title,
            smooth: self.smooth as usize,
            checkpoint: self.measurement.adaptation.checkpoint,
            evaluation: self.measurement.settings(&runs[0].config),
        };
        files::write(&self.out, report::make(&runs, &request, format, &|text| console::note(text))?)?;
        console::print(format!("Wrote {}", self.out.display()))
    }
}

/// A run, and the one task that it adapts to.
#[derive(Args)]
struct Subject {
    /// A run folder
    run: PathBuf,
    /// The task, such as goal=1.5 [default: the first one of `eval`]
    #[arg(long, value_name = "NAME=VALUE", value_delimiter = ',')]
    task: Vec<String>,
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
        let values = self.task.iter().map(|assignment| {
            let (name, text) = split_assignment(assignment)?;
            let value = text.parse().ok().filter(|value: &f64| (*value as f32).is_finite());
            Ok((
                name,
                value.ok_or_else(|| Error::Input(format!("--task {name} is `{text}`: expected a number")))?,
            ))
        });
        let values = values.collect::<Result<_, Error>>()?;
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
