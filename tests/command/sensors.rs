//! What formulas can read of a robot, and what tasks can do to it, on bodies whose motion is known.

use serde::Deserialize;

use crate::Desk;

/// A ball of 2 kg on a wheel's axle, which starts 0.2 m above the floor. A step takes 0.01 s.
const BALL: &str = r#"<mujoco><compiler angle="radian"/><option timestep="0.001"/>
<worldbody><geom name="floor" type="plane" size="0 0 1" condim="1"/>
<body pos="0 0 0.3"><joint name="x" type="slide" axis="1 0 0"/><joint name="z" type="slide" axis="0 0 1"/>
<joint name="pitch" axis="0 1 0"/><geom name="ball" size="0.1" mass="2" condim="1"/><site name="tip" pos="0.5 0 0"/></body>
</worldbody><actuator><motor name="push" joint="x" gear="4"/><motor name="spin" joint="pitch" gear="0.2"/></actuator>
<keyframe><key name="spinning" qvel="1 0 3"/></keyframe></mujoco>"#;

#[derive(Deserialize)]
struct Episode {
    observations: Vec<Vec<f64>>,
    actions: Vec<Vec<f64>>,
}

/// An episode of an untrained agent on each engine, with more `keys` of `[env]`.
fn episodes(robot: &str, keys: &str) -> [Episode; 2] {
    let desk = Desk::new();
    desk.write("ball.xml", robot);
    let config = "iterations = 0\nagent.kind = 'multitask'\n[env]\nrobot = 'ball.xml'\nframe_skip = 10";
    desk.write("ball.toml", format!("{config}\nhorizon = 61\nreset_noise = 0\nreward = '0'\n{keys}"));
    ["rapier", "simd"].map(|engine| {
        desk.run(&format!("train ball.toml --out {engine} --engine {engine}"));
        desk.run(&format!("eval {engine} --tasks 1 --episodes 1 --steps 0 --trajectories {engine}.jsonl"));
        serde_json::from_str(&desk.read(&format!("{engine}.jsonl"))).unwrap()
    })
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4), "{found:?} and {expected:?}");
}

#[test]
fn sites_and_the_bodys_frame_turn_with_it() {
    let keys = r#"keyframe = "spinning"
        observation = ["qpos", "qvel", "site_x('tip')", "site_z('tip')", "site_vx('tip')", "site_vz('tip')",
            "body_vx", "body_vz", "wx", "wy", "gravity_x", "gravity_z", "pose_cost"]"#;
    for row in episodes(BALL, keys).iter().flat_map(|episode| &episode.observations) {
        let [x, z, pitch, vx, vz, spin] = row[..6].try_into().unwrap();
        let (sin, cos) = f64::sin_cos(pitch);
        let tip = [x + 0.5 * cos, 0.3 + z - 0.5 * sin, vx - 0.5 * sin * spin, vz - 0.5 * cos * spin];
        assert_near(&row[6..10], &tip);
        assert_near(
            &row[10..],
            &[cos * vx - sin * vz, sin * vx + cos * vz, 0.0, spin, sin, -cos, x * x + pitch * pitch],
        );
    }
}

