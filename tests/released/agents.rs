//! `quickpaw::agents`.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::num::NonZeroUsize;
use std::sync::Arc;

use quickpaw::agents::{
    Activation, Actor, Agent, Arena, Cost, Diagnostics, Episode, Learner, LearnerSettings, Method, Phase,
    Policy, Samples, Tensor, Tensors, Workers, instruction_set,
};
use quickpaw::bayes::Device;
use quickpaw::envs::{Error, Family, Outcome, Registry, Scene, Settings, Spaces, Stream, Task};
use toml::Table;

fn actor() {
    implements!(Actor: Send + Sync);
    let _: fn(&Actor, usize) -> &[f64] = Actor::weights;
    let _: fn(&Actor, usize, &[(f32, f32)]) -> Policy = Actor::policy;
    let _: fn(&Actor, usize, &Spaces) -> Policy = Actor::policy_in;
}

struct OwnAgent;

impl Agent for OwnAgent {
    fn train(&mut self, _: &mut Arena) -> Result<Diagnostics, Error> {
        unimplemented!()
    }
    fn adapt(&self, _: &mut Arena, _: usize, _: usize) -> Result<Vec<Actor>, Error> {
        unimplemented!()
    }
    fn state(&self) -> Tensors {
        unimplemented!()
    }
    fn restore(&mut self, _: &Tensors) -> Result<(), Error> {
        unimplemented!()
    }
}

fn agent() {
    implements!(Box<dyn Agent>: Send + Sync);
    let _: fn(&mut OwnAgent, &mut Arena) -> Result<Diagnostics, Error> = Agent::train;
    let _: fn(&OwnAgent, &mut Arena, usize, usize) -> Result<Vec<Actor>, Error> = Agent::adapt;
    let _: fn(&OwnAgent) -> Tensors = Agent::state;
    let _: fn(&mut OwnAgent, &Tensors) -> Result<(), Error> = Agent::restore;
}

fn tensor() {
    implements!(Tensor: Debug + Clone + PartialEq + Send + Sync);
    fields!(Tensor { shape: [usize; 2], values: Vec<f32> });
}

fn arena() {
    implements!(Arena: Send + Sync);
    let _: fn(Arc<dyn Family>, Workers, usize) -> Arena = Arena::new;
    let _: fn(&mut Arena, Vec<(Task, Stream)>) = Arena::set_tasks;
    let _: fn(&Arena) -> Vec<f64> = Arena::mean_returns;
    let _: fn(&Arena) -> Vec<usize> = Arena::env_steps;
    let _: fn(&Arena) -> f64 = Arena::episode_length;
    let _: fn(&Arena) -> BTreeMap<String, f64> = Arena::info;
    let _: fn(&Arena, &Actor, usize) -> Result<Vec<Vec<Episode>>, Error> = Arena::test;
    let _: fn(&Arena, &Actor) -> Result<Vec<Scene>, Error> = Arena::film;
    let _: fn(&Arena) -> &Spaces = Arena::spaces;
    let _: fn(&Arena) -> usize = Arena::tasks;
    let _: fn(&Arena) -> usize = Arena::episodes;
    let _: fn(&Arena, usize) -> Stream = Arena::stream;
    let _: fn(&mut Arena, &Actor) -> Result<Vec<Vec<Episode>>, Error> = Arena::run;
    let _: fn(&Arena, &Actor, Vec<Vec<Episode>>, f64, f64) -> Vec<Samples> = Arena::samples;
}

fn learner() {
    implements!(Learner: Send + Sync);
    let _: fn(&Learner) -> Vec<f64> = Learner::initial_weights;
    let _: fn(&Learner) -> f64 = Learner::inner_lr;
    let _: fn(&Learner, Vec<Vec<f64>>) -> Actor = Learner::actor;
    let _: fn(&Learner, &mut Arena, &Actor) -> Result<Vec<Samples>, Error> = Learner::collect;
    let _: fn(&Learner, &Actor, &[Samples]) -> Vec<Vec<f64>> = Learner::gradients;
    let _: fn(&Learner, &Actor, &[Samples], f64) -> Actor = Learner::adapt;
    let _: fn(&Learner, &Arena, &mut Vec<f64>, &[Samples]) -> Diagnostics = Learner::improve;
    let _: fn(&Learner, &[f64]) -> Tensors = Learner::state;
    let _: fn(&Learner, &Tensors) -> Result<Vec<f64>, Error> = Learner::restore;
}

