//! The belief about the task while an episode runs.
//!
//! The recurrences of the exchangeable process depend on the latents only through their count `n`
//! and their sum, so that is what is kept: it also lets episodes that ran side by side be pooled.

use std::sync::Arc;

use quickpaw_bayes::Process;
use quickpaw_envs::Spaces;
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::coupling::{Couplings, Encoder};
use crate::data::write_transition;
use crate::policy::Policy;
use crate::rollout::{Acting, Behaviour, Episode, Slot, Standardiser, Transitions};
use crate::vector::{add_scaled, widen};

/// Deviations beyond which the model's inputs and the belief are cut off.
const LIMIT: f32 = 10.0;

/// The scale of the belief's means, so that they weigh as much as the larger of a robot's observations.
const GAIN: f64 = 4.0;

/// Adds what `episodes` revealed to `evidence`. Evidence is the count of steps and then the sums of
/// `z − μ`, or nothing before the first step. An episode's memory is its own steps' evidence.
pub(super) fn pool_evidence<'a>(
    evidence: &[f64],
    episodes: impl IntoIterator<Item = &'a Episode>,
) -> Vec<f64> {
    let mut pooled = evidence.to_vec();
    for episode in episodes {
        pooled.resize(episode.memory.len(), 0.0);
        add_scaled(&mut pooled, 1.0, &episode.memory);
    }
    pooled
}

/// The model at fixed parameters.
pub(super) struct Filter {
    couplings: Couplings,
    process: Process,
    maps: Vec<(f32, f32)>,
    /// A step counts this times as much as the one before it in its episode.
    step_decay: f64,
}

impl Filter {
    pub(super) fn new(model: &quickpaw_bayes::Bruno, standardiser: &Standardiser, step_decay: f64) -> Self {
        Self {
            couplings: Couplings::new(model.flow(), &model.parameters),
            process: model.process(),
            maps: standardiser.maps().collect(),
            step_decay,
        }
    }

    /// Appends the `x` and the `h` of a transition. `x` is the reward, padded with noise: the flow
    /// cannot flip one number, so that a high reward may mean one task here and another there.
    pub(super) fn split(&self, transition: &[f32], rng: &mut impl Rng, [values, labels]: [&mut Vec<f32>; 2]) {
        let mut standardised = transition
            .iter()
            .zip(&self.maps)
            .map(|(value, (mean, factor))| ((value - mean) * factor).clamp(-LIMIT, LIMIT));
        values.extend(standardised.next());
        values.extend((1..self.process.means.len()).map(|_| rng.sample::<f32, _>(StandardNormal)));
        labels.extend(standardised);
    }

    /// Numbers in a belief.
    pub fn size(&self) -> usize {
        2 * self.process.means.len()
    }

    /// What the policy sees: for each latent, how far its posterior mean has moved, in units of `√ν / 4`,
    /// and then for each the fraction of its prior variance `ρ` that is left.
    pub fn belief(&self, evidence: [&[f64]; 2], belief: &mut [f32]) {
        let total = |at: usize| evidence.iter().filter_map(|part| part.get(at)).sum::<f64>();
        let count = total(0);
        let (means, fractions) = belief.split_at_mut(self.process.means.len());
        for (at, (nu, rho)) in self.process.variances.iter().zip(&self.process.covariances).enumerate() {
            let sum = total(1 + at);
            let spread = nu - rho + count * rho;
            means[at] = ((GAIN * rho * sum / (spread * nu.sqrt())) as f32).clamp(-LIMIT, LIMIT);
            fractions[at] = ((nu - rho) / spread) as f32;
        }
    }
}

/// A policy that sees the belief after each observation.
pub(super) struct BeliefPolicy {
    pub policy: Arc<dyn Behaviour>,
    pub filter: Filter,
    pub spaces: Spaces,
}

