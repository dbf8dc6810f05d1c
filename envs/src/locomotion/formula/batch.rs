//! Episodes of a formula family.

use std::sync::Arc;

use super::FormulaFamily;
use super::divergence::EnergyBudget;
use super::expression::is_true;

use crate::engine::{Engine, State};
use crate::robot::{Scales, SideView};
use crate::{Batch, Bearing, Error, Outcome, Scene, Step, Stream, Task};

/// The most task values that a picture names.
const MAX_SHOWN: usize = 4;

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
    /// The same for the centre of mass.
    centre_velocity: [f64; 3],
    steps: usize,
}

impl Episode {
    fn new(task: Task, values: Vec<f64>, state: State, budget: EnergyBudget) -> Self {
        Self { task, values, state, budget, velocity: [0.0; 3], centre_velocity: [0.0; 3], steps: 0 }
    }
}

impl FormulaBatch {
    pub fn new(family: Arc<FormulaFamily>, slots: usize) -> Self {
        let state = State::at_rest(&family.robot);
        let budget = EnergyBudget::new(&family.robot, &state, &Scales::NONE);
        let episode = Episode::new(Task::new(0), vec![], state, budget);
        Self {
            engine: family.engine.build(&family.robot, slots),
            episodes: vec![episode; slots],
            variables: vec![],
            family,
        }
    }

    /// Sets the variables to those of `slot`, and writes its observation.
    fn observe(&mut self, slot: usize, control_cost: f64, observation: &mut [f32]) {
        let family = &self.family;
        let Episode { values, state, velocity, centre_velocity, steps, .. } = &self.episodes[slot];
        let angles = family.robot.root_angles(&state.qpos);
        let time = *steps as f64 * family.step_seconds();
        self.variables.clear();
        for part in
            [&state.root[..], velocity, &angles, &[control_cost, time], values, &state.qpos, &state.qvel]
        {
            self.variables.extend(part);
        }
        self.variables.extend([state.centre, *centre_velocity, state.centre_velocity].as_flattened());
        for (cell, formula) in observation.iter_mut().zip(&family.observation) {
            *cell = formula.value(&self.variables) as f32;
        }
    }
}

impl Batch for FormulaBatch {
    fn reset(&mut self, slot: usize, task: &Task, seed: u64, observation: &mut [f32]) -> Result<(), Error> {
        let family = &self.family;
        let values = family.values.iter().map(|name| task.value(name)).collect::<Result<_, _>>()?;
        let scales = family.scales.of_task(&family.robot, task)?;
        let mut state =
            State { qpos: family.start.qpos.clone(), qvel: family.start.qvel.clone(), ..State::default() };
        family.reset_noise.add_to(&mut state, &mut Stream::new(seed).rng());
        self.engine.place(slot, &state.qpos, &state.qvel, scales.clone());
        self.engine.read(slot, &mut state);
        let budget = EnergyBudget::new(&family.robot, &state, &scales);
        self.episodes[slot] = Episode::new(task.clone(), values, state, budget);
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
            let starts = [episode.state.root, episode.state.centre];
            self.engine.read(slot, &mut episode.state);
            episode.budget.add_work(&family.robot, controls, &episode.state);
            if !episode.budget.explains(&family.robot, &episode.state) {
                let cause = "the simulation diverged: lower the robot's timestep, or raise its joints' armature or damping";
                return Err(Error::Episode { slot, cause: cause.to_owned() });
            }
            let mean_velocity = |start: [f64; 3], end: [f64; 3]| {
                [0, 1, 2].map(|axis| (end[axis] - start[axis]) / family.step_seconds())
            };
            episode.velocity = mean_velocity(starts[0], episode.state.root);
            episode.centre_velocity = mean_velocity(starts[1], episode.state.centre);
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

    fn unconverged(&self) -> Option<u64> {
        Some(self.engine.unconverged())
    }

    fn scene(&self, slot: usize) -> Option<Scene> {
        let Episode { task, state, velocity, .. } = &self.episodes[slot];
        let robot = &self.family.robot;
        let SideView { segments, faces } = robot.side_view(&state.qpos);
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
            bearing: robot.links.iter().any(|link| !link.joint.is_planar()).then(|| Bearing {
                depth: state.root[1],
                heading: robot.root_angles(&state.qpos)[2],
                speed: velocity[0].hypot(velocity[1]),
                target: (self.family.target)(task),
            }),
            goal: match task.values.get("goal") {
                Some(goal) if values.len() == 1 => format!("{goal:.2}"),
                _ if values.is_empty() => "the same in every task".to_owned(),
                _ if values.len() > MAX_SHOWN => format!("{} hidden values", values.len()),
                _ => values.join(", "),
            },
            step_seconds: self.family.step_seconds(),
        })
    }
}
