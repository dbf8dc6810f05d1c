//! `quickpaw report`.

use std::path::PathBuf;

use clap::Args;

use super::console::{self, Console};
use crate::picture::Width;
use crate::report::{self, Baseline, Format, Grid, Plot};
use crate::requests::{Measurement, Overrides};
use crate::run::layout::check_output;
use crate::{Error, Registry, files, sweep};

/// Plot runs: a web page, a figure, or the points as CSV
#[derive(Args)]
#[command(after_help = "\
Plots from the logs:
  returns, time  Return before and after adaptation, against environment steps or wall time
  test           Return on held-out tasks, where `eval_every` logged it
  COLUMN         Any column of progress.csv, such as return_post, success, kl or entropy
Plots that evaluate each run, as `eval` does:
  episodes       Return in each episode of a trial
  adaptation     Return against adaptation steps
  experience     Return against the environment steps that those took
  goal           Return against each of the task's values, or over --grid
  particles      The adapted particles or belief against each of the task's values
  belief         How the belief moves in a few tasks
  posterior      The interval of each of the task's values through a trial, over the truth
  calibration    How often those intervals hold the truth, against their level

Runs that differ only in their seed are drawn as one: the mean, with its 95% interval by
Student's t, as in `eval`.

Examples:
  quickpaw report runs/quickstart --out report.html
  quickpaw report sweeps/methods --out curves.pdf --width 3.3in --smooth 10 --label dams=Ours
  quickpaw report sweeps/methods --out curves.svg --curve PEARL=pearl.csv --line Oracle=-16.5
  quickpaw report runs/a runs/b --out goals.png --plot goal --grid goal=0:4:17")]
pub(super) struct Report {
    /// Run folders, or folders of them such as a sweep's
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// A file that ends in .pdf, .svg, .png, .html or .csv
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// What to plot, of those below [default: returns for a figure, and most for .html and .csv]
    #[arg(long, value_delimiter = ',')]
    plot: Vec<Plot>,
    /// The width of a figure in print, such as 3.3in or 8.5cm
    #[arg(long, value_name = "LENGTH")]
    width: Option<Width>,
    /// A name for each group of seeds, in the order of the runs or of the sweep. KEY=NAME names the
    /// group with that method, varied value or folder. May be repeated
    #[arg(long, value_name = "[KEY=]NAME")]
    label: Vec<String>,
    /// A heading; '' leaves it out
    #[arg(long)]
    title: Option<String>,
    /// Average each training curve over its last N iterations
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    smooth: u32,
    /// A curve from a CSV file with the columns env_steps, return and perhaps seed; may be repeated
    #[arg(long, value_name = "NAME=FILE")]
    curve: Vec<String>,
    /// A level line at this return; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    line: Vec<String>,
    /// The values of the task for the plot `goal`, which then shades those of training
    #[arg(long, value_name = "NAME=LOW:HIGH:COUNT")]
    grid: Option<Grid>,
    #[command(flatten)]
    measurement: Measurement,
    #[command(flatten)]
    overrides: Overrides,
}

impl Report {
    pub fn run(self, registry: &Registry) -> Result<(), Error> {
        let format = Format::of(&self.out)?;
        check_output(&self.out)?;
        let curves = self.curve.iter().map(|flag| Baseline::curve(flag, &self.out));
        let baselines =
            curves.chain(self.line.iter().map(|flag| Baseline::line(flag))).collect::<Result<_, _>>()?;
        let mut runs = sweep::open_runs(&self.runs, registry)?;
        self.measurement.adaptation.trust.grant(&runs);
        if !(self.overrides.is_empty() && self.grid.is_none() && format.draws_only_logs(&self.plot)) {
            runs = self.overrides.apply_all(runs, registry)?;
        }
        self.measurement.warn(&runs, &Console);
        let request = report::Request {
            plots: self.plot,
            labels: self.label,
            title: self.title,
            width: self.width,
            smooth: self.smooth as usize,
            baselines,
            grid: self.grid,
            checkpoint: self.measurement.adaptation.checkpoint,
            evaluation: &self.measurement.settings()?,
        };
        files::write(&self.out, report::make(&runs, &request, format, &|text| console::note(text))?)?;
        console::print(format!("Wrote {}", self.out.display()))
    }
}
