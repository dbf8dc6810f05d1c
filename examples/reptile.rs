//! The whole command line, with an agent of your own: Reptile (Nichol et al. 2018). It takes a few
//! gradient steps in each task, and moves the prior toward where they ended.
//!
//! cargo run --release --example reptile -- train navigation --set agent.kind=reptile --set agent.inner_lr=0.3

use std::process::ExitCode;

use quickpaw::agents::{Actor, Agent, Collector, Diagnostics, Learner, Method, Tensors};
use quickpaw::{Error, Registry};

struct Reptile {
    learner: Learner,
    /// Gradient steps in each task.
    steps: usize,
    /// The share of the way to the adapted weights that the prior moves.
    outer_lr: f64,
    prior: Vec<f64>,
}

impl Agent for Reptile {
    fn train(&mut self, collector: &mut Collector) -> Result<Diagnostics, Error> {
        let actors = self.adapt(collector, self.steps, collector.episodes())?;
        let (adapted, tasks) = (&actors[self.steps], collector.tasks());
        // Reptile does not need this batch, but the last one of an iteration gives `return_post`.
        collector.run(adapted)?;

        let mut squares = 0.0;
        for (index, weight) in self.prior.iter_mut().enumerate() {
            let target = (0..tasks).map(|task| adapted.weights(task)[index]).sum::<f64>() / tasks as f64;
            let step = self.outer_lr * (target - *weight);
            *weight += step;
            squares += step * step;
        }
        // These become columns of progress.csv, and curves in TensorBoard.
        Ok(vec![("step_norm", squares.sqrt())])
    }

    fn adapt(&self, collector: &mut Collector, steps: usize, _episodes: usize) -> Result<Vec<Actor>, Error> {
        let mut actors = vec![self.learner.actor(vec![self.prior.clone(); collector.tasks()])];
        for done in 0..steps {
            let samples = self.learner.collect(collector, &actors[done])?;
            actors.push(self.learner.adapt(&actors[done], &samples, self.learner.inner_lr()));
        }
        Ok(actors)
    }

    fn state(&self) -> Tensors {
        self.learner.state(&self.prior)
    }

    fn restore(&mut self, state: &Tensors) -> Result<(), Error> {
        self.prior = self.learner.restore(state)?;
        Ok(())
    }
}

fn main() -> ExitCode {
    let reptile = Method::new("reptile", |table| {
        // Each key that is read here can be set under [agent.reptile], and is saved with the run.
        let steps = table.count("steps", 3, 1..=100)?;
        let outer_lr = table.number("outer_lr", 1.0, 0.0..=10.0)?;
        Ok(move |learner: Learner| Reptile { prior: learner.initial_weights(), learner, steps, outer_lr })
    });
    quickpaw::command_line(&reptile.add_to(Registry::builtin()))
}
