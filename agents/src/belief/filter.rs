//! Acting with a belief: the policy sees, after each observation, what follows from the trial so far.

use std::sync::Arc;

use quickpaw_envs::{Error, Stream};
use quickpaw_nn::{Device, Params, Var, View};
use rand::Rng;

use super::kalman::Kalman;
use super::pools::Reading;
use super::{Belief, BeliefSpec, Memory, POOLED, Pools, Posterior, Prior, Steps};
use crate::data::RowFormat;
use crate::policy::{Policy, Program};
use crate::rollout::{Acting, Behaviour, Draws, Episode, Slot, Transitions};
use crate::vector::{add_scaled, mean, standard_normals, widen};

/// The draws that stand for a belief: the particles that a user sees, and whose mean an exported policy has.
const CLOUD_SIZE: usize = 256;
/// The most draws of a posterior that are on the tape at a time.
const DRAWN_TOGETHER: usize = 1024;

/// A belief at fixed parameters.
pub(super) struct Filter {
    pub belief: Arc<dyn Belief>,
    pub spec: BeliefSpec,
    pub params: Params,
    pub format: Arc<RowFormat>,
}

/// The memory of one episode.
struct State {
    /// The sums, or the GRU's state.
    numbers: Vec<f64>,
    kalman: Option<Kalman>,
}

impl State {
    /// What follows from an [`Episode::memory`]. A GRU's has the mean of the latents after its state.
    fn new(memory: &Memory, stored: &[f64]) -> Self {
        let (size, kalman) = match *memory {
            Memory::Sums(size) => (size, None),
            Memory::Gru(ref gru) => (gru.width, None),
            Memory::Pools(_) => (Pools::size(stored), None),
            Memory::Kalman(size) => (size * (1 + size), Some(Kalman::new(size, stored))),
        };
        let mut numbers = stored.to_vec();
        numbers.resize(size, 0.0);
        Self { numbers, kalman }
    }

    /// Appends what [`Belief::infer`] reads.
    fn write(&self, spec: &BeliefSpec, rows: &mut Vec<f32>) {
        match (&self.kalman, &spec.memory) {
            (Some(kalman), _) => rows.extend(kalman.moments().map(|&value| value as f32)),
            (_, Memory::Pools(pools)) => pools.write(&self.numbers, spec.priors.len(), rows),
            _ => rows.extend(self.numbers.iter().map(|&value| value as f32)),
        }
    }
}

/// A [`Posterior`] off the tape. A row of `moments` has the means and then the variances.
#[derive(Default)]
struct Inferred {
    latents: Vec<f32>,
    moments: Option<Vec<f32>>,
}

impl Filter {
    fn infer<'a>(&self, states: impl IntoIterator<Item = &'a State>, noise: &[f32]) -> Inferred {
        let count = noise.len() / self.spec.latents;
        let mut memory = Vec::new();
        states.into_iter().for_each(|state| state.write(&self.spec, &mut memory));
        Device::cpu().run(|graph| {
            let memory = graph.input(&memory, memory.len() / count);
            let noise = graph.input(noise, self.spec.latents);
            let Posterior { latents, moments } =
                self.belief.infer(graph.bind_frozen(&self.params), memory, noise);
            assert_eq!(
                latents.shape(),
                noise.shape(),
                "`infer` must give a row of the spec's `latents` for each memory"
            );
            let moments = moments.map(|normal| Var::concat(&[normal.mean, normal.variance]).to_vec());
            Inferred { latents: latents.to_vec(), moments }
        })
    }

    /// Rows of latents, from noise that is always the same and whose mean is 0.
    fn cloud(&self, state: &State) -> Vec<f32> {
        let mut noise = standard_normals(CLOUD_SIZE / 2 * self.spec.latents, &mut Stream::new(0).rng());
        noise.extend(noise.clone().into_iter().map(|draw| -draw));
        self.infer([state; CLOUD_SIZE], &noise).latents
    }

    /// So many draws of each value that the belief is a posterior over, from noise that is always the same.
    fn posterior(&self, state: &State, count: usize) -> Vec<Draws> {
        let empty = |prior: &Prior| Draws {
            name: prior.name.clone(),
            is_choice: prior.choices().is_some(),
            values: vec![],
        };
        let mut all = Vec::from_iter(self.spec.priors.iter().map(empty));
        let mut memory = Vec::new();
        state.write(&self.spec, &mut memory);
        let mut rng = Stream::new(0).rng();
        // Each value's noise is spread evenly, in an order of its own.
        let spread = |_| {
            Vec::from_iter(
                rand::seq::index::sample(&mut rng, count, count)
                    .iter()
                    .map(|at| (at as f32 + 0.5) / count as f32),
            )
        };
        let noise = Vec::from_iter(all.iter().map(spread));
        for first in (0..count).step_by(DRAWN_TOGETHER).filter(|_| !noise.is_empty()) {
            let noise =
                Vec::from_iter(noise.iter().map(|own| &own[first..count.min(first + DRAWN_TOGETHER)]));
            let drawn = Device::cpu().run(|graph| {
                self.belief.draw(graph.bind_frozen(&self.params), graph.input(&memory, memory.len()), &noise)
            });
            all.iter_mut().zip(drawn).for_each(|(own, more)| own.values.extend(more));
        }
        all
    }

    /// The mean deviation of the beliefs that some episodes ended with, if there are any.
    pub fn spread<'a>(&self, episodes: impl Iterator<Item = &'a Episode>) -> Option<f64> {
        let states: Vec<_> = episodes.map(|episode| State::new(&self.spec.memory, &episode.memory)).collect();
        let moments = self.infer(&states, &vec![0.0; states.len() * self.spec.latents]).moments?;
        let variances = moments.chunks(moments.len() / states.len() / 2).skip(1).step_by(2);
        Some(mean(variances.map(|row| mean(row.iter().map(|&variance| f64::from(variance).sqrt())))))
    }
}

