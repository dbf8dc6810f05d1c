//! Compares what one of dfdx's devices computes with what the CPU does.

use std::num::NonZeroUsize;

use quickpaw_agents::kernels::{device_errors, relative_error};
use quickpaw_agents::{Tensors, Workers};
use quickpaw_bayes::{Batch, Bruno, Classifier, Cnn, RealNvp, Sequences};
use quickpaw_envs::Stream;
use quickpaw_nn::Device;
use rand::RngExt;

use crate::config::Config;
use crate::trainer::Trainer;
use crate::{Error, Registry};

/// The relative error allowed in one pass in `f32`.
const PASS: f64 = 1e-3;
/// The relative error allowed in the change that a few iterations make, through which rounding grows.
const TRAINING: f64 = 2e-2;
const ITERATIONS: usize = 3;
/// How the names of a policy's tensors start: in most methods, and with SAC.
const POLICIES: [&str; 2] = ["layer", "actor.layer"];
/// Settings for a small and smooth problem, with episodes of unequal length.
const TASK: [&str; 7] = [
    "batch={tasks=6,episodes=5}",
    "env.horizon=30",
    "env.task={goal_x={uniform=[-0.1,0.1]},goal_y={uniform=[-0.1,0.1]}}",
    "agent.hidden=[16,16]",
    "agent.activation=tanh",
    "agent.inner_lr=0.05",
    "trpo={cg_steps=3,fisher_fraction=0.5}",
];

/// What follows a method's name in its check, and its settings.
const METHODS: [(&str, &[&str]); 11] = [
    ("", &["agent.kind=maml"]),
    ("", &["agent.kind=dams"]),
    ("", &["agent.kind=bruno", "agent.bruno.model_steps=3"]),
    (
        " with a learned Γ and PPO",
        &[
            "agent.dams={context='learned',width=8,model_steps=1,model_lr=1e-4}",
            "optimizer=ppo",
            "value.hidden=[8]",
        ],
    ),
    (
        " with K-FAC",
        &[
            "agent.dams={context='posterior',width=8,model_steps=1,model_lr=1e-4}",
            "trpo.solver=kfac",
            "value={hidden=[8],optimizer='soap',horizon=true}",
            "agent.activation=rms-silu",
        ],
    ),
    (
        " with a learned Γ and SAC",
        &[
            "agent.dams={context='learned',width=8,model_steps=1,model_lr=1e-4,warm_up=2}",
            "optimizer=sac",
            "sac={hidden=[16,16],update_ratio=0.005,tasks=2}",
        ],
    ),
    (" with a kernel", &["agent.kind=bruno", "agent.bruno={kernel_features=2,width=8,model_steps=1}"]),
    ("", &["agent.kind=multitask"]),
    ("", &["agent.kind=rl2", "agent.rl2={memory=16,embedding=8,span=5}"]),
    ("", &["agent.kind=varibad", "agent.varibad={memory=16,span=5,model_steps=1,warm_up=2,model_lr=1e-4}"]),
    // Few enough rows for one shard. A device takes more as one too, and so draws other transitions.
    ("", &["agent.kind=pearl", "sac={hidden=[16,16],update_ratio=0.01,tasks=2}"]),
];

pub(crate) struct Check {
    pub name: String,
    pub error: f64,
    pub tolerance: f64,
}

impl Check {
    pub fn passes(&self) -> bool {
        self.error <= self.tolerance
    }
}

pub(crate) fn measure(device: &Device, registry: &Registry) -> Result<Vec<Check>, Error> {
    let mut errors = device_errors(device);
    let [found, expected] = [device, &Device::cpu()].map(models);
    errors.extend(
        found
            .into_iter()
            .zip(expected)
            .map(|((name, found), (_, expected))| (name, relative_error(&found, &expected))),
    );
    let mut checks: Vec<_> =
        errors.into_iter().map(|(name, error)| Check { name: name.into(), error, tolerance: PASS }).collect();
    for (suffix, method) in METHODS {
        let config = Config::load("navigation", &[&TASK[..], method].concat(), registry)?;
        let expected = learned(&config, None)?;
        assert!(expected.iter().any(|&change| change != 0.0), "no tensor of `POLICIES` has learned");
        let error = relative_error(&learned(&config, Some(device.clone()))?, &expected);
        checks.push(Check {
            name: format!("{ITERATIONS} iterations of {}{suffix}", config.method()),
            error,
            tolerance: TRAINING,
        });
    }
    Ok(checks)
}

/// How training moves the policy's weights.
fn learned(config: &Config, device: Option<Device>) -> Result<Vec<f64>, Error> {
    let is_policy = |name: &str| POLICIES.iter().any(|start| name.starts_with(start));
    let weights = |state: Tensors| {
        state.into_iter().filter(move |(name, _)| is_policy(name)).flat_map(|(_, tensor)| tensor.values)
    };
    let mut trainer = Trainer::new(config, Workers::new(NonZeroUsize::MIN).all_on(device));
    let before = weights(trainer.agent.state());
    (0..ITERATIONS).try_for_each(|_| trainer.step().map(drop))?;
    Ok(weights(trainer.agent.state()).zip(before).map(|(after, before)| (after - before).into()).collect())
}

/// The derivatives of the Bayesian models, on seeded inputs.
fn models(device: &Device) -> [(&'static str, Vec<f64>); 3] {
    let mut rng = Stream::new(0).rng();
    let mut draws = Stream::new(1).rng();
    let mut numbers = |count: usize| (0..count).map(|_| draws.random_range(-1.0..1.0)).collect::<Vec<f64>>();
    let bruno = Bruno::new(RealNvp::new(5, 3, 4, 16), device, &mut rng);
    let sequences = Sequences { observations: numbers(60), labels: numbers(36), given: vec![0, 2] };
    let mut cnn = Cnn::new([9, 8, 2], vec![4, 6], vec![7], 3);
    cnn.normalises = true;
    let classifier = Classifier::new(cnn, 4, 100.0, device);
    let batch = Batch { images: numbers(5 * 144), labels: vec![0, 2, 1, 1, 0] };
    let parameters = classifier.initial(&mut rng);
    let mut round = classifier.draw(&parameters, None, &mut rng);
    [
        ("BRUNO gradient", bruno.gradient(&sequences).0),
        ("classifier gradient", classifier.gradient(&parameters, &mut round, &batch).0),
        (
            "classifier Hessian product",
            classifier.hessian_product(&parameters, &round, &batch, &numbers(parameters.len())),
        ),
    ]
}
