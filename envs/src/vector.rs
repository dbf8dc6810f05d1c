//! A batch of episodes with the rules that every caller needs: the horizon, clipping and resets.

use crate::{Batch, Error, Family, Image, Outcome, Scene, Spaces, Step, Task};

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

    /// The tasks that the episode in `slot` has changed to, each with the steps that it had taken by then.
    #[doc(hidden)]
    pub fn changes(&self, slot: usize) -> &[(usize, Task)] {
        self.batch.changes(slot)
    }

    pub(crate) fn unconverged(&self) -> Option<u64> {
        self.batch.unconverged()
    }

    /// The environment's own picture of the episode in `slot`, if it draws one.
    #[doc(hidden)]
    pub fn image(&mut self, slot: usize) -> Result<Option<Image>, Error> {
        self.require_slot(slot)?;
        self.batch.image(slot)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Environment, Tasks, family_of};

    /// Adds up its actions, and terminates when the sum reaches 3.
    struct Counter(f32);

    impl Environment for Counter {
        fn reset(&mut self, task: &Task, _: u64, observation: &mut [f32]) -> Result<(), Error> {
            self.0 = task.value("start")? as f32;
            observation[0] = self.0;
            Ok(())
        }

        fn step(&mut self, action: &[f32], observation: &mut [f32]) -> Result<Step, Error> {
            self.0 += action[0];
            observation[0] = self.0;
            Ok(Step::new(action[0], if self.0 >= 3.0 { Outcome::Terminated } else { Outcome::Continues }))
        }
    }

    /// Three slots with a horizon of 2, of which the first ones are reset to `starts`.
    fn counters(starts: &[f64]) -> VectorEnv {
        let family = family_of(Spaces::new(1, vec![(-1.0, 1.0)], 2), Tasks::default(), || Counter(0.0));
        let mut env = VectorEnv::new(&*family, 3).unwrap();
        for (slot, &start) in starts.iter().enumerate() {
            env.reset(slot, &Task::new(0).with("start", start), 0).unwrap();
        }
        env
    }

    fn outcomes(env: &VectorEnv) -> Vec<Outcome> {
        env.steps().iter().map(|step| step.outcome).collect()
    }

    #[test]
    fn episodes_end_at_the_horizon_and_then_stay_put() {
        let mut env = counters(&[0.0, 1.0]);
        for _ in 0..3 {
            env.step(&[5.0; 3]).unwrap();
        }
        assert_eq!(env.observations(), [2.0, 3.0, 0.0]);
        assert_eq!(outcomes(&env), [Outcome::Truncated, Outcome::Terminated, Outcome::Terminated]);
    }

    #[test]
    fn each_slot_counts_its_own_steps() {
        let mut env = counters(&[0.0, 0.0]);
        env.step(&[0.5]).unwrap();
        env.step(&[0.5, 0.5]).unwrap();
        assert_eq!(outcomes(&env)[..2], [Outcome::Truncated, Outcome::Continues]);
        env.reset(0, &Task::new(0).with("start", -1.0), 0).unwrap();
        env.step(&[0.5, 0.5]).unwrap();
        assert_eq!(outcomes(&env)[..2], [Outcome::Continues, Outcome::Truncated]);
        assert_eq!(env.observations(), [-0.5, 1.0, 0.0]);
    }

    #[test]
    fn wrong_slots_and_rows_are_errors_and_a_failed_reset_leaves_no_episode() {
        let mut env = counters(&[0.0]);
        assert!(env.step(&[0.0; 4]).is_err() && env.info(3).is_err() && env.scene(3).is_none());
        assert!(env.reset(3, &Task::new(0).with("start", 0.0), 0).is_err());
        assert!(env.reset(0, &Task::new(0), 0).is_err());
        assert_eq!(env.steps(), [VACANT; 3]);
    }
}
