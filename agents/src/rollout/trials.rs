//! Trials: episodes of one task in turn, each starting from what the agent remembers of the last.

use quickpaw_envs::Error;

use super::{Actor, Collector, Episode};
use crate::vector::add_scaled;

/// How the episodes of a batch, which all started from one memory, leave the next.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pooling {
    /// The memory is a sum over steps, and takes in those of every episode.
    Sum,
    /// Each episode goes on with its own.
    Apart,
}

/// A trial in the place of each episode of a batch.
pub(crate) struct Trials {
    /// By round, task and place.
    pub rounds: Vec<Vec<Vec<Episode>>>,
}

impl Trials {
    /// Each trial's task and its episodes.
    pub fn each(&self) -> impl Iterator<Item = (usize, Vec<&Episode>)> {
        self.rounds[0].iter().enumerate().flat_map(move |(task, batch)| {
            (0..batch.len())
                .map(move |place| (task, self.rounds.iter().map(|round| &round[task][place]).collect()))
        })
    }

    /// Each task's trials, each as one long episode.
    pub fn joined(&self) -> Vec<Vec<Episode>> {
        let mut batches = vec![Vec::new(); self.rounds[0].len()];
        self.each().for_each(|(task, trial)| batches[task].push(Episode::joined(&trial)));
        batches
    }
}

impl Collector {
    /// Runs trials of one episode more than `steps`, which start from `actor`.
    pub(crate) fn run_trials(&mut self, mut actor: Actor, steps: usize) -> Result<Trials, Error> {
        let mut rounds = Vec::new();
        for _ in 0..=steps {
            let batches = self.run(&actor)?;
            actor = actor.after(&batches);
            rounds.push(batches);
        }
        Ok(Trials { rounds })
    }

    /// Runs two batches: one from `prior`, and one from what 1, 2, 4, … of its episodes revealed together. So the
    /// policy meets beliefs of every strength that a test may give it. The memory must be a sum.
    ///
    /// `misled_share` of the second batch start from another task's memory instead, and are returned apart. They show
    /// a model each task in the states that other tasks lead to, and would only confuse the policy.
    pub(crate) fn run_pooled(
        &mut self,
        prior: &Actor,
        misled_share: f64,
    ) -> Result<(Trials, Vec<Vec<Episode>>), Error> {
        let episodes = self.episodes();
        let first = self.run(prior)?;
        let sizes = episodes.ilog2() as usize + 1;
        let portions = |batch: &Vec<Episode>| {
            let portion =
                |start: usize| summed(&[], batch.iter().cycle().skip(start).take(1 << (start % sizes)));
            Vec::from_iter((0..episodes).map(portion))
        };
        let memories: Vec<_> = first.iter().map(portions).collect();
        let share = if self.tasks() > 1 { misled_share } else { 0.0 };
        let count = ((share * episodes as f64).ceil() as usize).min(episodes - 1);
        let misled = match count {
            0 => vec![vec![]; self.tasks()],
            _ => self.run_some(&prior.remembering([&memories[1..], &memories[..1]].concat()), count)?,
        };
        let second = self.run_some(&prior.remembering(memories), episodes - count)?;
        Ok((Trials { rounds: vec![first, second] }, misled))
    }

    /// Runs a batch, and returns the same actor with the memory of it.
    pub(crate) fn remember(&mut self, actor: &Actor, pooling: Pooling) -> Result<Actor, Error> {
        let batches = self.run(actor)?;
        let sum = |(task, episodes): (usize, &Vec<_>)| vec![summed(actor.memory(task, 0), episodes)];
        Ok(match pooling {
            Pooling::Sum => actor.remembering(batches.iter().enumerate().map(sum).collect()),
            Pooling::Apart => actor.after(&batches),
        })
    }
}

/// The memory at the `start`, and all that `episodes` added to it.
fn summed<'a>(start: &[f64], episodes: impl IntoIterator<Item = &'a Episode>) -> Vec<f64> {
    let mut episodes = episodes.into_iter();
    let mut sum = episodes.next().map_or(vec![], |first| first.memory.clone());
    for episode in episodes {
        add_scaled(&mut sum, 1.0, &episode.memory);
        add_scaled(&mut sum, -1.0, start);
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn episodes_that_share_a_start_count_it_once() {
        let episodes =
            [[3.0, 1.0], [6.0, 7.5]].map(|memory| Episode { memory: memory.into(), ..Episode::default() });
        assert_eq!(summed(&[1.0, 0.5], &episodes), [8.0, 8.0]);
    }
}