impl Behaviour for BeliefPolicy {
    fn start(&self, slots: &[Slot]) -> Box<dyn Acting + '_> {
        let track = |slot: &Slot| Track {
            start: slot.memory.to_vec(),
            own: vec![0.0; 1 + self.filter.process.means.len()],
            padding: slot.stream.named("padding").rng(),
        };
        Box::new(Tracker {
            behaviour: self,
            policy: self.policy.start(slots),
            encoder: self.filter.couplings.encoder(slots.len()),
            tracks: slots.iter().map(track).collect(),
            inputs: vec![0.0; slots.len() * (self.spaces.observation_size + self.filter.size())],
            transition: vec![],
            values: vec![],
            labels: vec![],
            weight: 1.0,
        })
    }

    fn weights(&self, task: usize) -> &[f64] {
        self.policy.weights(task)
    }

    fn export(&self, task: usize, memory: &[f64]) -> Option<Policy> {
        let mut belief = vec![0.0; self.filter.size()];
        self.filter.belief([memory, &[]], &mut belief);
        self.policy.export(task, &widen(&belief))
    }
}

/// The evidence of one episode.
struct Track<R> {
    /// What it started from.
    start: Vec<f64>,
    /// What it has met itself.
    own: Vec<f64>,
    /// The noise that pads its rewards.
    padding: R,
}

/// The beliefs of episodes that run side by side.
struct Tracker<'a, R> {
    behaviour: &'a BeliefPolicy,
    policy: Box<dyn Acting + 'a>,
    encoder: Encoder<'a>,
    tracks: Vec<Track<R>>,
    /// Room for every slot's observation and belief, for one transition, and for every slot's `x` and `h`.
    inputs: Vec<f32>,
    transition: Vec<f32>,
    values: Vec<f32>,
    labels: Vec<f32>,
    /// What the next step counts.
    weight: f64,
}

impl<R: Rng> Acting for Tracker<'_, R> {
    fn act(&mut self, observations: &[f32], actions: &mut [f32]) {
        let BeliefPolicy { filter, spaces, .. } = self.behaviour;
        let size = spaces.observation_size;
        let rows = self.inputs.chunks_exact_mut(size + filter.size()).zip(observations.chunks_exact(size));
        for ((input, observation), track) in rows.zip(&self.tracks) {
            input[..size].copy_from_slice(observation);
            filter.belief([&track.start, &track.own], &mut input[size..]);
        }
        self.policy.act(&self.inputs, actions);
    }

    fn observe(&mut self, transitions: &Transitions) {
        let BeliefPolicy { filter, spaces, .. } = self.behaviour;
        self.values.clear();
        self.labels.clear();
        for (track, transition) in self.tracks.iter_mut().zip(transitions.iter()) {
            self.transition.clear();
            write_transition(spaces, transition, &mut self.transition);
            filter.split(&self.transition, &mut track.padding, [&mut self.values, &mut self.labels]);
        }
        self.encoder.encode(&mut self.values, &self.labels);
        let means = &filter.process.means;
        let rows = self.tracks.iter_mut().zip(self.values.chunks_exact(means.len()));
        for ((track, latents), _) in
            rows.zip(transitions.iter()).filter(|(_, transition)| transition.is_some())
        {
            track.own[0] += self.weight;
            for ((sum, &z), mean) in track.own[1..].iter_mut().zip(latents).zip(means) {
                *sum += self.weight * (f64::from(z) - mean);
            }
        }
        self.weight *= filter.step_decay;
    }

    fn finish(&mut self, slot: usize, episode: &mut Episode) {
        self.policy.finish(slot, episode);
        let size = self.behaviour.spaces.observation_size;
        let rows = episode.inputs().chunks_exact(episode.input_size());
        episode.beliefs = Some(rows.flat_map(|input| &input[size..]).copied().collect());
        episode.memory = std::mem::take(&mut self.tracks[slot].own);
    }

    fn belief(&self, slot: usize) -> Option<Vec<f32>> {
        let Track { start, own, .. } = &self.tracks[slot];
        let mut belief = vec![0.0; self.behaviour.filter.size()];
        self.behaviour.filter.belief([start, own], &mut belief);
        Some(belief)
    }
}

#[cfg(test)]
mod tests {
    use quickpaw_bayes::{Bruno, Device, RealNvp};
    use quickpaw_envs::{Outcome, Step, Stream};
    use quickpaw_nn::Activation;

