//! The replay buffer: the latest trials, with a list of them for each task.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use quickpaw_envs::{Error, Outcome, Spaces};
use rand::{Rng, RngExt};

use super::columns::{locate, step_count};
use crate::rollout::Episode;

/// The bytes of an episode with no steps.
const EPISODE: f64 = 650.0;
/// A shorter episode takes the room of so many steps, or of the horizon. That bounds the buffer's memory.
const LEAST_STEPS: usize = 16;
/// Two `f32` hold a task's id, with this many bits in each.
const ID_BITS: u32 = 24;

/// A trial as the environment saw it. Its observations are raw, since their statistics move.
pub(crate) struct StoredTrial {
    task: u64,
    pub episodes: Vec<Episode>,
}

impl StoredTrial {
    /// `task` is a [`crate::Collector::task_id`].
    pub fn new(task: u64, trial: &[&Episode]) -> Self {
        let bare = |episode: &&Episode| Episode {
            observations: episode.observations.clone(),
            actions: episode.actions.clone(),
            rewards: episode.rewards.clone(),
            outcome: episode.outcome,
            last_observation: episode.last_observation.clone(),
            ..Episode::default()
        };
        Self { task: task % (1 << (2 * ID_BITS)), episodes: trial.iter().map(bare).collect() }
    }

    pub fn steps(&self) -> usize {
        step_count(&self.episodes)
    }

    /// What it takes of a buffer's capacity.
    fn room(&self, spaces: &Spaces) -> usize {
        self.episodes.iter().map(|episode| episode.rewards.len().max(LEAST_STEPS.min(spaces.horizon))).sum()
    }

    /// The length of its record.
    fn numbers(&self) -> usize {
        let of_episode = |one: &Episode| {
            2 + one.observations.len() + one.last_observation.len() + one.actions.len() + one.rewards.len()
        };
        2 + self.episodes.iter().map(of_episode).sum::<usize>()
    }

    fn record(&self) -> Vec<f32> {
        let mut record = vec![(self.task >> ID_BITS) as f32, (self.task % (1 << ID_BITS)) as f32];
        for Episode { observations, last_observation, actions, rewards, outcome, .. } in &self.episodes {
            record.extend([rewards.len() as f32, f32::from(*outcome == Outcome::Terminated)]);
            [observations, last_observation, actions, rewards]
                .into_iter()
                .for_each(|part| record.extend(part));
        }
        record
    }

    fn of_record(mut record: &[f32], spaces: &Spaces) -> Option<Self> {
        let [high, low] = <[f32; 2]>::try_from(record.split_off(..2)?).ok()?;
        let mut episodes = Vec::new();
        while let Some(&[steps, is_terminated]) = record.split_off(..2) {
            let steps = Some(steps as usize).filter(|steps| (1..=spaces.horizon).contains(steps))?;
            let mut take = |count: usize| record.split_off(..count).map(Vec::from);
            episodes.push(Episode {
                observations: take(steps * spaces.observation_size)?,
                last_observation: take(spaces.observation_size)?,
                actions: take(steps * spaces.action_size())?,
                rewards: take(steps)?,
                outcome: if is_terminated == 0.0 { Outcome::Truncated } else { Outcome::Terminated },
                ..Episode::default()
            });
        }
        let task = (high as u64) << ID_BITS | low as u64;
        (record.is_empty() && !episodes.is_empty()).then_some(Self { task, episodes })
    }
}

/// Trials, such as those of one task, from the oldest to the latest, each with the count of the steps that came before it.
#[derive(Default)]
pub(crate) struct TrialList(VecDeque<(usize, Arc<StoredTrial>)>);

impl TrialList {
    fn end(&self) -> usize {
        self.0.back().map_or(0, |(start, trial)| start + trial.steps())
    }

    fn push(&mut self, trial: Arc<StoredTrial>) {
        self.0.push_back((self.end(), trial));
    }

    /// A trial, and a step of it. All steps are equally likely.
    fn draw(&self, rng: &mut impl Rng) -> (&StoredTrial, usize) {
        let step = rng.random_range(self.0[0].0..self.end());
        let (start, trial) = &self.0[self.0.partition_point(|(start, _)| *start <= step) - 1];
        (trial, step - start)
    }

    /// One of so many latest trials.
    pub fn draw_recent(&self, count: usize, rng: &mut impl Rng) -> &[Episode] {
        &self.0[rng.random_range(self.0.len().saturating_sub(count)..self.0.len())].1.episodes
    }

    /// An episode, and a step of it. All steps are equally likely, however short their episodes.
    pub fn draw_step(&self, rng: &mut impl Rng) -> (&Episode, usize) {
        let (trial, step) = self.draw(rng);
        locate(&trial.episodes, step)
    }
}

/// An agent's past trials. They are too many for its state, so a run keeps a record of each in a file.
pub struct ReplayBuffer {
    spaces: Spaces,
    /// The oldest trials go when the steps are more than this.
    capacity: usize,
    steps: usize,
    trials: TrialList,
    by_task: BTreeMap<u64, TrialList>,
    /// How many of the latest trials [`Self::new_records`] has not given yet.
    unrecorded: usize,
    /// The lengths of the records of its trials, and of those that have left since all were last given.
    numbers: usize,
    stale_numbers: usize,
}

impl ReplayBuffer {
    pub(crate) fn new(spaces: &Spaces, capacity: usize) -> Self {
        Self {
            spaces: spaces.clone(),
            capacity,
            steps: 0,
            trials: TrialList::default(),
            by_task: BTreeMap::new(),
            unrecorded: 0,
            numbers: 0,
            stale_numbers: 0,
        }
    }