#[test]
fn a_foot_is_in_the_air_until_it_lands() {
    for Episode { observations, .. } in
        episodes(BALL, r#"observation = ["contact('ball')", "air_time('ball')"]"#)
    {
        // The fall takes 0.202 s. The step that lands still has the whole flight's time, for a reward to pay.
        assert_near(&observations[20], &[0.0, 0.2]);
        assert_near(&observations[21], &[1.0, 0.21]);
        assert_near(&observations[60], &[1.0, 0.0]);
    }
}

#[test]
fn an_action_reaches_its_motor_late_and_scaled() {
    let keys = r#"action_delay = 2
        observation = ["x_vel", "torque('push')", "torque_cost", "last_action", "action_change"]
        task = { push_motor_scale = { choice = [-0.5] }, one_motor_scale = { choice = [0] }, one_motor = { choice = [1] } }"#;
    for Episode { observations, actions } in episodes(BALL, keys) {
        for step in 2..60 {
            let force = -0.5 * 4.0 * actions[step - 2][0];
            let change = actions[step].iter().zip(&actions[step - 1]).map(|(a, b)| (a - b).powi(2)).sum();
            let speed = observations[step][0] + 0.01 * force / 2.0;
            let expected = [speed, force, force * force, actions[step][0], actions[step][1], change];
            assert_near(&observations[step + 1], &expected);
        }
        assert!(observations[2][0] == 0.0 && observations[60][0] != 0.0);
    }
}

#[test]
fn a_ball_slides_down_a_slope_under_its_own_gravity() {
    let keys = "observation = ['x_vel']
        task = { motor_scale = { choice = [0] }, slope = { choice = [0.2] }, gravity_scale = { choice = [0.5] } }";
    for Episode { observations, .. } in episodes(BALL, keys) {
        assert_near(&observations[60], &[-0.6 * 0.5 * 9.81 * 0.2_f64.sin()]);
    }
}

#[test]
fn commands_are_drawn_again_and_sensors_are_noisy() {
    let keys = "observation = ['pace', 'time', 'time']\nobservation_noise = [0, 0, 0.5]
        command.pace = { uniform = [1, 2] }\ncommand_changes = 0.3";
    for Episode { observations, .. } in episodes(BALL, keys) {
        let changes = observations.windows(2).filter(|pair| pair[0][0] != pair[1][0]).count();
        assert!((8..30).contains(&changes) && observations.iter().all(|row| (1.0..2.0).contains(&row[0])));
        let variance = observations.iter().map(|row| (row[2] - row[1]).powi(2)).sum::<f64>() / 61.0;
        assert!((0.35..0.65).contains(&variance.sqrt()), "{variance}");
        assert_near(&observations[50][1..2], &[0.5]);
    }
}

#[test]
fn a_new_policy_holds_a_servo_in_the_keyframes_pose() {
    let robot = BALL
        .replace(
            r#"<motor name="spin" joint="pitch" gear="0.2"/>"#,
            r#"<position joint="pitch" kp="2" kv="0.3" ctrlrange="-1 3"/>"#,
        )
        .replace(r#"qvel="1 0 3""#, r#"qpos="0 0 2" ctrl="0 2""#);
    for Episode { observations, .. } in episodes(&robot, "keyframe = 'spinning'\nobservation = ['qpos']") {
        assert!((observations[60][2] - 2.0).abs() < 0.3, "{:?}", observations[60]);
    }
}

#[test]
fn a_run_keeps_its_height_field_and_its_meshes_and_a_task_scales_the_ground() {
    let desk = Desk::new();
    let assets = r#"<compiler meshdir="elsewhere"/><asset><hfield name="hills" nrow="2" ncol="3" size="2 2 0.1 1"
        elevation="0 1 1 0 1 1"/><mesh file="rock.obj"/></asset><option"#;
    let robot = BALL
        .replace("<option", assets)
        .replace(r#"type="plane" size="0 0 1""#, r#"type="hfield" hfield="hills" pos="-1 0 0""#);
    let rock = r#"<inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/><geom type="mesh" mesh="rock"/><site"#;
    desk.write("ball.xml", robot.replace("<site", rock));
    desk.write(
        "elsewhere/rock.obj",
        "\u{feff}v 0 0 0\r\nv .01 0 0\r\nv 0 .01 0\r\nv 0 0 .01\r\nf 1 2 3\r\nf 1 2 4\r\n",
    );
    desk.write(
        "ball.toml",
        "iterations = 0\n[env]\nrobot = 'ball.xml'\nreward = 'z * (time > 0.9975)'\nframe_skip = 5
        task = { roughness_scale = { uniform = [0, 2] }, motor_scale = { choice = [0] } }",
    );
    desk.refuses("train ball.toml --engine simd", "use the rapier engine");
    desk.run("train ball.toml --out run");
    std::fs::remove_dir_all(desk.path("elsewhere")).unwrap();
    for roughness in [0.0, 1.5] {
        let height = desk.means(&format!("run --steps 0 --tasks 2 --task roughness_scale={roughness}"))[0];
        assert!((height - 0.1 - 0.1 * roughness).abs() < 2e-3, "{height}");
    }
    desk.refuses("train ball.toml", "rock.obj");
    desk.write("ball.xml", "<robot name='arm'><link name='base'/></robot>");
    desk.refuses("train ball.toml", "this is a URDF file");
}