fn method() {
    implements!(Method: Clone + Send + Sync);
    let _: fn(Method, Registry) -> Registry = Method::add_to;

    fn new<A: Agent + 'static, F: Fn(Learner) -> A + Send + Sync + 'static>(
        read: impl Fn(&mut Settings) -> Result<F, Error> + Send + Sync + 'static,
    ) -> Method {
        Method::new::<A, F>("kind", read)
    }
}

fn activation() {
    implements!(Activation: Debug + Clone + Copy + PartialEq + Eq + Send + Sync);
    let _: [Activation; _] = [Activation::Relu, Activation::Tanh];
    const _: [(&str, Activation); 2] = Activation::NAMES;
}

fn policy() {
    implements!(Policy: Debug + Clone + PartialEq + Send + Sync);
    let _: fn(&Policy, &[f32]) -> Result<Vec<f32>, Error> = Policy::act;
    let _: fn(&Policy) -> Activation = Policy::activation;
    let _: fn(&Policy) -> Tensors = Policy::tensors;
    let _: fn(&Tensors, Activation) -> Result<Policy, Error> = Policy::from_tensors;
}

fn episode() {
    implements!(Episode: Debug + Clone + Default + PartialEq + Send + Sync);
    fields!(Episode {
        observations: Vec<f32>,
        actions: Vec<f32>,
        rewards: Vec<f32>,
        outcome: Outcome,
        info: Vec<(String, f64)>,
        ..
    });
    let _: fn(&Episode) -> f64 = Episode::total_reward;
    let _: fn(&Episode) -> Vec<&[f32]> = Episode::beliefs;

    fn mean_info<'a>(episodes: impl IntoIterator<Item = &'a Episode>) -> BTreeMap<String, f64> {
        Episode::mean_info(episodes)
    }
}

fn samples() {
    implements!(Samples: Debug + Clone + Default + Send + Sync);
    let _: fn(&Samples) -> f64 = Samples::mean_return;
    let _: fn(&Samples) -> &[f32] = Samples::advantages;
    let _: fn(Samples, Vec<f32>) -> Samples = Samples::with_advantages;
}

fn learner_settings() {
    implements!(LearnerSettings: Debug + Clone + PartialEq + Send + Sync);
    const _: usize = LearnerSettings::MAX_EPISODES;
    let _: fn(&mut Settings, Table) -> Result<LearnerSettings, Error> = LearnerSettings::read;
    let _: fn(&mut Settings, Table, &Registry) -> Result<LearnerSettings, Error> = LearnerSettings::read_with;
    let _: fn(&LearnerSettings) -> usize = LearnerSettings::tasks;
    let _: fn(&LearnerSettings) -> usize = LearnerSettings::episodes;
    let _: fn(&LearnerSettings) -> usize = LearnerSettings::inner_steps;
    let _: fn(&LearnerSettings, &Spaces, Stream, Workers) -> Box<dyn Agent> = LearnerSettings::agent;
    let _: fn(&LearnerSettings, &Spaces, [usize; 3], usize) -> f64 = LearnerSettings::memory;
    let _: fn(&LearnerSettings, &Spaces) -> f64 = LearnerSettings::device_memory;

    fn methods() -> impl Iterator<Item = &'static str> {
        LearnerSettings::methods()
    }
}

fn cost() {
    implements!(Cost: Debug + Clone + Copy + PartialEq + Default + Send + Sync);
    fields!(Cost { seconds: f64, parallel_seconds: f64, flops: f64, .. });
}

fn phase() {
    implements!(Phase: Debug + Clone + Copy + PartialEq + Eq + PartialOrd + Ord + Send + Sync);
    let _: [Phase; _] =
        [Phase::Rollout, Phase::Adaptation, Phase::Gradient, Phase::Fisher, Phase::LineSearch, Phase::Model];
    let _: fn(Phase) -> &'static str = Phase::name;
}

fn workers() {
    implements!(Workers: Clone + Send + Sync);
    let _: fn(NonZeroUsize) -> Workers = Workers::new;
    let _: fn(Workers, Option<Device>) -> Workers = Workers::on;
    let _: fn(&Workers) -> BTreeMap<Phase, Cost> = Workers::take_costs;

    fn map<T: Send>(workers: &Workers, jobs: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
        workers.map::<T>(jobs, work)
    }
}

fn functions_and_aliases() {
    let _: fn(Diagnostics) -> Vec<(&'static str, f64)> = std::convert::identity::<Diagnostics>;
    let _: fn(Tensors) -> BTreeMap<String, Tensor> = std::convert::identity::<Tensors>;
    let _: fn() -> &'static str = instruction_set;
}
