//! The built-in ids that are written as a user would write them: a robot file and formulas.

use super::FormulaFamily;
use super::variables::SCALES;
use crate::robot::{Keyframe, Robot};
use crate::{Draw, Entry};

/// The defaults of a formula family's keys.
pub(super) struct Preset {
    pub frame_skip: usize,
    pub horizon: usize,
    pub reward: Option<&'static str>,
    pub healthy: &'static str,
    pub observation: &'static [&'static str],
    pub reset_noise: f64,
    pub tasks: fn() -> Vec<(&'static str, Draw)>,
}

/// The defaults for a user's robot.
pub(super) const BLANK: Preset = Preset {
    frame_skip: 5,
    horizon: 200,
    reward: None,
    healthy: "true",
    observation: &["posture", "qvel"],
    reset_noise: 0.005,
    tasks: Vec::new,
};

const ANT_DIRECTION: Preset = Preset {
    frame_skip: 2,
    horizon: 100,
    reward: Some("goal * vx + 0.1 - 0.01 * control_cost"),
    healthy: "abs(roll) < 1.3 && abs(pitch) < 1.3",
    reset_noise: 0.05,
    tasks: || vec![("goal", Draw::Choice(vec![-1.0, 1.0]))],
    ..BLANK
};

/// The reward is never positive, so an episode that could end early would be worth ending.
const ANT_GOAL: Preset = Preset {
    reward: Some("-hypot(x - goal_x, y - goal_y) - 0.01 * control_cost"),
    healthy: "true",
    observation: &["qpos", "qvel"],
    tasks: || ["goal_x", "goal_y"].map(|name| (name, Draw::Uniform(vec![-3.0, 3.0]))).into(),
    ..ANT_DIRECTION
};

const WALKER: Preset = Preset {
    frame_skip: 4,
    reward: Some("vx + 1 - 0.001 * control_cost"),
    healthy: "z > 0.7 && abs(pitch) < 1",
    tasks: || SCALES.map(|scale| (scale.name, Draw::Uniform(vec![0.6, 1.4]))).into(),
    ..BLANK
};

pub(crate) fn presets() -> impl Iterator<Item = Entry> {
    let ant = include_str!("../../../robots/ant.xml");
    let walker = include_str!("../../../robots/walker.xml");
    [
        ("ant-dir-v1", "four legs in 3D walk forward or backward", ant, ANT_DIRECTION),
        ("ant-goal-v1", "four legs in 3D walk to a point", ant, ANT_GOAL),
        ("walker-params-v1", "two legs walk with unknown mass, friction and strength", walker, WALKER),
    ]
    .into_iter()
    .map(|(id, description, robot, preset)| {
        let mut entry = Entry::new(id, description, move |env| {
            let robot = Robot::built_in(robot);
            let start = Keyframe::at_rest(&robot);
            FormulaFamily::read(env, robot, start, &preset, vec![])
        });
        entry.defaults = "agent = { hidden = [64, 64], activation = 'tanh' }";
        entry
    })
}
