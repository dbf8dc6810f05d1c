//! A user's robot file and formulas, and the built-in robots that are written the same way.

use crate::{Desk, in_repository};

const SMALL: &str = "--set iterations=2 --set batch.tasks=3 --set batch.episodes=3 --set env.horizon=15 --set agent.hidden=[8,8]";

/// The example's robot, with its motors in a file of their own one folder up.
fn desk() -> Desk {
    let desk = Desk::new();
    desk.copy(&in_repository("examples/robot"), "mine/pogo");
    let whole = desk.read("mine/pogo/pogo.xml");
    let (body, motors) = whole.split_at(whole.find("<actuator>").unwrap());
    desk.write("mine/motors.xml", format!("\u{feff}<mujoco>{motors}").replace('\n', "\r\n"));
    desk.write("mine/pogo/pogo.xml", format!("{body}<include file='../motors.xml'/></mujoco>"));
    desk
}

#[test]
fn a_run_keeps_its_robot_and_works_with_every_command_and_agent() {
    for (kind, engine) in [("dams", "simd"), ("maml", "rapier"), ("bruno", "simd")] {
        let desk = desk();
        let flags =
            format!("{SMALL} --engine {engine} --set agent.kind={kind} --set agent.bruno.model_steps=2");
        desk.run(&format!("train mine/pogo/pogo.toml --out unbroken {flags} --set iterations=3"));
        desk.run(&format!("sweep mine/pogo/pogo.toml --out sweep --seeds 0 {flags}"));
        std::fs::remove_dir_all(desk.path("mine")).unwrap();
        std::fs::rename(desk.path("sweep/seed=0"), desk.path("moved")).unwrap();
        desk.run("train --resume moved --set iterations=3");
        desk.assert_same_run("moved", "unbroken");
        assert_eq!(desk.json("eval moved --tasks 2 --steps 1")["env"], "pogo.xml");
        for line in [
            "report moved --out r.html --tasks 2",
            "render moved --out r.gif --task mass_scale=2",
            "export moved --out r.safetensors",
        ] {
            desk.run(line);
        }
    }
}

#[test]
fn robots_with_one_name_are_not_taken_for_the_same() {
    let desk = desk();
    desk.run(&format!("train mine/pogo/pogo.toml --out one {SMALL}"));
    desk.write("mine/motors.xml", desk.read("mine/motors.xml").replace("200", "100"));
    desk.run(&format!("train mine/pogo/pogo.toml --out other --seed 1 {SMALL}"));
    desk.refuses("eval one other", "`env.robot_checksum`");
    desk.write("one/robot/pogo.xml", desk.read("other/robot/pogo.xml"));
    desk.refuses("train --resume one", "`env.robot_checksum`");
}

#[test]
fn formulas_see_the_state_the_controls_and_the_task() {
    let desk = desk();
    let formulas = "--set 'env.observation=[\"x\", \"z\", \"hip\", \"hip_vel\", \"qpos\", \"qvel\"]' --set 'env.healthy=time < 0.1' \
                    --set 'env.reward=vx + 10 * goal - control_cost'";
    desk.run(&format!("train mine/pogo/pogo.toml --out run {SMALL} {formulas}"));
    desk.run("eval run --tasks 1 --episodes 1 --steps 0 --trajectories episodes");
    let episode: serde_json::Value = serde_json::from_str(&desk.read("episodes")).unwrap();
    let rows = |key: &str| serde_json::from_value::<Vec<Vec<f64>>>(episode[key].clone()).unwrap();
    let seen = rows("observations");
    let goal = episode["task"]["goal"].as_f64().unwrap();
    assert!(seen.len() == 5 && episode["terminated"] == true);
    for (step, (pair, action)) in seen.windows(2).zip(rows("actions")).enumerate() {
        let now = &pair[1];
        let effort = action.iter().map(|part| part.clamp(-1.0, 1.0).powi(2)).sum::<f64>();
        assert!(
            (now[0] - now[4]).abs() + (now[1] - now[5] - 0.65).abs() < 1e-6
                && (now[2], now[3]) == (now[7], now[12])
        );
        assert!(
            (episode["rewards"][step].as_f64().unwrap()
                - ((now[0] - pair[0][0]) / 0.02 + 10.0 * goal - effort))
                .abs()
                < 1e-3
        );
    }
}

#[test]
fn what_is_wrong_with_a_description_is_named() {
    let desk = desk();
    desk.write("loop.xml", "<mujoco><include file='loop.xml'/></mujoco>");
    for (setting, part) in [
        ("env.robot=nowhere.xml", "nowhere.xml"),
        ("env.robot=loop.xml", "includes itself"),
        ("env.robot=tiny.toml", "not XML"),
        ("'env.reward=vx - gaol'", "did you mean `goal`?"),
        ("'env.healthy=z >'", "`env.healthy` is \"z >\""),
        ("env.task.hip={choice=[1]}", "robot's own variables"),
        ("env.task.mass_scale={uniform=[0,1]}", "can be 0"),
        ("env.frameskip=2", "did you mean `frame_skip`?"),
    ] {
        desk.refuses(&format!("train mine/pogo/pogo.toml --set {setting}"), part);
    }
    desk.refuses("train ant-dir --engine planar", "write \"simd\"");
    assert!(
        desk.ends(1, "train mine/pogo/pogo.toml --set 'env.reward=sqrt(-z)'")
            .1
            .contains("`env.reward` gave NaN")
    );
}

#[test]
fn env_check_passes_the_built_in_families_and_says_what_to_fix() {
    let desk = desk();
    for config in ["ant-dir", "ant-goal", "walker-params --engine simd", "mine/pogo/pogo.toml"] {
        let checkup = desk.json(&format!("env check {config}"));
        assert!(
            checkup["findings"] == serde_json::json!([]) && checkup["steps_per_second"].as_f64() > Some(0.0),
            "{checkup}"
        );
    }
    let ignored = "--set env.reward=vx --set env.task={goal={uniform=[0,1]}}";
    assert!(
        desk.ends(2, &format!("env check mine/pogo/pogo.toml {ignored}"))
            .0
            .contains("fix: make the task reach the reward")
    );
    assert!(
        desk.run("env check mine/pogo/pogo.toml --set 'env.healthy=z > 9'")
            .contains("ends at its first step")
    );
}
