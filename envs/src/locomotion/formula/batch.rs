//! Episodes of a formula family.

use std::sync::Arc;

use rand::RngExt;

use super::FormulaFamily;
use super::controls::Controls;
use super::divergence::EnergyBudget;
use super::expression::is_true;
use super::scales::Physics;
use super::sensors::{Flights, Moment};
use crate::engine::{Engine, State};
use crate::robot::{Scales, SideView};
use crate::{Batch, Bearing, Error, Outcome, Scene, Step, Stream, Task};

/// The most task values that a picture names.
const MAX_SHOWN: usize = 4;

pub(super) struct FormulaBatch {
    family: Arc<FormulaFamily>,
    engine: Box<dyn Engine>,
    episodes: Vec<Episode>,
    /// Room for the formulas' variables in one episode, and for the controls of all.
    variables: Vec<f64>,
    controls: Vec<f32>,
}

#[derive(Clone)]
struct Episode {
    task: Task,
    /// The task's values, in the order in which the family draws them.
    values: Vec<f64>,
    commands: Vec<f64>,
    physics: Physics,
    controls: Controls,
    flights: Flights,
    state: State,
    budget: EnergyBudget,
    /// The root's velocity, as a mean over the last step.
    velocity: [f64; 3],
    /// The same for the centre of mass.
    centre_velocity: [f64; 3],
    steps: usize,
    stream: Stream,
}

impl Episode {
    /// One with no task yet.
    fn new(family: &FormulaFamily, seed: u64) -> Self {
        let state =
            State { qpos: family.start.qpos.clone(), qvel: family.start.qvel.clone(), ..State::default() };
        Self {
            task: Task::new(0),
            values: vec![],
            commands: vec![],
            physics: Physics { scales: Scales::NONE, reversed: vec![] },
            controls: Controls::new(&family.rest, family.delay),
            flights: Flights::default(),
            budget: EnergyBudget::new(&family.robot, &state, &Scales::NONE),
            state,
            velocity: [0.0; 3],
            centre_velocity: [0.0; 3],
            steps: 0,
            stream: Stream::new(seed),
        }
    }

    fn set_task(&mut self, family: &FormulaFamily, task: &Task) -> Result<(), Error> {
        self.values = family.values.iter().map(|name| task.value(name)).collect::<Result<_, _>>()?;
        self.physics = family.scales.of_task(&family.robot, task)?;
        self.budget = EnergyBudget::new(&family.robot, &self.state, &self.physics.scales);
        self.task = task.clone();
        Ok(())
    }

    /// Draws the commands at its start, or by chance. Returns whether it did.
    fn draw_commands(&mut self, family: &FormulaFamily) -> bool {
        if family.command_names.is_empty() {
            return false;
        }
        let stream = self.stream.named("commands").at(self.steps);
        let is_due = self.steps == 0 || stream.rng().random_bool(family.command_changes);
        if is_due {
            let drawn = family.commands.task(stream.named("values").seed());
            self.commands = family.command_names.iter().map(|name| drawn.values[name]).collect();
        }
        is_due
    }

    fn write_variables(&self, family: &FormulaFamily, variables: &mut Vec<f64>) {
        let Self { values, commands, state, velocity, centre_velocity, controls, flights, .. } = self;
        let robot = &family.robot;
        let step_seconds = family.step_seconds();
        let angles = robot.root_angles(&state.qpos);
        let effort: f64 = controls.action.iter().map(|&control| f64::from(control).powi(2)).sum();
        let clock = [if self.steps == 0 { 0.0 } else { effort }, self.steps as f64 * step_seconds];
        variables.clear();
        for part in [&state.root[..], velocity, &angles, &clock, values, commands, &state.qpos, &state.qvel] {
            variables.extend(part);
        }
        variables.extend([state.centre, *centre_velocity, state.centre_velocity].as_flattened());
        Moment {
            start: &family.start.qpos,
            robot,
            state,
            scales: &self.physics.scales,
            controls,
            flights,
            step_seconds,
        }
        .read(&family.sensors, variables);
    }

    fn observe(&self, family: &FormulaFamily, variables: &[f64], observation: &mut [f32]) {
        family.observation.write(variables, || self.stream.named("noise").at(self.steps), observation);
    }

