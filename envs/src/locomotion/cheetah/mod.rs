//! Families in which the cheetah runs in a given direction or at a given speed.

mod batch;
mod protocols;

pub(crate) use self::protocols::entries;

use crate::engine::EngineKind;
use crate::robot::Robot;
use crate::{Batch, Draw, Error, Family, Names, Settings, Simulator, Spaces, Task, Tasks};

/// Everything but the goal that decides what a return means.
#[derive(Clone, Copy)]
struct Protocol {
    /// Physics steps per action.
    substeps: usize,
    horizon: usize,
    tracked: Tracked,
    /// Actions are clipped to ± this, and divided by it to give controls.
    action_limit: f32,
    /// The noise on `qpos` at the start of an episode.
    position_noise: Noise,
    /// The fastest goal velocity, m/s.
    top_speed: f64,
    /// The protocol's settings outside `[env]`, as in [`crate::Entry::protocol`].
    defaults: &'static str,
}

/// The point whose position is observed and whose velocity is rewarded.
#[derive(Clone, Copy)]
enum Tracked {
    /// The centre of mass, with its velocity at the end of the step.
    CentreOfMass,
    /// The root body, with its mean velocity over the step.
    Root,
}

#[derive(Clone, Copy)]
enum Noise {
    /// Gaussian noise with this standard deviation.
    Normal(f64),
    /// Uniform noise within ± this.
    Uniform(f64),
}

#[derive(Clone, Copy)]
enum Goal {
    Direction,
    Velocity,
}

#[derive(Clone)]
struct CheetahFamily {
    robot: Robot,
    engine: EngineKind,
    protocol: Protocol,
    goal: Goal,
    spaces: Spaces,
    tasks: Tasks,
}

impl CheetahFamily {
    fn read(
        env: &mut Settings,
        robot: Robot,
        protocol: Protocol,
        goal: Goal,
        draw: Draw,
    ) -> Result<Self, Error> {
        let engine = EngineKind::read(env)?;
        // qpos without x, then qvel, then the tracked point.
        let observation_size = 2 * robot.links.len() - 1 + 3;
        let bounds = vec![(-protocol.action_limit, protocol.action_limit); robot.motors.len()];
        let step_seconds = Some(robot.timestep * protocol.substeps as f64);
        let horizon = env.horizon(protocol.horizon)?;
        let task_changes = env.chance("task_changes")?;
        let spaces = Spaces { step_seconds, task_changes, ..Spaces::new(observation_size, bounds, horizon) };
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

impl Family for CheetahFamily {
    fn spaces(&self) -> &Spaces {
        &self.spaces
    }

    fn task(&self, seed: u64) -> Task {
        self.tasks.task(seed)
    }

    fn batch(&self, slots: usize) -> Result<Box<dyn Batch>, Error> {
        Ok(Box::new(batch::CheetahBatch::new(self.clone(), slots)))
    }

    fn names(&self) -> Names {
        let point = match self.protocol.tracked {
            Tracked::CentreOfMass => ["com_x", "com_y", "com_z"],
            Tracked::Root => ["x", "y", "z"],
        };
        let [qpos, qvel] = self.robot.coordinate_names();
        let observation = [&qpos[1..], &qvel, &point.map(String::from)].concat();
        Names { observation, action: self.robot.motors.iter().map(|motor| motor.name.clone()).collect() }
    }

    fn simulator(&self) -> Option<Simulator> {
        Some(Simulator::new(&self.robot, self.engine, self.protocol.substeps, self.protocol.action_limit))
    }
}
