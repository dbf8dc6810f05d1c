//! Trains DAMS to find goals in the plane, then evaluates it on tasks that it has never met.

use std::ops::ControlFlow;

use quickpaw::{Config, Error, EvalSettings, Registry, Run, Training, Which, all_cores};

fn main() -> Result<(), Error> {
    let registry = Registry::builtin();
    let config = Config::load("navigation", &["iterations=30", "batch.tasks=20"], &registry)?;
    let folder = Training::free_folder("runs/example");

    Training::create(&config, &folder, all_cores())?.run(|progress| {
        println!("{}: {:.1} → {:.1}", progress.iteration, progress.return_pre, progress.return_post);
        ControlFlow::Continue(())
    })?;

    let run = Run::open(&folder, &registry)?;
    for step in run.evaluate(Which::Last, &EvalSettings::default())?.steps {
        println!("after {} steps: {:.1} ({:.1} to {:.1})", step.step, step.mean, step.low, step.high);
    }
    Ok(())
}
