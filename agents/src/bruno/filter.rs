//! The belief about the task while an episode runs.
//!
//! The recurrences of the exchangeable process depend on the latents only through their count `n`
//! and their sum, so that is what is kept: it also lets episodes that ran side by side be pooled.

use std::sync::Arc;

use quickpaw_bayes::Process;
use quickpaw_envs::{Spaces, Stream};
use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use crate::fused::{Couplings, Encoder};
use crate::standardiser::Standardiser;
use crate::vector::add_scaled;

/// Deviations beyond which the model's inputs and the belief are cut off.
const LIMIT: f32 = 10.0;

/// Of the belief's means, so that they weigh as much as the larger of a robot's observations.
const GAIN: f64 = 4.0;

/// What some steps have revealed of a task.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Evidence {
    count: f64,
    /// Of `z − μ`. Empty before the first step.
    sums: Vec<f64>,
}

impl Evidence {
    pub fn add(&mut self, other: &Self) {
        self.count += other.count;
        self.sums.resize(self.sums.len().max(other.sums.len()), 0.0);
        add_scaled(&mut self.sums, 1.0, &other.sums);
    }
}

/// A step as the model reads it: the reward, then `h`, which is the observation, the action as the
/// environment got it, and the change of the observation.
pub(super) fn write_transition(
    spaces: &Spaces,
    reward: f32,
    [before, action, after]: [&[f32]; 3],
    row: &mut Vec<f32>,
) {
    row.push(reward);
    row.extend(before);
    match spaces.choices {
        Some(choices) => row.extend((0..choices).map(|choice| f32::from(choice == action[0] as usize))),
        None => row.extend(action),
    }
    row.extend(after.iter().zip(before).map(|(after, before)| after - before));
}

/// The model at fixed parameters.
pub(crate) struct Filter {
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
    pub fn belief(&self, parts: [&Evidence; 2], belief: &mut [f32]) {
        let count = parts[0].count + parts[1].count;
        let (means, fractions) = belief.split_at_mut(self.process.means.len());
        for (at, (nu, rho)) in self.process.variances.iter().zip(&self.process.covariances).enumerate() {
            let sum = parts.iter().filter_map(|part| part.sums.get(at)).sum::<f64>();
            let spread = nu - rho + count * rho;
            means[at] = ((GAIN * rho * sum / (spread * nu.sqrt())) as f32).clamp(-LIMIT, LIMIT);
            fractions[at] = ((nu - rho) / spread) as f32;
        }
    }
}

/// What an actor's episodes start from.
#[derive(Clone)]
pub(crate) struct Beliefs {
    pub filter: Arc<Filter>,
    /// For each task, those that its episodes take in turn.
    pub starts: Vec<Vec<Evidence>>,
}

/// The beliefs of episodes that run side by side.
pub(crate) struct Tracker<'a, R> {
    filter: &'a Filter,
    encoder: Encoder<'a>,
    /// For each slot: what it started from, what it has met itself, and its noise.
    slots: Vec<(&'a Evidence, Evidence, R)>,
    /// A transition, and every slot's `x` and `h`.
    buffers: [Vec<f32>; 3],
    /// Of the next step.
    weight: f64,
}

impl Beliefs {
    /// For slots, each with the indices of its task and its episode, and its stream.
    pub fn track(
        &self,
        slots: impl ExactSizeIterator<Item = (usize, usize, Stream)>,
    ) -> Tracker<'_, impl Rng> {
        let nothing = Evidence { count: 0.0, sums: vec![0.0; self.filter.process.means.len()] };
        Tracker {
            filter: &self.filter,
            encoder: self.filter.couplings.encoder(slots.len()),
            slots: slots
                .map(|(task, episode, stream)| {
                    (
                        &self.starts[task][episode % self.starts[task].len()],
                        nothing.clone(),
                        stream.named("padding").rng(),
                    )
                })
                .collect(),
            buffers: Default::default(),
            weight: 1.0,
        }
    }
}

