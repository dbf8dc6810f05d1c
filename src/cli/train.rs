//! What `quickpaw train` shows.

use std::ops::ControlFlow;
use std::path::Path;

use super::console::{self, Console};
use super::interrupt;
use super::meter::Meter;
use crate::config::Budget;
use crate::requests::Train;
use crate::run::layout::CURVES;
use crate::trainer::Progress;
use crate::training::Training;
use crate::{Error, Registry, text};

pub(super) fn run(request: &Train, registry: &Registry) -> Result<(), Error> {
    let (mut training, folder) = request.open(registry, &Console)?;
    let config = training.config().clone();
    let start = training.progress().clone();
    let resume = format!("go on with: {} train --resume {}", console::program(), console::argument(&folder));
    interrupt::watch(format!("interrupted; {resume}"));
    if training.is_finished() {
        console::note(format!("note: nothing is left to do; --set {}=N extends a run", config.budget.key()));
    } else {
        let method = config.method();
        let env = config.env_label();
        let threads = request.threads.get()?.get();
        let span = match config.budget {
            Budget::Iterations(total) => format!("iterations {} to {total}", start.iteration + 1),
            Budget::EnvSteps(total) => format!("steps {} to {total}", start.env_steps + 1),
        };
        let threads = text::count(threads, "thread");
        console::note(format!("{method} on {env}: {span}, {threads}, in {}", folder.display()));
    }

    let mut meter = Meter::new(start.spent(config.budget), config.budget);
    let outcome = training.run(|progress| {
        meter.show(progress);
        if interrupt::is_requested() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    meter.bar.finish_and_clear();
    let advice = if training.has_folder() {
        format!("\nThe last checkpoint is intact; {resume}")
    } else {
        String::new()
    };
    outcome.map_err(|cause| Error::Failed(format!("{cause}{advice}")))?;
    if !training.is_finished() {
        let done = training.progress().iteration;
        return Err(Error::Failed(format!("interrupted after iteration {done}; {resume}")));
    }
    console::print(summary(&training, &folder))
}

fn summary(training: &Training, folder: &Path) -> String {
    let config = training.config();
    let history = training.history();
    let mut lines = vec![format!("{} on {}", config.method(), config.env_label())];
    if let Some(Progress { iteration, env_steps, wall_s, return_pre, return_post, .. }) = history.rows.last()
    {
        let iterations = text::count(*iteration, "iteration");
        let time = text::duration(*wall_s);
        lines.push(format!("{iterations}, {env_steps} environment steps, {time}"));
        let steps = match config.learner.inner_steps() {
            _ if !config.learner.has_known_state() => "adapting".to_owned(),
            1 => "one step".to_owned(),
            steps => format!("{steps} steps"),
        };
        let [before, after] = text::returns([*return_pre, *return_post]);
        lines.push(format!("Final return: {before} before adapting, {after} after {steps}"));
    }
    let program = console::program();
    let run = console::argument(folder);
    lines.push(format!("Learning curve: {}\n\nTry next:", folder.join(CURVES).display()));
    lines.push(format!("  {program} eval {run}"));
    lines.push(format!("  {program} report {run} --out report.html"));
    if config.engine().is_some() {
        lines.push(format!("  {program} render {run} --out policy.gif"));
    }
    lines.join("\n")
}