    use super::*;
    use crate::acting::SharedPolicy;
    use crate::kernels::normals;
    use crate::policy::Network;
    use crate::tests::assert_close;

    fn spaces() -> Spaces {
        Spaces::new(2, vec![(-1.0, 1.0)], 9)
    }

    fn behaviour(model: &Bruno, step_decay: f64) -> BeliefPolicy {
        let filter = Filter::new(model, &Standardiser::new(6), step_decay);
        let network = Network::for_spaces(&spaces(), &[1], Activation::Relu).with_inputs(2 + filter.size());
        let policy = SharedPolicy::new(&network, &spaces(), &vec![0.0; network.parameter_count()]);
        BeliefPolicy { policy: Arc::new(policy), filter, spaces: spaces() }
    }

    /// The evidence of two slots after some seeded steps of the second alone, which `watch` sees.
    fn evidence(behaviour: &BeliefPolicy, steps: u64, mut watch: impl FnMut(&[f32])) -> [Vec<f64>; 2] {
        let slots = [1, 0].map(|seed| Slot::new(0, 0, Stream::new(seed), &[]));
        let mut acting = behaviour.start(&slots);
        for step in 0..steps {
            let numbers = normals(step + 2, 11, 1.0);
            let transitions = Transitions {
                spaces: &behaviour.spaces,
                observations: &numbers[..4],
                actions: &numbers[4..6],
                next_observations: &numbers[6..10],
                steps: &[None, Some(Step::new(numbers[10], Outcome::Continues))],
            };
            acting.act(&numbers[..4], &mut [0.0; 2]);
            acting.observe(&transitions);
            let mut row = Vec::new();
            write_transition(&behaviour.spaces, transitions.iter().flatten().next(), &mut row);
            watch(&row);
        }
        [0, 1].map(|slot| {
            let mut episode = Episode { rewards: vec![0.0], ..Episode::default() };
            acting.finish(slot, &mut episode);
            episode.memory
        })
    }

    #[test]
    fn the_belief_in_a_rollout_is_the_models() {
        let mut model = Bruno::new(RealNvp::new(5, 5, 4, 20), &Device::exact(), &mut Stream::new(0).rng());
        let shake = widen(&normals(1, model.parameters.len(), 0.1));
        add_scaled(&mut model.parameters, 1.0, &shake);
        let behaviour = behaviour(&model, 1.0);
        let process = model.process();
        let mut expected = process.prior();
        let mut rng = Stream::new(0).named("padding").rng();
        let [idle, running] = evidence(&behaviour, 7, |row| {
            let [mut x, mut h] = Default::default();
            behaviour.filter.split(row, &mut rng, [&mut x, &mut h]);
            model.observe(&mut expected, &widen(&x), &widen(&h));
        });
        let Process { variances: nu, covariances: rho, .. } = &process;
        let means = (0..5).map(|at| GAIN * (expected.means[at] - process.means[at]) / nu[at].sqrt());
        let fractions = (0..5).map(|at| (expected.variances[at] - nu[at] + rho[at]) / rho[at]);
        let mut found = [0.0; 10];
        behaviour.filter.belief([&[], &running], &mut found);
        assert_close(&widen(&found), &means.chain(fractions).collect::<Vec<_>>(), 1e-5);
        behaviour.filter.belief([&[], &idle], &mut found);
        assert_eq!(found, [[0.0; 5], [1.0; 5]].as_flattened());
    }

    #[test]
    fn later_steps_count_less_by_the_decay() {
        let model = Bruno::new(RealNvp::new(2, 5, 2, 4), &Device::exact(), &mut Stream::new(0).rng());
        let [first, plain, decayed] = [(1.0, 1), (1.0, 2), (0.5, 2)]
            .map(|(decay, steps)| evidence(&behaviour(&model, decay), steps, |_| ())[1].clone());
        assert_eq!([plain[0], decayed[0]], [2.0, 1.5]);
        assert_close(&decayed[1..2], &[(first[1] + plain[1]) / 2.0], 1e-12);
    }
}
