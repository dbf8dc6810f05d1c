//! `quickpaw bayes`.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use clap::{Args, Subcommand};
use indicatif::{ProgressBar, ProgressStyle};
use quickpaw_agents::Workers;
use quickpaw_envs::Stream;

use super::console;
use crate::requests::{DeviceName, Threads};
use crate::studies::{Context, Output, bnn, family, few_shot, logistic, mixture, sine, views};
use crate::text;
use crate::training::Training;
use crate::{Error, VERSION, files, machine, picture};

/// The least time between two lines of progress, where there is no terminal.
const LINE_EVERY: Duration = Duration::from_secs(10);

/// Run one of the papers' experiments on sampling, classification or images
#[derive(Args)]
#[command(after_help = "\
Examples:
  quickpaw bayes sine
  quickpaw bayes logistic --data heart.csv --sampler sghmc --json
  quickpaw bayes views --out runs/chairs")]
pub(super) struct Bayes {
    #[command(subcommand)]
    study: Study,
    /// Decides all randomness
    #[arg(long, value_name = "N", default_value_t = 0, global = true)]
    seed: u64,
    /// Where the flows and the networks run
    #[arg(long, default_value = "cpu", global = true)]
    device: DeviceName,
    /// The folder to make for the plot, the samples and the summary [default: runs/EXPERIMENT]
    #[arg(long, value_name = "DIR", global = true)]
    out: Option<PathBuf>,
    /// Print the summary as JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    threads: Threads,
}

#[derive(Subcommand)]
enum Study {
    Mixture(mixture::Mixture),
    Sine(sine::Sine),
    Family(family::Family),
    Logistic(logistic::Logistic),
    Bnn(bnn::Bnn),
    FewShot(few_shot::FewShot),
    Views(views::Views),
}

impl Study {
    fn name(&self) -> &'static str {
        match self {
            Self::Mixture(_) => "mixture",
            Self::Sine(_) => "sine",
            Self::Family(_) => "family",
            Self::Logistic(_) => "logistic",
            Self::Bnn(_) => "bnn",
            Self::FewShot(_) => "few-shot",
            Self::Views(_) => "views",
        }
    }
}

impl Bayes {
    pub fn run(self) -> Result<(), Error> {
        if let Some(out) = self.out.as_ref().filter(|out| !files::is_free(out)) {
            return Err(files::bad_input(out)("exists, and is not an empty folder"));
        }
        let name = self.study.name();
        let wanted = self.out.clone().unwrap_or(Path::new("runs").join(name));
        files::check_writable(&Training::free_folder(&wanted))?;
        let style = ProgressStyle::with_template("{wide_bar:.blue} {percent}%  {eta} left")
            .expect("a valid template");
        let bar = ProgressBar::no_length().with_style(style);
        let start = Instant::now();
        let last_line = Mutex::new(start);
        let tick = || {
            bar.inc(1);
            if let Some(mut last) =
                last_line.try_lock().ok().filter(|last| bar.is_hidden() && last.elapsed() >= LINE_EVERY)
            {
                *last = Instant::now();
                console::note(format!(
                    "{}% after {}",
                    100 * bar.position() / bar.length().unwrap_or(1),
                    text::duration(start.elapsed().as_secs_f64())
                ));
            }
        };
        let context = Context {
            stream: Stream::new(self.seed),
            workers: Workers::new(self.threads.get()?),
            threads: self.threads.get()?.get(),
            device: self.device.open_for_graphs()?,
            begin: &|units| bar.set_length(units as u64),
            tick: &tick,
        };
        let run = || match &self.study {
            Study::Mixture(own) => own.run(&context),
            Study::Sine(own) => own.run(&context),
            Study::Family(own) => own.run(&context),
            Study::Logistic(own) => own.run(&context),
            Study::Bnn(own) => own.run(&context),
            Study::FewShot(own) => own.run(&context),
            Study::Views(own) => own.run(&context),
        };
        let output =
            catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| Err(machine::explain_panic(&*panic)));
        bar.finish_and_clear();
        let mut output = output?;

        let seconds = start.elapsed().as_secs_f64();
        for (key, value) in [
            ("experiment", name.into()),
            ("seed", self.seed.into()),
            ("seconds", seconds.into()),
            ("version", VERSION.into()),
        ] {
            output.summary[key] = value;
        }
        // First, so that a folder that cannot be written loses no result.
        if self.json {
            console::print_json(&output.summary)?;
        } else {
            console::print(text::table(&output.table, 1))?;
        }
        // Another process may have filled the folder meanwhile.
        let folder = Training::free_folder(wanted);
        save(&output, &folder)?;
        console::note(format!(
            "wrote the plot, the samples and the summary to {}, after {}",
            folder.display(),
            text::duration(seconds)
        ));
        Ok(())
    }
}

fn save(output: &Output, folder: &Path) -> Result<(), Error> {
    std::fs::create_dir_all(folder).map_err(files::cannot_write(folder))?;
    files::write(&folder.join("summary.json"), format!("{:#}\n", output.summary))?;
    let path = folder.join("samples.csv");
    let mut writer = csv::Writer::from_writer(Vec::new());
    output.samples.iter().try_for_each(|row| writer.write_record(row)).map_err(files::cannot_write(&path))?;
    files::write(&path, writer.into_inner().map_err(files::cannot_write(&path))?)?;
    for (stem, svg) in &output.pictures {
        files::write(&folder.join(format!("{stem}.svg")), svg)?;
        files::write(&folder.join(format!("{stem}.png")), picture::png(svg, 1.0)?)?;
    }
    output.files.iter().try_for_each(|(name, bytes)| files::write(&folder.join(name), bytes))
}