pub(super) struct Believing {
    pub policy: Arc<dyn Behaviour>,
    pub filter: Filter,
}

impl Behaviour for Believing {
    fn start(&self, slots: &[Slot]) -> Box<dyn Acting + '_> {
        let filter = &self.filter;
        let track = |slot: &Slot| Track {
            padding: slot.stream.named("padding").rng(),
            last_reward: None,
            reading: Reading::default(),
            is_read: false,
            read: vec![],
            beliefs: vec![],
            latent_sums: vec![0.0; filter.spec.latents],
        };
        let noise =
            |slot: &Slot| standard_normals(filter.spec.latents, &mut slot.stream.named("particle").rng());
        let noise: Vec<_> = slots.iter().flat_map(noise).collect();
        let states: Vec<_> = slots.iter().map(|slot| State::new(&filter.spec.memory, slot.memory)).collect();
        Box::new(Episodes {
            filter,
            policy: self.policy.start(slots),
            inferred: filter.infer(&states, &noise),
            tracks: slots.iter().map(track).collect(),
            states,
            noise,
            weight: 1.0,
            rows: vec![],
        })
    }

    fn weights(&self, task: usize) -> &[f64] {
        self.policy.weights(task)
    }

    fn program(&self, maps: &[(f32, f32)]) -> Option<Result<Program, Error>> {
        Some(self.trace(maps))
    }

    fn export(&self, task: usize, memory: &[f64]) -> Option<Policy> {
        let BeliefSpec { memory: kind, latents, .. } = &self.filter.spec;
        if let (Memory::Gru(gru), [_, ..]) = (kind, memory) {
            // The last state has the phase of a gait too, which a mean has not.
            return self.policy.export(task, &memory[gru.width..]);
        }
        let cloud = widen(&self.filter.cloud(&State::new(kind, memory)));
        let centre = |latent: usize| mean(cloud[latent..].iter().step_by(*latents).copied());
        self.policy.export(task, &Vec::from_iter((0..*latents).map(centre)))
    }
}

/// What one episode keeps beside its memory.
struct Track<R> {
    padding: R,
    last_reward: Option<f32>,
    reading: Reading,
    /// Whether the latest step goes into the memory, and the rows that a posterior has read.
    is_read: bool,
    read: Vec<f32>,
    /// The moments before each action, and the sum of the latents there.
    beliefs: Vec<f32>,
    latent_sums: Vec<f32>,
}

struct Episodes<'a, R> {
    filter: &'a Filter,
    policy: Box<dyn Acting + 'a>,
    states: Vec<State>,
    tracks: Vec<Track<R>>,
    /// A row of `ε` for each slot.
    noise: Vec<f32>,
    /// What the policy sees now.
    inferred: Inferred,
    /// What the next step counts in a sum.
    weight: f64,
    /// Room for the inputs of the policy, or of the belief.
    rows: Vec<f32>,
}

