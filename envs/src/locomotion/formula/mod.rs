//! Families that a robot file and a few formulas describe, with no code.

mod batch;
mod controls;
mod divergence;
mod expression;
mod noise;
mod observation;
mod presets;
#[cfg(test)]
mod properties;
mod scales;
mod sensors;
mod suite;
mod variables;

use std::sync::Arc;

use self::expression::Formula;
use self::noise::ResetNoise;
use self::observation::Observation;
use self::presets::Preset;
use self::scales::PartScales;
use self::sensors::Sensor;
use self::variables::Variables;
use crate::engine::EngineKind;
use crate::robot::{Integrator, Keyframe, Robot, RobotFile};
use crate::{Batch, Entry, Error, Family, Names, Settings, Simulator, Spaces, Target, Task, Tasks};

/// The built-in ids that are written as a user would write them: a robot file and formulas.
pub(crate) fn presets() -> impl Iterator<Item = Entry> {
    presets::own().into_iter().chain(suite::tasks()).map(|(id, description, preset)| {
        let mut entry = Entry::new(id, description, move |env| {
            let RobotFile { robot, start, .. } = RobotFile::built_in(preset.robot, preset.keyframe);
            FormulaFamily::read(env, robot, start, &preset, vec![])
        });
        entry.protocol = "agent = { hidden = [64, 64], activation = 'tanh' }";
        entry
    })
}

pub(crate) fn entry() -> Entry {
    Entry::new("robot", "a robot file and a reward formula", |env| {
        let given = env.text("robot", None, "the path of an MJCF file")?;
        let path = env.folder().join(given);
        let keyframe = env.text("keyframe", Some(""), "the name of one of the file's keyframes")?;
        let keyframe = Some(&*keyframe).filter(|name| !name.is_empty());
        let RobotFile { robot, mut start, text } = RobotFile::read(&path, keyframe)
            .map_err(|cause| Error::Input(format!("`env.robot`: {cause}")))?;
        if keyframe.is_some() && !env.flag("keyframe_ctrl", true)? {
            start.controls.clear();
        }
        let kept = format!("robot/{}", path.file_name().unwrap_or_default().display());
        env.resolve_as("robot", kept.clone());
        FormulaFamily::read(env, robot, start, &Preset::default(), vec![(kept, text)])
    })
}

struct FormulaFamily {
    robot: Robot,
    engine: EngineKind,
    substeps: usize,
    spaces: Spaces,
    tasks: Tasks,
    /// The names of a task's values, in the order of their variables.
    values: Vec<String>,
    scales: PartScales,
    target: fn(&Task) -> Option<Target>,
    reward: Formula,
    healthy: Formula,
    observation: Observation,
    sensors: Vec<Sensor>,
    /// What is drawn anew for each episode, and with this chance in each step; and the names of that.
    commands: Tasks,
    command_changes: f64,
    command_names: Vec<String>,
    /// The steps until an action acts, and the controls until the first does.
    delay: usize,
    rest: Vec<f32>,
    start: Keyframe,
    reset_noise: ResetNoise,
    warnings: Vec<String>,
    files: Vec<(String, String)>,
}

impl FormulaFamily {
    fn read(
        env: &mut Settings,
        mut robot: Robot,
        start: Keyframe,
        preset: &Preset,
        files: Vec<(String, String)>,
    ) -> Result<Box<dyn Family>, Error> {
        let engine = EngineKind::read(env)?;
        engine.require_fit(&robot)?;
        let integrators = [("euler", Integrator::Euler), ("rk4", Integrator::RungeKutta)];
        let integrator = env.optional("integrator", |env, key| env.choice(key, None, &integrators))?;
        robot.integrator = integrator.unwrap_or(robot.integrator);
        let mut warnings = engine.warnings(&robot);
        // Gym's robots start outside their limits, and the published tasks keep that.
        warnings.extend(start.outside_limits(&robot).filter(|_| preset.robot.is_empty()));
        let substeps = env.count("frame_skip", preset.frame_skip, 1..=1000)?;
        let horizon = env.horizon(preset.horizon)?;
        let reward = env.text("reward", preset.reward, "a formula such as \"vx - 0.01 * control_cost\"")?;
        let healthy = env.text("healthy", Some(preset.healthy), "a formula such as \"z > 0.8\"")?;
        let usual: Vec<_> = preset.observation.iter().map(|part| part.to_string()).collect();
        let expected = "a list of formulas, \"qpos\", \"posture\", \"qvel\" and \"last_action\"";
        let parts = env.checked("observation", usual, expected, |parts| (1..=4096).contains(&parts.len()))?;
        let reset_noise = ResetNoise::read(env, preset.reset_noise.clone())?;
        let mut tasks = Tasks::read_open(env, "task", preset.tasks.clone())?;
        let scales = PartScales::read(&robot, &mut tasks)?;
        let values: Vec<_> = tasks.least().map(|(name, _)| name).collect();
        let task_changes = env.chance("task_changes")?;
        let commands =
            env.optional("command", |env, key| Tasks::read_open(env, key, vec![]))?.unwrap_or_default();
        let command_names: Vec<_> = commands.least().map(|(name, _)| name).collect();
        let command_changes = env.used_if(!command_names.is_empty(), |env| env.chance("command_changes"))?;
        let delay = env.optional("action_delay", |env, key| env.count(key, 0, 0..=1000))?.unwrap_or(0);

        let mut variables = Variables::new(&robot, &values, &command_names)?;
        let observation = Observation::read(env, &parts, &robot, &mut variables)?;
        let reward = variables.parse("reward", &reward)?;
        let healthy = variables.parse("healthy", &healthy)?;
        warnings.extend(variables.warnings(&robot));
        robot.senses_contacts = variables.sensors.iter().any(|sensor| sensor.needs_contacts());
        let bounds =
            robot.motors.iter().map(|motor| motor.control_range.map(|end| end as f32).into()).collect();
        Ok(Box::new(Arc::new(Self {
            spaces: Spaces {
                scales_actions: preset.scales_actions,
                step_seconds: Some(robot.timestep * substeps as f64),
                action_centres: controls::centres(&robot, &start.controls),
                task_changes,
                ..Spaces::new(observation.size(), bounds, horizon)
            },
            rest: controls::at_rest(&robot, &start.controls),
            sensors: variables.sensors,
            commands,
            command_changes,
            command_names,
            delay,
            reward,
            healthy,
            robot,
            engine,
            substeps,
            tasks,
            values,
            scales,
            target: preset.target,
            observation,
            start,
            reset_noise,
            warnings,
            files,
        })))
    }

    fn step_seconds(&self) -> f64 {
        self.robot.timestep * self.substeps as f64
    }
}

impl Family for Arc<FormulaFamily> {
    fn spaces(&self) -> &Spaces {
        &self.spaces
    }

    fn task(&self, seed: u64) -> Task {
        self.tasks.task(seed)
    }

    fn batch(&self, slots: usize) -> Result<Box<dyn Batch>, Error> {
        Ok(Box::new(batch::FormulaBatch::new(self.clone(), slots)))
    }

    fn simulator(&self) -> Option<Simulator> {
        Some(Simulator::new(&self.robot, self.engine, self.substeps, 1.0))
    }

    fn names(&self) -> Names {
        let action = self.robot.motors.iter().map(|motor| motor.name.clone()).collect();
        Names { observation: self.observation.names(), action }
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    fn memory(&self) -> f64 {
        EngineKind::memory(&self.robot)
    }

    fn files(&self) -> Vec<(String, String)> {
        self.files.clone()
    }
}
