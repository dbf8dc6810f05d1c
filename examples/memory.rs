//! The whole command line, with an agent that has memory. It remembers where the reward was highest,
//! from one episode of a trial to the next, and its network sees that place after each observation.
//!
//! cargo run --release --example memory -- train navigation --set agent.kind=landmark

use std::process::ExitCode;
use std::sync::Arc;

use quickpaw::agents::{
    Acting, Actor, Agent, Behaviour, Collector, Diagnostics, Episode, Learner, Method, Slot, Tensors,
    Transitions,
};
use quickpaw::{Error, Registry};

/// The learner's network, with a memory around it.
struct Remembering {
    network: Arc<dyn Behaviour>,
    observation_size: usize,
}

impl Behaviour for Remembering {
    fn start(&self, slots: &[Slot]) -> Box<dyn Acting + '_> {
        // A memory is the highest reward so far, and then the observation that came with it.
        let blank = [vec![f64::MIN], vec![0.0; self.observation_size]].concat();
        let memory = |slot: &Slot| if slot.memory.is_empty() { blank.clone() } else { slot.memory.to_vec() };
        Box::new(Episodes {
            network: self.network.start(slots),
            memories: slots.iter().map(memory).collect(),
        })
    }
}

/// Episodes that run side by side, each with its memory.
struct Episodes<'a> {
    network: Box<dyn Acting + 'a>,
    memories: Vec<Vec<f64>>,
}

impl Acting for Episodes<'_> {
    fn act(&mut self, observations: &[f32], actions: &mut [f32]) {
        let mut inputs = Vec::new();
        for (observation, memory) in
            observations.chunks(observations.len() / self.memories.len()).zip(&self.memories)
        {
            inputs.extend(observation);
            inputs.extend(memory[1..].iter().map(|&value| value as f32));
        }
        self.network.act(&inputs, actions);
    }

    fn observe(&mut self, transitions: &Transitions) {
        for (memory, transition) in self.memories.iter_mut().zip(transitions.iter()) {
            if let Some(step) = transition.filter(|step| f64::from(step.reward) > memory[0]) {
                *memory =
                    [step.reward].iter().chain(step.next_observation).map(|&value| value.into()).collect();
            }
        }
    }

    fn finish(&mut self, slot: usize, episode: &mut Episode) {
        self.network.finish(slot, episode);
        episode.memory.clone_from(&self.memories[slot]);
    }
}

struct Landmark {
    learner: Learner,
    /// Episodes in a trial.
    episodes: usize,
    weights: Vec<f64>,
}

impl Landmark {
    fn new(learner: Learner, episodes: usize) -> Self {
        let size = learner.spaces().observation_size;
        let learner = learner.with_memory(size);
        Self { weights: learner.initial_weights(), learner, episodes }
    }

    /// The actor that starts a trial.
    fn actor(&self, collector: &Collector) -> Actor {
        let network = self.learner.behaviour(&self.weights);
        let observation_size = collector.spaces().observation_size;
        Actor::new(Arc::new(Remembering { network, observation_size }), collector.tasks())
    }
}

impl Agent for Landmark {
    fn train(&mut self, collector: &mut Collector) -> Result<Diagnostics, Error> {
        let mut actor = self.actor(collector);
        let mut samples = Vec::new();
        for _ in 0..self.episodes {
            let batches = collector.run(&actor)?;
            actor = actor.after(&batches);
            samples.extend(collector.samples(&actor, batches, 0.99, 1.0));
        }
        Ok(self.learner.improve(collector, &mut self.weights, &samples))
    }

    fn adapt(&self, collector: &mut Collector, steps: usize, _episodes: usize) -> Result<Vec<Actor>, Error> {
        let mut actors = vec![self.actor(collector)];
        for done in 0..steps {
            actors.push(actors[done].after(&collector.run(&actors[done])?));
        }
        Ok(actors)
    }

    fn state(&self) -> Tensors {
        self.learner.state(&self.weights)
    }

    fn restore(&mut self, state: &Tensors) -> Result<(), Error> {
        self.weights = self.learner.restore(state)?;
        Ok(())
    }
}

fn main() -> ExitCode {
    let landmark = Method::new("landmark", |table| {
        let episodes = table.count("episodes", 2, 1..=100)?;
        Ok(move |learner: Learner| Landmark::new(learner, episodes))
    });
    quickpaw::command_line(&landmark.add_to(Registry::builtin()))
}
