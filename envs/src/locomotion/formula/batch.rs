//! Episodes of a formula family.

use std::sync::Arc;

use rand::RngExt;

use super::FormulaFamily;
use super::divergence::EnergyBudget;
use super::expression::is_true;
use super::variables::{SCALES, Scale};
use crate::engine::{Engine, State};
use crate::robot::{Scales, SideView};
use crate::{Batch, Error, Outcome, Scene, Step, Stream, Task};

pub(super) struct FormulaBatch {
    family: Arc<FormulaFamily>,
    engine: Box<dyn Engine>,
    episodes: Vec<Episode>,
    /// The formulas' variables for the episode that was last observed.
    variables: Vec<f64>,
}

#[derive(Clone)]
struct Episode {
    task: Task,
    /// The task's values, in the order in which the family draws them.
    values: Vec<f64>,
    state: State,
    budget: EnergyBudget,
    /// The root's velocity, as a mean over the last step.
    velocity: [f64; 3],
    steps: usize,
}

impl FormulaBatch {
    pub fn new(family: Arc<FormulaFamily>, slots: usize) -> Result<Self, Error> {
        let state = State::at_rest(&family.robot);
        let budget = EnergyBudget::new(&family.robot, &state, Scales::NONE);
        let episode =
            Episode { task: Task::new(0), values: vec![], state, budget, velocity: [0.0; 3], steps: 0 };
        Ok(Self {
            engine: family.engine.build(&family.robot, slots)?,
            episodes: vec![episode; slots],
            variables: vec![],
            family,
        })
    }

    /// Sets the variables to those of `slot`, and writes its observation.
    fn observe(&mut self, slot: usize, control_cost: f64, observation: &mut [f32]) {
        let family = &self.family;
        let Episode { values, state, velocity, steps, .. } = &self.episodes[slot];
        let angles = family.robot.root_angles(&state.qpos);
        let time = *steps as f64 * family.step_seconds();
        self.variables.clear();
        for part in
            [&state.root[..], velocity, &angles, &[control_cost, time], values, &state.qpos, &state.qvel]
        {
            self.variables.extend(part);
        }
        for (cell, formula) in observation.iter_mut().zip(&family.observation) {
            *cell = formula.value(&self.variables) as f32;
        }
    }
}

impl Batch for FormulaBatch {
    fn reset(&mut self, slot: usize, task: &Task, seed: u64, observation: &mut [f32]) -> Result<(), Error> {
        let family = &self.family;
        let mut rng = Stream::new(seed).rng();
        let values = family.tasks.least().map(|(name, _)| task.value(name)).collect::<Result<_, _>>()?;
        let [mass, friction, motor] =
            SCALES.map(|Scale { name, least }| match task.value(name).unwrap_or(1.0) {
                value if value >= least => Ok(value),
                value => {
                    Err(Error::Input(format!("the task's `{name}` is {value}: expected at least {least}")))
                }
            });
        let scales = Scales { mass: mass?, friction: friction?, motor: motor? };
        let mut state =
            State { qpos: family.start.qpos.clone(), qvel: family.start.qvel.clone(), ..State::default() };
        for value in state.qpos.iter_mut().chain(&mut state.qvel) {
            *value += family.reset_noise * rng.random_range(-1.0..1.0);
        }
        self.engine.place(slot, &state.qpos, &state.qvel, scales);
        self.engine.read(slot, &mut state);
        let budget = EnergyBudget::new(&family.robot, &state, scales);
        self.episodes[slot] =
            Episode { task: task.clone(), values, state, budget, velocity: [0.0; 3], steps: 0 };
        self.observe(slot, 0.0, observation);
        Ok(())
    }

    fn step(&mut self, actions: &[f32], observations: &mut [f32], steps: &mut [Step]) -> Result<(), Error> {
        let family = self.family.clone();
        for (slot, _) in steps.iter().enumerate().filter(|(_, step)| step.outcome != Outcome::Continues) {
            self.engine.retire(slot);
        }
        self.engine.step(actions, family.substeps);
        let controls = actions.chunks_exact(family.spaces.action_size());
        let observations = observations.chunks_exact_mut(family.spaces.observation_size);
        for (slot, (controls, observation)) in controls.zip(observations).enumerate() {
            if steps[slot].outcome != Outcome::Continues {
                continue;
            }
            let episode = &mut self.episodes[slot];
            let start = episode.state.root;
            self.engine.read(slot, &mut episode.state);
            episode.budget.add_work(&family.robot, controls, &episode.state);
            if !episode.budget.explains(&family.robot, &episode.state) {
                let cause = "the simulation diverged: lower the robot's timestep, or raise its joints' armature or damping";
                return Err(Error::Episode { slot, cause: cause.to_owned() });
            }
            episode.velocity =
                [0, 1, 2].map(|axis| (episode.state.root[axis] - start[axis]) / family.step_seconds());
            episode.steps += 1;
            self.observe(slot, controls.iter().map(|&control| f64::from(control).powi(2)).sum(), observation);
            let reward = family.reward.value(&self.variables) as f32;
            if !reward.is_finite() {
                return Err(Error::Episode {
                    slot,
                    cause: format!("the formula `env.reward` gave {reward}, which is not finite"),
                });
            }
            let is_healthy = is_true(family.healthy.value(&self.variables));
            steps[slot] =
                Step::new(reward, if is_healthy { Outcome::Continues } else { Outcome::Terminated });
        }
        Ok(())
    }

    fn scene(&self, slot: usize) -> Option<Scene> {
        let Episode { task, state, velocity, .. } = &self.episodes[slot];
        let SideView { segments, faces } = self.family.robot.side_view(&state.qpos);
        let values: Vec<_> = task
            .values
            .iter()
            .map(|(name, value)| format!("{} {value:.2}", name.trim_end_matches("_scale")))
            .collect();
        Some(Scene {
            segments,
            faces,
            position: state.root[0],
            velocity: velocity[0],
            goal: match task.values.get("goal") {
                Some(goal) if values.len() == 1 => format!("{goal:.2}"),
                _ if values.is_empty() => "the same in every task".to_owned(),
                _ => values.join(", "),
            },
            step_seconds: self.family.step_seconds(),
        })
    }
}
