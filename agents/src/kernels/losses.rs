//! Every loss on fixed inputs, so that its gradient by hand can be compared with that on a device.

use std::num::NonZeroUsize;
use std::sync::Arc;

use quickpaw_bayes::Device;
use quickpaw_envs::{Error, Family, Registry, Settings, Spaces, Stream};

use super::normals;
use crate::methods::{bruno, dams, pearl, rl2, varibad};
use crate::optim::sac::{Bellman, Sac, SoftValue, Traces};
use crate::optim::{Descent, Loss, ValueNetwork, ValueSettings};
use crate::rollout::{Collector, Episode};
use crate::vector::widen;
use crate::{LearnerSettings, Workers};

/// The value and each block of the gradient of some losses, by name.
struct Record<'a> {
    device: Option<&'a Device>,
    all: Vec<(&'static str, Vec<f64>)>,
}

impl Record<'_> {
    /// Adds `loss` away from the start, where a flow is nearly the identity and no ratio is clipped.
    fn add(&mut self, name: &'static str, descent: &Descent, loss: &mut dyn Loss) {
        let start = descent.params.to_vec();
        let shaken = start.iter().zip(normals(1, start.len(), 0.1));
        // Masked weights stay at 0.
        let shaken: Vec<_> = shaken
            .map(|(&value, shift)| if value == 0.0 { value } else { value + f64::from(shift) })
            .collect();
        let (value, gradient) = Descent::new(descent.layout.clone(), &shaken).gradient(loss, self.device);
        let gradient = gradient.to_vec();
        self.all.push((name, vec![value]));
        let blocks = 0..descent.params.blocks().len();
        self.all.extend(blocks.map(|block| (name, gradient[descent.layout.range(block)].to_vec())));
    }
}

fn read<T>(keys: &str, read: impl FnOnce(&mut Settings) -> Result<T, Error>) -> T {
    read(&mut Settings::new("", keys.parse().expect("it is TOML"))).expect("they are valid")
}

fn learner_settings(keys: &str) -> LearnerSettings {
    read(keys, |config| LearnerSettings::read(config, toml::Table::new()))
}

/// Gives as many fresh numbers as it is asked for.
fn numbers() -> impl FnMut(usize) -> Vec<f32> {
    let mut seeds = 4..;
    move |count| normals(seeds.next().unwrap_or(0), count, 1.0)
}

/// The value and each block of the gradient of every loss, by name: by hand, or on `device`.
pub(crate) fn losses(device: Option<&Device>) -> Vec<(&'static str, Vec<f64>)> {
    let spaces = Spaces::new(3, vec![(-1.0, 1.0); 2], 10);
    let stream = Stream::new(0);
    let mut record = Record { device, all: vec![] };

    let settings = read("hidden = [20, 9]", ValueSettings::read);
    let value = ValueNetwork::new(&settings, &spaces, 5, stream).expect("it has layers");
    record.add(
        "value gradient",
        &value.descent,
        &mut value.loss(normals(2, 150 * 6, 1.0), normals(3, 150, 1.0)),
    );

    for keys in [
        "latents = 3\nkl_weight = 0.5",
        "sampler = 'affine'\ndynamics_weight = 0",
        "latents = 2\nfeatures = 3\nflow_loss = 'energy'",
    ] {
        let model =
            dams::learned::model::Model::new(read(keys, dams::DamsSettings::read), &spaces, 2, stream);
        record.add("ELBO gradient", &model.fitted.descent, &mut model.loss(numbers()));
    }

    let model =
        bruno::kernel::Model::new(&read("width = 20", bruno::BrunoSettings::read), 3, &spaces, stream);
    record.add("BRUNO kernel gradient", &model.fitted.descent, &mut model.loss(numbers()));

    let model =
        pearl::Model::new(read("context = 7\nkl_weight = 0.3", pearl::PearlSettings::read), &spaces, stream);
    record.add("PEARL gradient", &model.fitted.descent, &mut model.loss(3, numbers()));

    let mut fresh = numbers();
    let trials = [[4, 3], [1, 2], [5, 6]].map(|lengths| {
        lengths.map(|steps| Episode {
            observations: fresh(3 * steps),
            last_observation: fresh(3),
            actions: fresh(2 * steps),
            rewards: fresh(steps),
            ..Episode::default()
        })
    });
    for keys in ["", "likelihood_std = 0.5\ndynamics_weight = 0"] {
        let keys = format!("memory = 16\npairs = 9\nspan = 4\nkl_weight = 0.5\n{keys}");
        let model = varibad::Model::new(read(&keys, varibad::VaribadSettings::read), &spaces, stream);
        let mut loss = model.loss(&trials.each_ref().map(|trial| &trial[..]), 9, stream);
        record.add("VariBAD gradient", &model.fitted.descent, &mut loss);
    }

    add_rl2(&mut record);
    add_sac(&mut record, &spaces);
    record.all
}

fn add_rl2(record: &mut Record) {
    let workers = Workers::new(NonZeroUsize::MIN);
    for id in ["sparse-point-v1", "bandit-v1"] {
        let family: Arc<dyn Family> =
            read(&format!("id = '{id}'\nhorizon = 5"), |env| Registry::builtin().select(env)?.build(env))
                .into();
        let settings = learner_settings("agent = { kind = 'rl2', hidden = [20], rl2.memory = 16 }");
        let learner = settings.learner(family.spaces(), Stream::new(0), workers.clone());
        let mut agent = rl2::Rl2::new(learner, read("memory = 16\nspan = 4", rl2::Rl2Settings::read));
        let mut collector = Collector::new(family.clone(), workers.clone(), 1);
        collector.set_tasks((0..3).map(|seed| (family.task(seed), Stream::new(seed))).collect());
        let trials = collector.run_trials(agent.prior(3), 1).expect("the tasks are built in");
        let descent = agent.fitted.descent.clone();
        record.add("RL² gradient", &descent, &mut agent.loss(&trials, &collector));
    }
}

fn add_sac(record: &mut Record, spaces: &Spaces) {
    const ROWS: usize = 21;
    for agent in ["kind = 'pearl'", "dams.context = 'learned'"] {
        let keys =
            format!("optimizer = 'sac'\nsac.hidden = [20, 9]\nagent = {{ hidden = [17, 8], {agent} }}");
        let learner =
            learner_settings(&keys).learner(spaces, Stream::new(0), Workers::new(NonZeroUsize::MIN));
        let Sac { networks, actor, critics, .. } =
            &Sac::new(&learner.settings.sac, &learner.network, spaces, 0.5, Stream::new(0));
        let traces = &mut Traces::new(networks, ROWS);
        let rows = &mut normals(2, ROWS * networks.row_size(), 1.0);
        let mut bellman = Bellman { networks, traces, rows, targets: &normals(3, ROWS, 1.0) };
        record.add("SAC critic gradient", critics, &mut bellman);
        if learner.network.mlp.gate.is_none() {
            critics.gradient(&mut bellman, None);
            record
                .all
                .push(("SAC critic gradient", widen(&bellman.by_latents(&critics.params, record.device))));
        }
        let noise = &normals(4, ROWS * spaces.action_size(), 1.0);
        let mut loss =
            SoftValue { networks, traces, critics: &critics.params, rows, noise, temperature: 0.3 };
        record.add("SAC actor gradient", actor, &mut loss);
    }
}
