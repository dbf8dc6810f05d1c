//! The locomotion tasks that papers report on, as katerakelly/oyster (PEARL), lmzintgraf/varibad and
//! cbfinn/maml_rl define them. Contact forces count as zero, as they were on MuJoCo 2.0.

use std::f64::consts::TAU;

use super::noise::ResetNoise;
use super::presets::{Listed, Preset, along_x};
use crate::{Draw, Target, Task};

fn either_way() -> Vec<(&'static str, Draw)> {
    vec![("goal", Draw::Choice(vec![-1.0, 1.0]))]
}

/// At the angle `goal`.
fn at_angle(task: &Task) -> Option<Target> {
    task.value("goal").ok().map(Target::Direction)
}

/// An ant's noise, with that on its positions.
fn ant_noise(qpos: Draw) -> ResetNoise {
    ResetNoise::Drawn { qpos, qvel: Draw::Normal(vec![0.0, 0.1]) }
}

fn ants() -> [Listed; 3] {
    let ant = Preset {
        robot: include_str!("../../../robots/gym-ant.xml"),
        healthy: "0.2 <= z <= 1",
        reset_noise: ant_noise(Draw::Uniform(vec![-0.1, 0.1])),
        tasks: either_way(),
        ..Preset::default()
    };
    let straight =
        Preset { reward: Some("goal * vx + 1 - 0.5 * control_cost"), target: along_x, ..ant.clone() };
    let angled = Preset {
        reward: Some("cos(goal) * vx + sin(goal) * vy + 1 - 0.5 * control_cost"),
        target: at_angle,
        ..ant.clone()
    };
    let goal = Preset {
        reward: Some("-abs(x - goal_x) - abs(y - goal_y) - 0.1 * control_cost"),
        healthy: "true",
        observation: &["qpos", "qvel"],
        tasks: vec![("goal", Draw::Disc(3.0))],
        ..ant
    };
    [
        ("ant-dir-pearl-v1", "Gym's ant runs forward or backward; PEARL's protocol", straight),
        ("ant-dir-varibad-v1", "Gym's ant runs at ±1 radian; VariBAD's protocol", angled),
        ("ant-goal-pearl-v1", "Gym's ant walks to a point within 3 m; PEARL's protocol", goal),
    ]
}

fn maml_ants() -> [Listed; 2] {
    let direction = Preset {
        robot: include_str!("../../../robots/maml-ant.xml"),
        keyframe: Some("start"),
        frame_skip: 1,
        reward: Some("goal * com_vx_now + 0.05 - 0.005 * control_cost"),
        healthy: "0.2 <= z <= 1",
        observation: &["qpos", "qvel"],
        reset_noise: ant_noise(Draw::Normal(vec![0.0, 0.01])),
        tasks: either_way(),
        target: along_x,
        ..Preset::default()
    };
    let velocity = Preset {
        reward: Some("1 - abs(com_vx_now - goal) + 0.05 - 0.005 * control_cost"),
        tasks: vec![("goal", Draw::Uniform(vec![0.0, 3.0]))],
        ..direction.clone()
    };
    [
        ("ant-dir-maml-v1", "an ant runs forward or backward; the MAML paper's protocol", direction),
        ("ant-vel-maml-v1", "an ant runs at 0 to 3 m/s; the MAML paper's protocol", velocity),
    ]
}

fn humanoid() -> Listed {
    let preset = Preset {
        robot: include_str!("../../../robots/gym-humanoid.xml"),
        reward: Some("1.25 * (cos(goal) * com_vx + sin(goal) * com_vy) + 5 - 0.1 * control_cost"),
        healthy: "1 <= z <= 2",
        // The last three stand in for `cinert` and `cvel`, from which they follow.
        observation: &["posture", "qvel", "com_vx_now", "com_vy_now", "com_vz_now"],
        reset_noise: ResetNoise::Within(0.01),
        scales_actions: true,
        tasks: vec![("goal", Draw::Uniform(vec![0.0, TAU]))],
        target: at_angle,
        ..Preset::default()
    };
    ("humanoid-dir-pearl-v1", "Gym's humanoid runs in any direction; PEARL's protocol", preset)
}

/// The observation of a planar robot with these `$joint`s: its posture, and its velocities within ±10.
macro_rules! clipped {
    ($($joint:literal),*) => { &["posture", $(concat!("clip(", $joint, "_vel, -10, 10)")),*] };
}

fn random_parameters() -> [Listed; 2] {
    let powers_of = |base: f64| Draw::LogUniform(vec![base.powi(-3), base.powi(3)]);
    let walker = Preset {
        robot: include_str!("../../../robots/gym-walker.xml"),
        frame_skip: 4,
        reward: Some("vx + 1 - 0.001 * control_cost"),
        healthy: "0.8 < z < 2 && abs(pitch) < 1",
        observation: clipped!(
            "x",
            "z",
            "pitch",
            "right_hip",
            "right_knee",
            "right_ankle",
            "left_hip",
            "left_knee",
            "left_ankle"
        ),
        tasks: vec![
            ("each_mass_scale", powers_of(1.5)),
            ("each_inertia_scale", powers_of(1.5)),
            ("each_friction_scale", powers_of(1.5)),
            ("each_damping_scale", powers_of(1.3)),
        ],
        ..Preset::default()
    };
    let hopper = Preset {
        robot: include_str!("../../../robots/gym-hopper.xml"),
        healthy: "z > 0.7 && abs(pitch) < 0.2 && abs(x_vel) < 100 && abs(z_vel) < 100 && abs(pitch_vel) < 100 \
            && abs(hip_vel) < 100 && abs(knee_vel) < 100 && abs(ankle_vel) < 100",
        observation: clipped!("x", "z", "pitch", "hip", "knee", "ankle"),
        ..walker.clone()
    };
    [
        (
            "walker-params-pearl-v1",
            "Gym's walker runs with unknown masses, friction and damping; PEARL's protocol",
            walker,
        ),
        ("hopper-params-pearl-v1", "Gym's hopper does the same", hopper),
    ]
}

pub(super) fn tasks() -> impl Iterator<Item = Listed> {
    ants().into_iter().chain([humanoid()]).chain(random_parameters()).chain(maml_ants())
}
