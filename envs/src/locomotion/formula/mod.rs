//! Families that a robot file and a few formulas describe, with no code.

mod batch;
mod expression;
mod presets;
#[cfg(test)]
mod properties;

use std::sync::Arc;

use self::expression::Formula;
pub(crate) use self::presets::presets;
use self::presets::{BLANK, Preset};
use crate::engine::{EngineKind, RapierTuning};
use crate::robot::{Joint, Robot, RobotFile};
use crate::{Batch, Entry, Error, Family, Settings, Simulator, Spaces, Task, Tasks};

/// The first variables of every formula. The task's values follow, then `qpos`, then `qvel`.
const ROOT: [&str; 11] = ["x", "y", "z", "vx", "vy", "vz", "roll", "pitch", "yaw", "control_cost", "time"];
const SCALES: [Scale; 3] = [
    Scale { name: "mass_scale", least: 1e-3 },
    Scale { name: "friction_scale", least: 0.0 },
    Scale { name: "motor_scale", least: -1e6 },
];

/// A task value that changes the physics.
struct Scale {
    name: &'static str,
    /// The least that it may be.
    least: f64,
}

pub(crate) fn entry() -> Entry {
    Entry::new("robot", "a robot file and a reward formula", |env| {
        let given = env.text("robot", None, "the path of an MJCF file")?;
        let path = env.folder().join(given);
        let RobotFile { robot, text } =
            RobotFile::read(&path).map_err(|cause| Error::Input(format!("`env.robot`: {cause}")))?;
        let kept = format!("robot/{}", path.file_name().unwrap_or_default().display());
        env.resolve_as("robot", kept.clone());
        FormulaFamily::read(env, robot, &BLANK, vec![(kept, text)])
    })
}

struct FormulaFamily {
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

impl FormulaFamily {
    fn read(
        env: &mut Settings,
        robot: Robot,
        preset: &Preset,
        files: Vec<(String, String)>,
    ) -> Result<Box<dyn Family>, Error> {
        let engine = EngineKind::read(env, RapierTuning::GENERAL)?;
        let warnings = engine.warnings(&robot)?;
        let substeps = env.count("frame_skip", preset.frame_skip, 1..=1000)?;
        let horizon = env.horizon(preset.horizon)?;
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
        let positions = robot.nq();
        let velocities = robot.nv();
        let horizontal = robot.horizontal_coordinates();
        let first = names.len() - positions - velocities;
        let mut observation = Vec::new();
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
        } else if let Some(scale) = SCALES.iter().find(|scale| scale.name == name && least < scale.least) {
            return wrong(&format!("can be {least}: expected at least {}", scale.least));
        }
        names.push(name.to_owned());
    }
    for (suffix, size_of) in [("", Joint::nq as fn(&Joint) -> usize), ("_vel", Joint::nv)] {
        for joint in robot.links.iter().map(|link| &link.joint) {
            match size_of(joint) {
                1 if !joint.name.is_empty() => names.push(format!("{}{suffix}", joint.name)),
                size => names.resize(names.len() + size, String::new()),
            }
        }
    }
    Ok(names)
}

impl Family for Arc<FormulaFamily> {
    fn spaces(&self) -> &Spaces {
        &self.spaces
    }

    fn task(&self, seed: u64) -> Task {
        self.tasks.task(seed)
    }

    fn batch(&self, slots: usize) -> Result<Box<dyn Batch>, Error> {
        Ok(Box::new(batch::FormulaBatch::new(self.clone(), slots)?))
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
