//! Measures the engines and whole iterations on this machine.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;
use quickpaw_agents::Workers;
use quickpaw_envs::kernels;
use quickpaw_nn::Device;
use serde::Serialize;

use crate::Error;
use crate::config::Config;
use crate::trainer::Trainer;

/// CPU time spent on each physics figure.
const PHYSICS_TIME: Duration = Duration::from_millis(500);

#[derive(Serialize)]
pub(crate) struct Physics {
    pub engine: String,
    /// The standard deviation of the random controls. Stronger ones make more contacts and reach more
    /// joint limits.
    pub control_deviation: f32,
    /// Physics steps per CPU-second.
    pub steps_per_s: f64,
}

/// The cheetah on each engine, with no policy, on one thread.
pub(crate) fn physics() -> Vec<Physics> {
    let mut figures = Vec::new();
    kernels::each(|engine, control_deviation, kernel| {
        kernel();
        let start = ProcessTime::now();
        let mut calls = 0;
        while start.elapsed() < PHYSICS_TIME {
            kernel();
            calls += 1;
        }
        let steps_per_s = (calls * kernels::STEPS) as f64 / start.elapsed().as_secs_f64();
        figures.push(Physics { engine: engine.to_owned(), control_deviation, steps_per_s });
    });
    figures
}

/// The mean cost of an iteration.
#[derive(Serialize)]
pub(crate) struct Iteration {
    pub env: String,
    pub engine: Option<String>,
    pub agent: String,
    pub fisher_fraction: f64,
    pub threads: NonZeroUsize,
    /// Where the learner runs.
    pub device: &'static str,
    pub env_steps: f64,
    pub cpu_s: f64,
    pub wall_s: f64,
    /// The wall time outside rollouts.
    pub learner_s: f64,
    /// The part of the wall time that no second thread can share.
    pub serial_share: f64,
    pub phases: Vec<Phase>,
}

#[derive(Serialize)]
pub(crate) struct Phase {
    pub name: &'static str,
    pub wall_s: f64,
    /// The speed of the policy's matrix products, without padding. It is counted on one thread only.
    pub gflops: Option<f64>,
}

/// Times the first `iterations` of a training run.
pub(crate) fn iteration(
    config: &Config,
    threads: NonZeroUsize,
    device: Option<&Device>,
    iterations: u32,
) -> Result<Iteration, Error> {
    config.require_training_memory(threads)?;
    let workers = Workers::new(threads).on(device.cloned());
    if let Some(device) = device {
        config.require_device_memory(device)?;
        // A GPU loads each kernel when it is first used.
        Trainer::new(config, workers.clone()).step()?;
        workers.take_costs();
    }
    let mut trainer = Trainer::new(config, workers.clone());
    let cpu = ProcessTime::now();
    let wall = Instant::now();
    for _ in 0..iterations {
        trainer.step()?;
    }
    let cpu = cpu.elapsed().as_secs_f64();
    let wall = wall.elapsed().as_secs_f64();
    let count = f64::from(iterations);
    let costs = workers.take_costs();
    let phases = costs.iter().map(|(phase, cost)| Phase {
        name: phase.name(),
        wall_s: cost.seconds / count,
        gflops: (threads.get() == 1 && device.is_none()).then(|| cost.flops / cost.seconds / 1e9),
    });
    Ok(Iteration {
        env: config.env_id().to_owned(),
        engine: config.engine().map(str::to_owned),
        agent: config.method_id(),
        fisher_fraction: config.resolved["trpo"]["fisher_fraction"].as_float().unwrap_or(1.0),
        threads,
        device: device.map_or("cpu", |device| if device.is_cuda() { "cuda" } else { "cpu-dfdx" }),
        learner_s: (wall - costs.get(&quickpaw_agents::Phase::Rollout).map_or(0.0, |cost| cost.seconds))
            / count,
        env_steps: trainer.progress.env_steps as f64 / count,
        cpu_s: cpu / count,
        wall_s: wall / count,
        serial_share: 1.0 - costs.values().map(|cost| cost.parallel_seconds).sum::<f64>() / wall,
        phases: phases.collect(),
    })
}
