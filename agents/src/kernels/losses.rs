//! The gradient of every method's losses, so that a device's can be compared with the CPU's.

use std::num::NonZeroUsize;
use std::sync::Arc;

use quickpaw_envs::{Error, Family, Registry, Settings, Stream};
use quickpaw_nn::Device;

use super::normals;
use crate::tensors::TRAINING;
use crate::vector::widen;
use crate::{Collector, LearnerSettings, Workers};

/// What each check is called, and the keys of its method.
const METHODS: [(&str, &str); 10] = [
    (
        "PPO, value and ELBO gradients",
        "optimizer = 'ppo'\nagent.dams = { context = 'learned', latents = 3, kl_weight = 0.5, warm_up = 1, model_steps = 1 }",
    ),
    (
        "PPO, value and posterior gradients",
"optimizer = 'ppo'\nenv.id = 'bandit-v1'\nagent.dams.context = 'posterior'\nagent.dams.model_steps = 1
         agent.dams.prior = [{ name = 'chance_0', quantiles = [0, 1] }, { name = 'chance_1', choices = [0.2, 0.5, 0.8] }]",
    ),
    ("BRUNO gradient", "agent.kind = 'bruno'\nagent.bruno = { width = 8, couplings = 2, model_steps = 1 }"),
    (
        "BRUNO gradient",
        "agent.kind = 'bruno'\nagent.bruno = { width = 8, kernel_features = 3, model_steps = 1 }",
    ),
    ("RL² gradient", "agent.kind = 'rl2'\nagent.rl2 = { memory = 16, span = 4 }"),
    ("RL² gradient", "env.id = 'bandit-v1'\nagent.kind = 'rl2'\nagent.rl2 = { memory = 16, span = 4 }"),
    (
        "VariBAD gradient",
        "agent.kind = 'varibad'\nagent.varibad = { memory = 16, span = 4, kl_weight = 0.5, warm_up = 1 }",
    ),
    (
        "VariBAD gradient",
        "agent.kind = 'varibad'\nagent.varibad = { memory = 16, likelihood_std = 0.5, warm_up = 1 }",
    ),
    ("SAC and PEARL gradients", "agent.kind = 'pearl'\nagent.pearl.kl_weight = 0.3"),
    (
        "SAC and PEARL gradients",
        "optimizer = 'sac'\nagent.dams = { context = 'learned', warm_up = 1, model_steps = 1 }",
    ),
];

/// Few enough rows for one shard. A device takes more as one too, and so draws other transitions.
const SMALL: &str = "schedule = 'linear'\nvalue.hidden = [9, 5]\nsac = { hidden = [20, 9], tasks = 2 }\nenv.horizon = 5\nagent.hidden = [17, 8]";

/// For each method, Adam's mean gradient of each of its networks, after an iteration in which every rate is 0.
pub(crate) fn losses(device: Option<&Device>) -> Vec<(&'static str, Vec<f64>)> {
    let of_method = |(name, keys)| {
        gradients(keys, device).expect("the keys are valid").into_iter().map(move |gradient| (name, gradient))
    };
    METHODS.into_iter().flat_map(of_method).collect()
}

fn gradients(keys: &str, device: Option<&Device>) -> Result<Vec<Vec<f64>>, Error> {
    let registry = Registry::builtin();
    let mut config = Settings::new("", format!("{keys}\n{SMALL}").parse().expect("it is TOML"));
    let family: Arc<dyn Family> = config.section("env", |env| {
        env.underlay(toml::toml! { id = "navigation-v1" });
        registry.select(env)?.build(env).map(Arc::from)
    })?;
    let workers = Workers::new(NonZeroUsize::MIN).all_on(device.cloned());
    let mut agent = LearnerSettings::read(&mut config, family.spaces(), &registry)?
        .agent(Stream::new(0), workers.clone());
    // Away from the start, where a flow is nearly the identity.
    let mut state = agent.state();
    for (_, tensor) in
        state.iter_mut().filter(|(name, _)| name.ends_with(".weight") || name.ends_with(".bias"))
    {
        let shifts = normals(1, tensor.values.len(), 0.05);
        tensor.values.iter_mut().zip(shifts).for_each(|(value, shift)| *value += shift);
    }
    agent.restore(&state)?;
    let mut collector = Collector::new(family.clone(), workers, 2);
    collector.set_tasks((0..3).map(|seed| (family.task(seed), Stream::new(seed))).collect());
    collector.set_progress(1.0);
    agent.train(&mut collector)?;
    let means =
        agent.state().into_iter().filter(|(name, _)| name.starts_with(TRAINING) && name.ends_with(".mean"));
    let means: Vec<_> = means.map(|(_, tensor)| widen(&tensor.values)).collect();
    assert!(means.len() >= 2, "too few networks have a gradient");
    Ok(means)
}
