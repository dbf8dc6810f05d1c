//! The `[env]` keys that every family has: `scale_actions` and `oracle`.

use std::sync::Arc;

use crate::changing::ChangingBatch;
use crate::{Batch, Error, Family, Names, Scene, Settings, Simulator, Spaces, Step, Task};

pub(crate) struct Wrapped {
    family: Arc<dyn Family>,
    spaces: Spaces,
    /// The task's values that are appended to every observation: what an agent that had nothing to
    /// infer would see.
    names: Vec<String>,
}

impl Wrapped {
    pub fn read(family: Box<dyn Family>, env: &mut Settings) -> Result<Self, Error> {
        let mut spaces = family.spaces().clone();
        let mut names = Vec::new();
        if let Some(fault) = spaces.fault() {
            return Err(Error::Input(format!("the environment's spaces: {fault}")));
        }
        if env.flag("oracle", false)? {
            names.extend(family.task(0).values.into_keys());
            if names.is_empty() {
                return Err(Error::Input(
                    "`env.oracle` is true, but the tasks have no named values to show".into(),
                ));
            }
        }
        spaces.observation_size += names.len();
        spaces.scales_actions = env.flag("scale_actions", spaces.scales_actions)?;
        if env.has("engine") {
            return Err(Error::Input(
                "this environment has no physics engine: leave out --engine and `env.engine`".into(),
            ));
        }
        Ok(Self { family: family.into(), spaces, names })
    }
}

impl Family for Wrapped {
    fn spaces(&self) -> &Spaces {
        &self.spaces
    }

    fn task(&self, seed: u64) -> Task {
        self.family.task(seed)
    }

    fn batch(&self, slots: usize) -> Result<Box<dyn Batch>, Error> {
        let mut batch = self.family.batch(slots)?;
        if !self.names.is_empty() {
            let size = self.family.spaces().observation_size;
            batch = Box::new(OracleBatch {
                batch,
                names: self.names.clone(),
                size,
                observations: vec![0.0; slots * size],
                values: vec![vec![0.0; self.names.len()]; slots],
            });
        }
        if self.spaces.task_changes > 0.0 {
            batch = Box::new(ChangingBatch::new(self.family.clone(), batch, slots));
        }
        Ok(batch)
    }

    fn names(&self) -> Names {
        let mut names = self.family.names();
        let size = self.family.spaces().observation_size;
        names.observation.extend((names.observation.len()..size).map(|at| format!("observation[{at}]")));
        names.observation.extend(self.names.clone());
        names
            .action
            .extend((names.action.len()..self.spaces.action_size()).map(|at| format!("action[{at}]")));
        names
    }

    fn simulator(&self) -> Option<Simulator> {
        self.family.simulator()
    }

    fn warnings(&self) -> Vec<String> {
        self.family.warnings()
    }

    fn memory(&self) -> f64 {
        self.family.memory()
    }

    fn files(&self) -> Vec<(String, String)> {
        self.family.files()
    }
}

struct OracleBatch {
    batch: Box<dyn Batch>,
    names: Vec<String>,
    /// The size of the family's own observation, which the task's values follow.
    size: usize,
    observations: Vec<f32>,
    /// For each slot, its task's values, which are 0 until it is reset.
    values: Vec<Vec<f32>>,
}

impl OracleBatch {
    fn tell(&mut self, slot: usize, task: &Task) -> Result<(), Error> {
        self.values[slot] =
            self.names.iter().map(|name| Ok(task.value(name)? as f32)).collect::<Result<_, Error>>()?;
        Ok(())
    }

    fn observe(&self, slot: usize, observation: &mut [f32]) {
        let (own, values) = observation.split_at_mut(self.size);
        own.copy_from_slice(&self.observations[slot * self.size..][..self.size]);
        values.copy_from_slice(&self.values[slot]);
    }
}

impl Batch for OracleBatch {
    fn reset(&mut self, slot: usize, task: &Task, seed: u64, observation: &mut [f32]) -> Result<(), Error> {
        self.tell(slot, task)?;
        self.batch.reset(slot, task, seed, &mut self.observations[slot * self.size..][..self.size])?;
        self.observe(slot, observation);
        Ok(())
    }

    fn step(&mut self, actions: &[f32], observations: &mut [f32], steps: &mut [Step]) -> Result<(), Error> {
        self.batch.step(actions, &mut self.observations[..steps.len() * self.size], steps)?;
        for (slot, observation) in observations.chunks_exact_mut(self.size + self.names.len()).enumerate() {
            self.observe(slot, observation);
        }
        Ok(())
    }

    fn change_task(&mut self, slot: usize, task: &Task, observation: &mut [f32]) -> Result<(), Error> {
        self.tell(slot, task)?;
        self.batch.change_task(slot, task, &mut self.observations[slot * self.size..][..self.size])?;
        self.observe(slot, observation);
        Ok(())
    }

    fn info(&mut self, slot: usize) -> Result<Vec<(String, f64)>, Error> {
        self.batch.info(slot)
    }

    fn image(&mut self, slot: usize) -> Result<Option<crate::Image>, Error> {
        self.batch.image(slot)
    }

    fn scene(&self, slot: usize) -> Option<Scene> {
        self.batch.scene(slot)
    }

    fn unconverged(&self) -> Option<u64> {
        self.batch.unconverged()
    }
}
