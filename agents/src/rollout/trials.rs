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
    /// Each trial's task, its place among those of the task, and its episodes.
    pub fn each(&self) -> impl Iterator<Item = (usize, usize, Vec<&Episode>)> {
        self.rounds[0].iter().enumerate().flat_map(move |(task, batch)| {
            (0..batch.len()).map(move |place| {
                (task, place, self.rounds.iter().map(|round| &round[task][place]).collect())
            })
        })
    }

    /// Each task's trials, each as one long episode.
    pub fn joined(&self) -> Vec<Vec<Episode>> {
        let mut batches = vec![Vec::new(); self.rounds[0].len()];
        self.each().for_each(|(task, _, trial)| batches[task].push(Episode::joined(&trial)));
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

    /// `prior`, and the same actor after each of `steps` batches.
    pub(crate) fn remember(
        &mut self,
        prior: Actor,
        steps: usize,
        pooling: Pooling,
    ) -> Result<Vec<Actor>, Error> {
        let mut actors = vec![prior];
        for done in 0..steps {
            let actor = &actors[done];
            let batches = self.run(actor)?;
            let sum = |(task, episodes): (usize, &Vec<_>)| vec![summed(actor.memory(task, 0), episodes)];
            actors.push(match pooling {
                Pooling::Sum => actor.remembering(batches.iter().enumerate().map(sum).collect()),
                Pooling::Apart => actor.after(&batches),
            });
        }
        Ok(actors)
    }
}

/// The memory at the `start`, and all that `episodes` added to it.
fn summed(start: &[f64], episodes: &[Episode]) -> Vec<f64> {
    let mut sum = episodes[0].memory.clone();
    for episode in &episodes[1..] {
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