    /// Takes in the state that the engine has reached in `slot`.
    fn follow(&mut self, family: &FormulaFamily, engine: &dyn Engine, slot: usize) -> Result<(), Error> {
        let starts = [self.state.root, self.state.centre];
        self.flights.step(&self.state.touching);
        engine.read(slot, &mut self.state);
        self.budget.add_work(&family.robot, &self.controls.applied, &self.state);
        if !self.budget.explains(&family.robot, &self.state) {
            let cause = "the simulation diverged: lower the robot's timestep, or raise its joints' armature or damping";
            return Err(Error::Episode { slot, cause: cause.to_owned() });
        }
        let mean_velocity = |start: [f64; 3], end: [f64; 3]| {
            [0, 1, 2].map(|axis| (end[axis] - start[axis]) / family.step_seconds())
        };
        self.velocity = mean_velocity(starts[0], self.state.root);
        self.centre_velocity = mean_velocity(starts[1], self.state.centre);
        self.steps += 1;
        Ok(())
    }
}

impl FormulaBatch {
    pub fn new(family: Arc<FormulaFamily>, slots: usize) -> Self {
        Self {
            engine: family.engine.build(&family.robot, slots),
            episodes: vec![Episode::new(&family, 0); slots],
            variables: vec![],
            controls: vec![],
            family,
        }
    }
}

impl Batch for FormulaBatch {
    fn reset(&mut self, slot: usize, task: &Task, seed: u64, observation: &mut [f32]) -> Result<(), Error> {
        let family = &*self.family;
        let episode = &mut self.episodes[slot];
        *episode = Episode::new(family, seed);
        family.reset_noise.add_to(&mut episode.state, &mut episode.stream.rng());
        episode.set_task(family, task)?;
        episode.draw_commands(family);
        self.engine.place(slot, &episode.state.qpos, &episode.state.qvel, episode.physics.scales.clone());
        self.engine.read(slot, &mut episode.state);
        episode.write_variables(family, &mut self.variables);
        episode.observe(family, &self.variables, observation);
        Ok(())
    }

    fn step(&mut self, actions: &[f32], observations: &mut [f32], steps: &mut [Step]) -> Result<(), Error> {
        let Self { family, engine, episodes, variables, controls } = self;
        controls.clear();
        for (slot, (episode, action)) in
            episodes.iter_mut().zip(actions.chunks_exact(family.rest.len())).enumerate()
        {
            match steps[slot].outcome {
                Outcome::Continues => {
                    episode.controls.take(action, &episode.physics.reversed, &family.start.controls)
                }
                Outcome::Terminated | Outcome::Truncated => engine.retire(slot),
            }
            controls.extend_from_slice(&episode.controls.applied);
        }
        engine.step(controls, family.substeps);
        let observations = observations.chunks_exact_mut(family.spaces.observation_size);
        for (slot, (episode, observation)) in episodes.iter_mut().zip(observations).enumerate() {
            if steps[slot].outcome != Outcome::Continues {
                continue;
            }
            episode.follow(family, &**engine, slot)?;
            episode.write_variables(family, variables);
            let reward = family.reward.value(variables) as f32;
            if !reward.is_finite() {
                return Err(Error::Episode {
                    slot,
                    cause: format!("the formula `env.reward` gave {reward}, which is not finite"),
                });
            }
            let is_healthy = is_true(family.healthy.value(variables));
            steps[slot] =
                Step::new(reward, if is_healthy { Outcome::Continues } else { Outcome::Terminated });
            // An action is rewarded for the commands that it saw.
            if episode.draw_commands(family) {
                episode.write_variables(family, variables);
            }
            episode.observe(family, variables, observation);
        }
        Ok(())
    }

    fn change_task(&mut self, slot: usize, task: &Task, observation: &mut [f32]) -> Result<(), Error> {
        let episode = &mut self.episodes[slot];
        episode.set_task(&self.family, task)?;
        self.engine.rescale(slot, episode.physics.scales.clone());
        episode.write_variables(&self.family, &mut self.variables);
        episode.observe(&self.family, &self.variables, observation);
        Ok(())
    }

    fn unconverged(&self) -> Option<u64> {
        Some(self.engine.unconverged())
    }

    fn scene(&self, slot: usize) -> Option<Scene> {
        let Episode { task, state, velocity, commands, physics, .. } = &self.episodes[slot];
        let robot = &self.family.robot;
        let SideView { mut segments, faces } = robot.side_view(&state.qpos);
        segments.extend(robot.terrain_profile(state.root, physics.scales.roughness));
        let shown = if commands.is_empty() {
            Vec::from_iter(&task.values)
        } else {
            self.family.command_names.iter().zip(commands).collect()
        };
        let values: Vec<_> = shown
            .into_iter()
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
                Some(goal) if task.values.len() == 1 && commands.is_empty() => format!("{goal:.2}"),
                _ if values.is_empty() => "the same in every task".to_owned(),
                _ if values.len() > MAX_SHOWN => format!("{} hidden values", values.len()),
                _ => values.join(", "),
            },
            step_seconds: self.family.step_seconds(),
        })
    }
}