    /// The most bytes that it takes once it has been given so many `steps`.
    pub(crate) fn memory(spaces: &Spaces, capacity: usize, steps: usize) -> f64 {
        let step = 4.0 * (spaces.observation_size + spaces.action_size() + 1) as f64;
        capacity.min(steps) as f64 * step
            + EPISODE * steps.min(capacity / LEAST_STEPS.min(spaces.horizon)) as f64
    }

    pub(crate) fn steps(&self) -> usize {
        self.steps
    }

    pub(crate) fn push(&mut self, trial: StoredTrial) {
        let trial = Arc::new(trial);
        self.steps += trial.room(&self.spaces);
        self.numbers += trial.numbers();
        self.by_task.entry(trial.task).or_default().push(trial.clone());
        self.trials.push(trial);
        self.unrecorded += 1;
        while self.steps > self.capacity
            && self.trials.0.len() > 1
            && let Some((_, oldest)) = self.trials.0.pop_front()
        {
            self.steps -= oldest.room(&self.spaces);
            self.numbers -= oldest.numbers();
            self.stale_numbers += oldest.numbers();
            if let Some(own) = self.by_task.get_mut(&oldest.task)
                && own.0.pop_front().is_some()
                && own.0.is_empty()
            {
                self.by_task.remove(&oldest.task);
            }
        }
    }

    /// Any trial.
    pub(crate) fn draw(&self, rng: &mut impl Rng) -> &StoredTrial {
        &self.trials.0[rng.random_range(0..self.trials.0.len())].1
    }

    /// The trials of any step's task. Drawn by trial, tasks that happened to end early would count too much.
    pub(crate) fn draw_task(&self, rng: &mut impl Rng) -> &TrialList {
        &self.by_task[&self.trials.draw(rng).0.task]
    }

    /// Whether the next [`Self::new_records`] take the place of all before. They do when most of those are stale, or
    /// when a trial has left unrecorded, without which those that it drove out would come back.
    pub fn starts_anew(&self) -> bool {
        self.stale_numbers > self.numbers || self.unrecorded > self.trials.0.len()
    }

    /// A record of each trial that has come since the last call, or of all if it [`Self::starts_anew`].
    pub fn new_records(&mut self) -> impl Iterator<Item = Vec<f32>> {
        if self.starts_anew() {
            self.unrecorded = self.trials.0.len();
            self.stale_numbers = 0;
        }
        let first = self.trials.0.len() - std::mem::take(&mut self.unrecorded);
        self.trials.0.range(first..).map(|(_, trial)| trial.record())
    }

    /// Takes back the next of the [`Self::new_records`].
    ///
    /// # Errors
    /// If it is not one of a trial in these spaces.
    pub fn restore(&mut self, record: &[f32]) -> Result<(), Error> {
        let trial = StoredTrial::of_record(record, &self.spaces);
        self.push(trial.ok_or_else(|| Error::Input("a record is not a trial of this environment".into()))?);
        self.unrecorded = 0;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use quickpaw_envs::Stream;

    use super::*;

    fn trial(task: u64, steps: usize) -> StoredTrial {
        let numbers = |count: usize| Vec::from_iter((0..count).map(|at| (at + steps) as f32));
        let episode = |outcome| Episode {
            observations: numbers(2 * steps),
            last_observation: numbers(2),
            actions: numbers(steps),
            rewards: numbers(steps),
            outcome,
            ..Episode::default()
        };
        StoredTrial::new(task, &[&episode(Outcome::Truncated), &episode(Outcome::Terminated)])
    }

    #[test]
    fn a_step_of_a_short_episode_is_drawn_as_often_as_any_other() {
        for second_task in [0, 1] {
            let mut buffer = ReplayBuffer::new(&Spaces::new(2, vec![(-1.0, 1.0)], 9), 40);
            [(0, 5), (0, 1), (second_task, 9)]
                .into_iter()
                .for_each(|(task, steps)| buffer.push(trial(task, steps)));
            let mut rng = Stream::new(0).rng();
            let short =
                (0..4000).filter(|_| buffer.draw_task(&mut rng).draw_step(&mut rng).0.rewards.len() == 1);
            assert!((340..460).contains(&short.count()));
        }
    }

    #[test]
    fn the_oldest_trials_go_and_records_bring_back_the_rest() {
        let spaces = Spaces::new(2, vec![(-1.0, 1.0)], 5);
        let [mut buffer, mut copy] = [(); 2].map(|()| ReplayBuffer::new(&spaces, 30));
        for (task, steps) in [(1, 5), (u64::MAX, 2), (7, 3), (u64::MAX, 4)] {
            buffer.push(trial(task, steps));
            buffer.new_records().for_each(|record| copy.restore(&record).unwrap());
        }
        for own in [&buffer, &copy] {
            assert_eq!((own.steps(), own.by_task.len()), (30, 2));
            let mut rng = Stream::new(0).rng();
            let twice = (0..20).map(|_| own.draw_task(&mut rng)).find(|trials| trials.0.len() == 2).unwrap();
            assert_eq!(twice.0[1].1.episodes, trial(0, 4).episodes);
        }
        assert_eq!(copy.new_records().count(), 0);
        let record = trial(0, 3).record();
        assert!(copy.restore(&record[..record.len() - 1]).is_err() && copy.restore(&[]).is_err());
    }
}
