//! `env.task_changes`: episodes whose task is drawn again as they go.

use std::sync::Arc;

use rand::RngExt;

use crate::{Batch, Error, Family, Outcome, Scene, Step, Stream, Task};

pub(crate) struct ChangingBatch {
    family: Arc<dyn Family>,
    batch: Box<dyn Batch>,
    episodes: Vec<Episode>,
}

#[derive(Clone)]
struct Episode {
    stream: Stream,
    steps: usize,
    changes: Vec<(usize, Task)>,
}

impl Episode {
    fn new(seed: u64) -> Self {
        Self { stream: Stream::new(seed).named("changes"), steps: 0, changes: vec![] }
    }
}

impl ChangingBatch {
    /// Changes the tasks of a `batch` to others of a `family`.
    pub fn new(family: Arc<dyn Family>, batch: Box<dyn Batch>, slots: usize) -> Self {
        Self { family, batch, episodes: vec![Episode::new(0); slots] }
    }
}

impl Batch for ChangingBatch {
    fn reset(&mut self, slot: usize, task: &Task, seed: u64, observation: &mut [f32]) -> Result<(), Error> {
        self.episodes[slot] = Episode::new(seed);
        self.batch.reset(slot, task, seed, observation)
    }

    fn step(&mut self, actions: &[f32], observations: &mut [f32], steps: &mut [Step]) -> Result<(), Error> {
        self.batch.step(actions, observations, steps)?;
        let spaces = self.family.spaces();
        let observations = observations.chunks_exact_mut(observations.len() / steps.len());
        for (slot, (episode, observation)) in self.episodes.iter_mut().zip(observations).enumerate() {
            episode.steps += 1;
            let stream = episode.stream.at(episode.steps);
            let goes_on = steps[slot].outcome == Outcome::Continues && episode.steps < spaces.horizon;
            if goes_on && stream.rng().random_bool(spaces.task_changes) {
                let task = self.family.task(stream.named("task").seed());
                self.batch.change_task(slot, &task, observation)?;
                episode.changes.push((episode.steps, task));
            }
        }
        Ok(())
    }

    fn changes(&self, slot: usize) -> &[(usize, Task)] {
        &self.episodes[slot].changes
    }

    fn scene(&self, slot: usize) -> Option<Scene> {
        self.batch.scene(slot)
    }

    fn unconverged(&self) -> Option<u64> {
        self.batch.unconverged()
    }
}
