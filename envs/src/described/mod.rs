//! Families that a robot file and a few formulas describe, with no code.

mod batch;
mod formula;
mod presets;

use std::sync::Arc;

use self::formula::Formula;
pub(crate) use self::presets::presets;
use self::presets::{BLANK, Preset};
use crate::engine::EngineKind;
use crate::registry::read_horizon;
use crate::robot::Robot;
use crate::{Batch, Entry, Error, Family, Settings, Simulator, Spaces, Task, Tasks};

/// The first variables of every formula. The task's values follow, then `qpos`, then `qvel`.
const ROOT: [&str; 11] = ["x", "y", "z", "vx", "vy", "vz", "roll", "pitch", "yaw", "control_cost", "time"];
/// Task values that change the physics, and the least that each may be.
const SCALES: [(&str, f64); 3] = [("mass_scale", 1e-3), ("friction_scale", 0.0), ("motor_scale", -1e6)];

pub(crate) fn entry() -> Entry {
    Entry::new("robot", "a robot file and a reward formula", |env| {
        let given = env.text("robot", None, "the path of an MJCF file")?;
        let path = env.folder().join(given);
        let (robot, text) =
            Robot::load(&path).map_err(|cause| Error::Input(format!("`env.robot`: {cause}")))?;
        let kept = format!("robot/{}", path.file_name().unwrap_or_default().display());
        env.resolve_as("robot", kept.clone());
        Described::read(env, robot, &BLANK, vec![(kept, text)])
    })
}

struct Described {
    robot: Robot,
    engine: EngineKind,
    substeps: usize,
    spaces: Spaces,
    tasks: Tasks,
    reward: Formula,
    healthy: Formula,
    observation: Vec<Formula>,
    /// Each first position and velocity is uniform within ± this of the one at rest.
    reset_noise: f64,
    warnings: Vec<String>,
    files: Vec<(String, String)>,
}

impl Described {
    fn read(
        env: &mut Settings,
        robot: Robot,
        preset: &Preset,
        files: Vec<(String, String)>,
    ) -> Result<Box<dyn Family>, Error> {
        let engine = env.choice("engine", Some(EngineKind::Rapier), &EngineKind::NAMES)?;
        let warnings = engine.warnings(&robot)?;
        let (substeps, horizon) =
            (env.count("frame_skip", preset.frame_skip, 1..=1000)?, read_horizon(env, preset.horizon)?);
        let reward = env.text("reward", preset.reward, "a formula such as \"vx - 0.01 * control_cost\"")?;
        let healthy = env.text("healthy", Some(preset.healthy), "a formula such as \"z > 0.8\"")?;
        let usual: Vec<_> = preset.observation.iter().map(|part| part.to_string()).collect();
        let expected = "a list of formulas, \"qpos\", \"posture\" and \"qvel\"";
        let parts = env.checked("observation", usual, expected, |parts| (1..=4096).contains(&parts.len()))?;
        let reset_noise = env.number("reset_noise", preset.reset_noise, 0.0..=100.0)?;
        let tasks = Tasks::read_open(env, (preset.tasks)())?;

        let names = variable_names(&robot, &tasks)?;
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let parse = |key: &str, text: &str| {
            Formula::parse(text, &names)
                .map_err(|cause| Error::Input(format!("`env.{key}` is \"{text:.80}\": {cause}")))
        };
        let ([positions, velocities], horizontal) = (robot.sizes(), robot.horizontal_coordinates());
        let (first, mut observation) = (names.len() - positions - velocities, Vec::new());
        for part in &parts {
            let indices: Vec<_> = match part.trim() {
                "qpos" => (0..positions).collect(),
                "posture" => (0..positions).filter(|index| !horizontal.contains(index)).collect(),
                "qvel" => (positions..positions + velocities).collect(),
                formula => {
                    observation.push(parse("observation", formula)?);
                    continue;
                }
            };
            observation.extend(indices.into_iter().map(|index| Formula::Variable(first + index)));
        }
        let bounds =
            robot.motors.iter().map(|motor| motor.control_range.map(|end| end as f32).into()).collect();
        Ok(Box::new(Arc::new(Self {
            spaces: Spaces::new(observation.len(), bounds, horizon),
            reward: parse("reward", &reward)?,
            healthy: parse("healthy", &healthy)?,
            robot,
            engine,
            substeps,
            tasks,
            observation,
            reset_noise,
            warnings,
            files,
        })))
    }

    fn step_seconds(&self) -> f64 {
        self.robot.timestep * self.substeps as f64
    }
}

/// A name for every variable. It is empty for a coordinate that has none.
fn variable_names(robot: &Robot, tasks: &Tasks) -> Result<Vec<String>, Error> {
    let mut names: Vec<_> = ROOT.map(String::from).into();
    for (name, least) in tasks.least() {
        let wrong = |cause: &str| Err(Error::Input(format!("`env.task.{name}` {cause}")));
        if ROOT.contains(&name) || robot.links.iter().any(|link| link.joint.name == name) {
            return wrong("has the name of one of the robot's own variables: choose another");
        } else if let Some((_, floor)) = SCALES.iter().find(|scale| scale.0 == name && least < scale.1) {
            return wrong(&format!("can be {least}: expected at least {floor}"));
        }
        names.push(name.to_owned());
    }
    for (which, suffix) in ["", "_vel"].into_iter().enumerate() {
        for joint in robot.links.iter().map(|link| &link.joint) {
            match joint.sizes()[which] {
                1 if !joint.name.is_empty() => names.push(format!("{}{suffix}", joint.name)),
                size => names.resize(names.len() + size, String::new()),
            }
        }
    }
    Ok(names)
}

impl Family for Arc<Described> {
    fn spaces(&self) -> &Spaces {
        &self.spaces
    }

    fn task(&self, seed: u64) -> Task {
        self.tasks.task(seed)
    }

    fn batch(&self, slots: usize) -> Result<Box<dyn Batch>, Error> {
        Ok(Box::new(batch::Robots::new(self.clone(), slots)?))
    }

    fn replay(&self) -> Option<Simulator> {
        Simulator::new(&self.robot, self.engine, self.substeps, 1.0).ok()
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    fn files(&self) -> Vec<(String, String)> {
        self.files.clone()
    }
}