impl<R: Rng> Episodes<'_, R> {
    /// For each slot, the evidence of its step, or a GRU's state after it. There is none if no step is read.
    fn read(&mut self, transitions: &Transitions) -> Option<Vec<f32>> {
        let Filter { belief, spec, params, format } = self.filter;
        let Self { rows, states, .. } = self;
        let mut padding = Vec::new();
        rows.clear();
        for ((transition, track), state) in transitions.iter().zip(&mut self.tracks).zip(&*states) {
            let start = rows.len();
            track.is_read = transition.is_some();
            if let Some(mut step) = transition {
                step.reward = format.seen(step.reward);
                let last_reward = track.last_reward.replace(step.reward).unwrap_or(step.reward);
                format.write(step, last_reward, rows);
                if let Memory::Pools(pools) = spec.memory {
                    track.is_read = pools.reads(&state.numbers, &mut track.reading, step, last_reward);
                    track.read.extend_from_slice(if track.is_read { &rows[start..] } else { &[] });
                }
            }
            rows.resize(start + format.size(), 0.0);
            padding.extend(standard_normals(spec.padding(), &mut track.padding));
        }
        self.tracks.iter().any(|track| track.is_read).then_some(())?;
        Some(Device::cpu().run(|graph| {
            let params = graph.bind_frozen(params);
            let mut steps = Steps::new(graph, format, rows);
            steps.padding = (spec.padding() > 0).then(|| graph.input(&padding, spec.padding()));
            let evidence = belief.evidence(params, steps);
            let size = match spec.memory {
                Memory::Sums(size) => size,
                Memory::Kalman(size) => 1 + size,
                Memory::Pools(_) => 2 * POOLED,
                Memory::Gru(ref gru) => {
                    rows.clear();
                    states.iter().for_each(|state| state.write(spec, rows));
                    return gru
                        .apply(params, graph.input(rows, gru.width), evidence)
                        .to_vec()
                        .split_off(rows.len());
                }
            };
            assert_eq!(evidence.shape(), [states.len(), size], "`evidence` must fit the spec's `memory`");
            evidence.to_vec()
        }))
    }
}

impl<R: Rng + Send> Acting for Episodes<'_, R> {
    fn act(&mut self, observations: &[f32], actions: &mut [f32]) {
        let latents = self.inferred.latents.chunks_exact(self.filter.spec.latents);
        self.rows.clear();
        for (observation, latents) in
            observations.chunks_exact(self.filter.format.spaces.observation_size).zip(latents)
        {
            self.rows.extend_from_slice(observation);
            self.rows.extend_from_slice(latents);
        }
        self.policy.act(&self.rows, actions);
    }

    fn observe(&mut self, transitions: &Transitions) {
        let spec = &self.filter.spec;
        let count = self.states.len();
        let found = self.read(transitions);
        let row = |all, slot: usize| View::dense(all, <[f32]>::len(all) / count).row(slot);
        for (slot, _) in transitions.iter().enumerate().filter(|(_, transition)| transition.is_some()) {
            let Track { beliefs, latent_sums, is_read, .. } = &mut self.tracks[slot];
            beliefs.extend(self.inferred.moments.as_ref().map_or(&[][..], |moments| row(moments, slot)));
            let State { numbers, kalman } = &mut self.states[slot];
            let Some(found) = found.as_ref().filter(|_| *is_read) else { continue };
            let found = widen(row(found, slot));
            if let Some(kalman) = kalman {
                kalman.observe(&found);
                Kalman::add(&found, numbers);
            } else if let Memory::Gru(_) = spec.memory {
                *numbers = found;
                latent_sums
                    .iter_mut()
                    .zip(row(&self.inferred.latents, slot))
                    .for_each(|(sum, latent)| *sum += latent);
            } else if let Memory::Pools(pools) = spec.memory {
                pools.add(numbers, &found);
            } else {
                add_scaled(numbers, self.weight, &found);
            }
        }
        self.weight *= spec.step_decay();
        if spec.within_episode && found.is_some() {
            self.inferred = self.filter.infer(&self.states, &self.noise);
        }
    }

    fn finish(&mut self, slot: usize, episode: &mut Episode) {
        self.policy.finish(slot, episode);
        let Track { beliefs, latent_sums, read, .. } = &mut self.tracks[slot];
        episode.memory.clone_from(&self.states[slot].numbers);
        if let Memory::Pools(_) = self.filter.spec.memory {
            Pools::end_episode(&mut episode.memory);
            episode.read = std::mem::take(read);
        }
        if let Memory::Gru(_) = self.filter.spec.memory {
            episode
                .memory
                .extend(latent_sums.iter().map(|sum| f64::from(sum / episode.rewards.len() as f32)));
        }
        episode.beliefs = self.inferred.moments.as_ref().map(|_| std::mem::take(beliefs));
    }

    fn belief(&self, slot: usize) -> Option<Vec<f32>> {
        self.filter.infer([&self.states[slot]], &vec![0.0; self.filter.spec.latents]).moments
    }

    fn particles(&self, slot: usize) -> Option<Vec<Vec<f32>>> {
        let BeliefSpec { gates, latents, .. } = self.filter.spec;
        if let all @ [_, ..] = &self.posterior(slot, CLOUD_SIZE)[..] {
            return Some(
                (0..CLOUD_SIZE).map(|at| all.iter().map(|own| own.values[at] as f32).collect()).collect(),
            );
        }
        gates.then(|| self.filter.cloud(&self.states[slot]).chunks(latents).map(Vec::from).collect())
    }

    fn posterior(&self, slot: usize, count: usize) -> Vec<Draws> {
        self.filter.posterior(&self.states[slot], count)
    }
}
