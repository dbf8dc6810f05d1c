//! `quickpaw report`.

use std::path::PathBuf;

use clap::Args;

use super::console::{self, Console};
use crate::picture::{FontSize, Limits, Print, Width};
use crate::report::{self, Baseline, Columns, Format, Grid, Plot};
use crate::requests::{Measurement, Overrides};
use crate::run::layout::check_output;
use crate::{Error, Registry, files, sweep};

/// Plot runs: a web page, a figure, or the points as CSV
#[derive(Args)]
#[command(after_help = "\
Plots from the logs:
  returns, time    Return before and after adaptation, against environment steps or wall time
  test             Return on held-out tasks, where `eval_every` logged it
  COLUMN           Any column of progress.csv, such as return_post, success, kl or entropy
Plots that evaluate each run, as `eval` does:
  episodes         Return in each episode of a trial
  adaptation       Return against adaptation steps
  adapted_success  Success rate against adaptation steps
  experience       Return against the environment steps that those took
  goal             Return against each of the task's values, or over --grid
  particles        The adapted particles or belief against each of the task's values
  belief           How the belief moves in a few tasks
  posterior        The interval of each of the task's values through a trial, over the truth
  calibration      How often those intervals hold the truth, against their level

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
    /// The size of its text, such as 9pt [default: 7.2pt, or 8.6pt in a wide figure]
    #[arg(long, value_name = "POINTS")]
    font_size: Option<FontSize>,
    /// Draw letters as shapes, so that a PDF or an SVG has no font, as AAAI asks
    #[arg(long)]
    outlines: bool,
    /// Where the x axis starts and ends; either may be left out
    #[arg(long, value_name = "LOW:HIGH", allow_hyphen_values = true)]
    xlim: Option<Limits>,
    /// The same for the y axis
    #[arg(long, value_name = "LOW:HIGH", allow_hyphen_values = true)]
    ylim: Option<Limits>,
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
    /// A curve from a CSV file of ours, Stable-Baselines3, TensorBoard, W&B, rlkit, garage or Tianshou; may be repeated
    #[arg(long, value_name = "NAME=FILE")]
    curve: Vec<String>,
    /// The columns to read in each --curve that has them; may be repeated
    #[arg(long, value_name = "STEPS,RETURN[,SEED]", requires = "curve")]
    columns: Vec<Columns>,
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
        let print = Print { width: self.width, font_size: self.font_size };
        if !print.has_room() {
            return Err(Error::Input(
                "--font-size leaves no room for the plot: lower it, or raise --width".into(),
            ));
        }
        let note = |text| console::note(text);
        let mut baselines = Baseline::curves(&self.curve, &self.columns, &self.out, &note)?;
        for flag in &self.line {
            baselines.push(Baseline::line(flag)?);
        }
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
            print,
            outlines: self.outlines,
            limits: [self.xlim, self.ylim].map(Option::unwrap_or_default),
            smooth: self.smooth as usize,
            baselines,
            grid: self.grid,
            checkpoint: self.measurement.adaptation.checkpoint,
            evaluation: &self.measurement.settings()?,
        };
        files::write(&self.out, report::make(&runs, &request, format, &note)?)?;
        console::print(format!("Wrote {}", self.out.display()))
    }
}
