//! A batch of episodes with the rules that every caller needs: the horizon, clipping and resets.

use crate::{Batch, Error, Family, Outcome, Scene, Spaces, Step, Task};

/// The step of a slot that holds no episode.
const VACANT: Step = Step { reward: 0.0, outcome: Outcome::Terminated };

/// Episodes of one family that step together, each in its own slot.
///
/// It clips actions to their bounds and truncates episodes at the horizon. It never resets a slot
/// by itself: a slot whose episode has ended stays as it is until [`Self::reset`].
pub struct VectorEnv {
    batch: Box<dyn Batch>,
    spaces: Spaces,
    /// `[slot][observation]`
    observations: Vec<f32>,
    /// `[slot][action]`: room for the clipped copy of the caller's actions.
    clipped_actions: Vec<f32>,
    steps: Vec<Step>,
    /// For each slot, the steps that its episode has taken.
    elapsed: Vec<usize>,
}

impl VectorEnv {
    /// Makes room for `slots` simultaneous episodes of `family`. None has started yet.
    ///
    /// # Errors
    /// If the family cannot build its [`Batch`].
    pub fn new(family: &dyn Family, slots: usize) -> Result<Self, Error> {
        let spaces = family.spaces().clone();
        Ok(Self {
            batch: family.batch(slots)?,
            observations: vec![0.0; slots * spaces.observation_size],
            clipped_actions: vec![0.0; slots * spaces.action_size()],
            steps: vec![VACANT; slots],
            elapsed: vec![0; slots],
            spaces,
        })
    }

    /// Starts an episode of `task` in `slot`, with all its randomness drawn from `seed`.
    ///
    /// # Errors
    /// If there is no such slot, or the environment fails. The slot then holds no episode.
    pub fn reset(&mut self, slot: usize, task: &Task, seed: u64) -> Result<(), Error> {
        self.reset_over(0.0, slot, task, seed)
    }

    /// Resets `slot`, and leaves `filler` wherever the environment does not write its observation.
    pub(crate) fn reset_over(
        &mut self,
        filler: f32,
        slot: usize,
        task: &Task,
        seed: u64,
    ) -> Result<(), Error> {
        self.require_slot(slot)?;
        self.vacate(slot);
        let size = self.spaces.observation_size;
        let observation = &mut self.observations[slot * size..][..size];
        observation.fill(filler);
        self.batch.reset(slot, task, seed, observation)?;
        self.steps[slot] = Step::default();
        self.elapsed[slot] = 0;
        Ok(())
    }

    /// Advances the first slots, one for each row of `actions`, by a clipped copy of that row.
    ///
    /// Slots that have ended or were never reset do not move. An episode that reaches the horizon
    /// ends as [`Outcome::Truncated`], unless that same step terminated it.
    ///
    /// # Errors
    /// If `actions` is not whole rows or has more rows than there are slots, or the environment fails.
    pub fn step(&mut self, actions: &[f32]) -> Result<(), Error> {
        let action_size = self.spaces.action_size();
        if !actions.len().is_multiple_of(action_size) || actions.len() > self.clipped_actions.len() {
            return Err(Error::Input(format!(
                "the actions have {} numbers: expected up to {} rows of {action_size}",
                actions.len(),
                self.steps.len()
            )));
        }
        if actions.is_empty() {
            return Ok(());
        }
        let rows = actions.len() / action_size;
        let clipped = &mut self.clipped_actions[..actions.len()];
        clipped.copy_from_slice(actions);
        self.spaces.clip(clipped);
        let steps = &mut self.steps[..rows];
        self.batch.step(clipped, &mut self.observations[..rows * self.spaces.observation_size], steps)?;
        for (step, elapsed) in steps.iter_mut().zip(&mut self.elapsed) {
            if step.outcome == Outcome::Continues {
                *elapsed += 1;
                if *elapsed >= self.spaces.horizon {
                    step.outcome = Outcome::Truncated;
                }
            }
        }
        Ok(())
    }

    /// The latest observation of every slot, a row each.
    pub fn observations(&self) -> &[f32] {
        &self.observations
    }

    /// The latest step of every slot, which an ended episode keeps. The reward is 0 after a reset,
    /// and a slot that was never reset counts as terminated.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Named numbers that sum up the episode in `slot` so far.
    ///
    /// # Errors
    /// If there is no such slot, or the environment fails.
    pub fn info(&mut self, slot: usize) -> Result<Vec<(String, f64)>, Error> {
        self.require_slot(slot)?;
        self.batch.info(slot)
    }

    /// A picture of the episode in `slot`, if there is such a slot and the family can be drawn.
    pub fn scene(&self, slot: usize) -> Option<Scene> {
        self.steps.get(slot).and_then(|_| self.batch.scene(slot))
    }

    /// Abandons the episode in `slot`, and forgets its last step.
    pub(crate) fn vacate(&mut self, slot: usize) {
        self.steps[slot] = VACANT;
    }

    fn require_slot(&self, slot: usize) -> Result<(), Error> {
        match self.steps.len() {
            slots if slot < slots => Ok(()),
            slots => Err(Error::Input(format!("there is no slot {slot}: expected one below {slots}"))),
        }
    }
}
