//! Families in which the cheetah runs in a given direction or at a given speed.

mod batch;
mod protocols;

pub(crate) use self::protocols::entries;

use crate::engine::EngineKind;
use crate::registry::read_horizon;
use crate::robot::Robot;
use crate::task::{Draw, Tasks};
use crate::{Batch, Error, Family, Settings, Simulator, Spaces, Task};

/// Everything but the goal that decides what a return means.
#[derive(Clone, Copy)]
struct Protocol {
    /// Physics steps per action.
    substeps: usize,
    horizon: usize,
    tracked: Tracked,
    /// Actions are clipped to ± this, and divided by it to give controls.
    action_limit: f32,
    /// On `qpos` at the start of an episode.
    position_noise: Noise,
    /// The fastest goal velocity, m/s.
    top_speed: f64,
    /// See [`crate::Entry::defaults`].
    defaults: &'static str,
}

/// The point whose position is observed and whose velocity is rewarded.
#[derive(Clone, Copy)]
enum Tracked {
    /// With its velocity at the end of the step.
    CentreOfMass,
    /// With its mean velocity over the step.
    Root,
}

#[derive(Clone, Copy)]
enum Noise {
    /// With this standard deviation.
    Normal(f64),
    /// Within ± this.
    Uniform(f64),
}

#[derive(Clone, Copy)]
enum Goal {
    Direction,
    Velocity,
}

#[derive(Clone)]
struct Locomotion {
    robot: Robot,
    engine: EngineKind,
    protocol: Protocol,
    goal: Goal,
    spaces: Spaces,
    tasks: Tasks,
}

impl Locomotion {
    fn read(
        env: &mut Settings,
        robot: Robot,
        protocol: Protocol,
        goal: Goal,
        draw: Draw,
    ) -> Result<Self, Error> {
        let engine = env.choice("engine", Some(EngineKind::Rapier), &EngineKind::NAMES)?;
        // qpos without x, then qvel, then the tracked point.
        let observation_size = 2 * robot.links.len() - 1 + 3;
        let bounds = vec![(-protocol.action_limit, protocol.action_limit); robot.motors.len()];
        let spaces = Spaces::new(observation_size, bounds, read_horizon(env, protocol.horizon)?);
        let tasks = Tasks::read(env, vec![("goal", draw)])?;
        Ok(Self { robot, engine, protocol, goal, spaces, tasks })
    }

    fn control(&self, action: f32) -> f32 {
        (action / self.protocol.action_limit).clamp(-1.0, 1.0)
    }

    fn step_seconds(&self) -> f64 {
        self.robot.timestep * self.protocol.substeps as f64
    }
}

impl Family for Locomotion {
    fn spaces(&self) -> &Spaces {
        &self.spaces
    }

    fn task(&self, seed: u64) -> Task {
        self.tasks.task(seed)
    }

    fn batch(&self, slots: usize) -> Result<Box<dyn Batch>, Error> {
        Ok(Box::new(batch::Runners::new(self.clone(), slots)?))
    }

    fn replay(&self) -> Option<Simulator> {
        Simulator::new(&self.robot, self.engine, self.protocol.substeps, self.protocol.action_limit).ok()
    }
}
