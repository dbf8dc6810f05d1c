//! The defaults of a formula family's keys, and the ids on our own robots.

use std::f64::consts::PI;

use super::noise::ResetNoise;
use super::scales::WHOLE;
use crate::{Draw, Target, Task};

#[derive(Clone)]
pub(super) struct Preset {
    /// The text of a built-in robot.
    pub robot: &'static str,
    pub keyframe: Option<&'static str>,
    pub frame_skip: usize,
    pub horizon: usize,
    pub reward: Option<&'static str>,
    pub healthy: &'static str,
    pub observation: &'static [&'static str],
    pub reset_noise: ResetNoise,
    pub scales_actions: bool,
    pub tasks: Vec<(&'static str, Draw)>,
    /// What pictures show of a task.
    pub target: fn(&Task) -> Option<Target>,
}

/// An id, its description, and its keys.
pub(super) type Listed = (&'static str, &'static str, Preset);

/// The defaults for a user's robot.
impl Default for Preset {
    fn default() -> Self {
        Self {
            robot: "",
            keyframe: None,
            frame_skip: 5,
            horizon: 200,
            reward: None,
            healthy: "true",
            observation: &["posture", "qvel"],
            reset_noise: ResetNoise::Within(0.005),
            scales_actions: false,
            tasks: vec![],
            target: |task| match ["goal_x", "goal_y", "goal_angle"].map(|name| task.value(name).ok()) {
                [Some(x), Some(y), _] => Some(Target::Point([x, y])),
                [.., angle] => angle.map(Target::Direction),
            },
        }
    }
}

/// Along x, by the sign of `goal`.
pub(super) fn along_x(task: &Task) -> Option<Target> {
    Some(Target::Direction(if task.value("goal").ok()? < 0.0 { PI } else { 0.0 }))
}

pub(super) fn own() -> [Listed; 4] {
    let ant = Preset {
        robot: include_str!("../../../robots/ant.xml"),
        frame_skip: 2,
        horizon: 100,
        reset_noise: ResetNoise::Within(0.05),
        ..Preset::default()
    };
    let direction = Preset {
        reward: Some("goal * vx + 0.1 - 0.01 * control_cost"),
        healthy: "abs(roll) < 1.3 && abs(pitch) < 1.3",
        tasks: vec![("goal", Draw::Choice(vec![-1.0, 1.0]))],
        target: along_x,
        ..ant.clone()
    };
    // The reward is never positive, so an episode that could end early would be worth ending.
    let goal = Preset {
        reward: Some("-hypot(x - goal_x, y - goal_y) - 0.01 * control_cost"),
        observation: &["qpos", "qvel"],
        tasks: ["goal_x", "goal_y"].map(|name| (name, Draw::Uniform(vec![-3.0, 3.0]))).into(),
        ..ant
    };
    let walker = Preset {
        robot: include_str!("../../../robots/walker.xml"),
        frame_skip: 4,
        reward: Some("vx + 1 - 0.001 * control_cost"),
        healthy: "z > 0.7 && abs(pitch) < 1",
        tasks: WHOLE.map(|(name, _)| (name, Draw::Uniform(vec![0.6, 1.4]))).into(),
        ..Preset::default()
    };
    let reversed = Preset {
        robot: include_str!("../../../robots/cheetah.xml"),
        reward: Some("vx - 0.05 * control_cost"),
        reset_noise: ResetNoise::Drawn {
            qpos: Draw::Uniform(vec![-0.1, 0.1]),
            qvel: Draw::Normal(vec![0.0, 0.1]),
        },
        tasks: vec![("each_motor_scale", Draw::Choice(vec![-1.0, 1.0]))],
        ..Preset::default()
    };
    [
        ("cheetah-reversed-v1", "run forward, with each motor perhaps wired backward", reversed),
        ("ant-dir-v1", "four legs in 3D walk forward or backward", direction),
        ("ant-goal-v1", "four legs in 3D walk to a point", goal),
        ("walker-params-v1", "two legs walk with unknown mass, friction and strength", walker),
    ]
}