impl<R: Rng> Tracker<'_, R> {
    pub fn belief(&self, slot: usize, belief: &mut [f32]) {
        self.filter.belief([self.slots[slot].0, &self.slots[slot].1], belief);
    }

    /// Takes in a step: for each slot its reward if it ran, and rows of observations and actions.
    pub fn observe(
        &mut self,
        spaces: &Spaces,
        rewards: &[Option<f32>],
        [before, actions, after]: [&[f32]; 3],
    ) {
        let [transition, values, labels] = &mut self.buffers;
        let seen = spaces.observation_size;
        let taken = spaces.action_size();
        values.clear();
        labels.clear();
        for (slot, (_, _, rng)) in self.slots.iter_mut().enumerate() {
            let rows = [
                &before[slot * seen..][..seen],
                &actions[slot * taken..][..taken],
                &after[slot * seen..][..seen],
            ];
            transition.clear();
            write_transition(spaces, rewards[slot].unwrap_or(0.0), rows, transition);
            self.filter.split(transition, rng, [values, labels]);
        }
        self.encoder.encode(values, labels);
        let means = &self.filter.process.means;
        for (((_, own, _), latent), _) in self
            .slots
            .iter_mut()
            .zip(values.chunks_exact(means.len()))
            .zip(rewards)
            .filter(|(_, reward)| reward.is_some())
        {
            own.count += self.weight;
            own.sums
                .iter_mut()
                .zip(latent)
                .zip(means)
                .for_each(|((sum, &z), mean)| *sum += self.weight * (f64::from(z) - mean));
        }
        self.weight *= self.filter.step_decay;
    }

    /// What each slot has met itself.
    pub fn finish(self) -> impl Iterator<Item = Evidence> {
        self.slots.into_iter().map(|slot| slot.1)
    }
}

#[cfg(test)]
mod tests {
    use quickpaw_bayes::{Bruno, Device, RealNvp};

    use super::*;
    use crate::kernels::normals;
    use crate::tests::assert_close;
    use crate::vector::widen;

    #[test]
    fn the_belief_in_a_rollout_is_the_models() {
        let spaces = Spaces::new(2, vec![(-1.0, 1.0)], 9);
        let stream = Stream::new(0);
        let mut model = Bruno::new(RealNvp::new(5, 5, 4, 20), &Device::exact(), &mut stream.rng());
        let shake = widen(&normals(1, model.parameters.len(), 0.1));
        add_scaled(&mut model.parameters, 1.0, &shake);
        let beliefs = Beliefs {
            filter: Arc::new(Filter::new(&model, &Standardiser::new(6), 1.0)),
            starts: vec![vec![Evidence::default()]],
        };
        let mut tracker = beliefs.track([(0, 0, stream.at(1)), (0, 1, stream)].into_iter());
        let process = model.process();
        let mut expected = process.prior();
        let mut rng = stream.named("padding").rng();
        for step in 0..7 {
            let numbers = normals(step + 2, 11, 1.0);
            tracker.observe(
                &spaces,
                &[None, Some(numbers[10])],
                [&numbers[..4], &numbers[4..6], &numbers[6..10]],
            );
            let [mut transition, mut x, mut h] = Default::default();
            write_transition(
                &spaces,
                numbers[10],
                [&numbers[2..4], &numbers[5..6], &numbers[8..10]],
                &mut transition,
            );
            beliefs.filter.split(&transition, &mut rng, [&mut x, &mut h]);
            model.observe(&mut expected, &widen(&x), &widen(&h));
        }
        let nu = &process.variances;
        let rho = &process.covariances;
        let mut found = [0.0; 10];
        let means = (0..5).map(|at| GAIN * (expected.means[at] - process.means[at]) / nu[at].sqrt());
        let fractions = (0..5).map(|at| (expected.variances[at] - nu[at] + rho[at]) / rho[at]);
        tracker.belief(1, &mut found);
        assert_close(&widen(&found), &means.chain(fractions).collect::<Vec<_>>(), 1e-5);
        tracker.belief(0, &mut found);
        assert_eq!(found, [[0.0; 5], [1.0; 5]].as_flattened());
    }

    #[test]
    fn later_steps_count_less_by_the_decay() {
        let spaces = Spaces::new(1, vec![(-1.0, 1.0)], 9);
        let stream = Stream::new(0);
        let model = Bruno::new(RealNvp::new(2, 3, 2, 4), &Device::exact(), &mut stream.rng());
        let evidence = |decay: f64, steps: usize| {
            let filter = Arc::new(Filter::new(&model, &Standardiser::new(4), decay));
            let beliefs = Beliefs { filter, starts: vec![vec![Evidence::default()]] };
            let mut tracker = beliefs.track([(0, 0, stream)].into_iter());
            (0..steps).for_each(|step| tracker.observe(&spaces, &[Some(step as f32 + 1.0)], [&[0.5]; 3]));
            tracker.finish().next().unwrap()
        };
        let [first, plain, decayed] = [evidence(1.0, 1), evidence(1.0, 2), evidence(0.5, 2)];
        assert_eq!([plain.count, decayed.count], [2.0, 1.5]);
        assert_close(&decayed.sums[..1], &[(first.sums[0] + plain.sums[0]) / 2.0], 1e-12);
    }
}
