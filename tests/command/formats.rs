//! What a release has saved opens in every later one. The fixtures are never made again.

use quickpaw::bayes::{Bruno, Device};

use crate::{Desk, in_repository};

#[test]
fn runs_sweeps_and_policies_of_format_1_open_whole() {
    let desk = Desk::new();
    desk.copy(&in_repository("tests/fixtures/format-1"), ".");
    let expected: serde_json::Value = serde_json::from_str(&desk.read("expected.json")).unwrap();
    let numbers = |key: &str| serde_json::from_value::<Vec<f64>>(expected[key].clone()).unwrap();
    let assert_near = |found: Vec<f64>, key: &str| {
        assert_eq!(found.len(), numbers(key).len());
        // After DAMS's first step, that release pooled such small batches wrongly.
        let found = if key == "dams" { &found[..2] } else { &found };
        assert!(found.iter().zip(numbers(key)).all(|(a, b)| (a - b).abs() < 1e-3), "{key}: {found:?}");
    };
    let action = quickpaw::load_policy(desk.path("policy.safetensors")).unwrap().act(&[0.3, -0.2]).unwrap();
    assert_near(action.into_iter().map(f64::from).collect(), "action");

    let sweep = "sweep tiny.toml --out sweep --seeds 0 --vary agent.kind=dams,maml";
    assert!(desk.ends(0, sweep).1.contains("2 runs, of which 0 unfinished"));
    for kind in ["dams", "maml"] {
        let run = format!("sweep/agent.kind={kind}_seed=0");
        assert_near(desk.means(&format!("{run} --tasks 2")), kind);
        let rows = desk.column(&run, "return_post");
        desk.run(&format!("train --resume {run} --set iterations=3"));
        assert_eq!(desk.column(&run, "return_post").split_last().unwrap().1, rows);
    }
}

#[test]
fn a_bruno_run_on_a_robot_file_and_a_model_of_format_1_open_whole() {
    let desk = Desk::new();
    desk.copy(&in_repository("tests/fixtures/format-1-bruno"), ".");
    let means = desk.means("run --tasks 2");
    assert!(
        [5.6396, 5.7558, 5.7640, 5.7313].iter().zip(&means).all(|(a, b)| (a - b).abs() < 1e-3),
        "{means:?}"
    );
    desk.run("train --resume run --set iterations=3");

    let model =
        Bruno::load(&std::fs::read(desk.path("model.safetensors")).unwrap(), &Device::exact()).unwrap();
    let score = model.score(&model.process().prior(), &[0.5; 16], &[0.0, 1.0, 0.0, 1.0])[0];
    assert!((score + 16.629_209).abs() < 1e-5, "{score}");
}

#[test]
fn a_run_with_a_learned_context_a_value_network_and_ppo_opens_whole() {
    let desk = Desk::new();
    desk.copy(&in_repository("tests/fixtures/format-1-oneshot"), ".");
    let means = desk.means("run --tasks 2");
    assert!(
        [-2.9663, -2.9661, -2.9663, -2.9663].iter().zip(&means).all(|(a, b)| (a - b).abs() < 1e-3),
        "{means:?}"
    );
    desk.run("train --resume run --set env_steps=120");
    assert_eq!(desk.column("run", "env_steps"), [40.0, 80.0, 120.0]);
}

#[test]
fn runs_with_a_gru_or_a_replay_buffer_and_a_squashed_policy_of_format_2_open_whole() {
    let desk = Desk::new();
    desk.copy(&in_repository("tests/fixtures/format-2"), ".");
    let action = quickpaw::load_policy(desk.path("policy.safetensors")).unwrap().act(&[0.3, -0.2]).unwrap();
    assert!((action[0] - 0.002_613).abs() < 1e-6 && (action[1] + 0.000_925).abs() < 1e-6, "{action:?}");
    for (run, expected) in [
        ("pearl", [-1.2948, -1.2982, -1.2972, -1.2974]),
        ("rl2", [-1.2265, -1.2869, -1.1805, -1.192]),
        ("varibad", [-1.3354, -1.3251, -1.3186, -1.3199]),
    ] {
        let means = desk.means(&format!("{run} --tasks 2"));
        assert!(expected.iter().zip(&means).all(|(a, b)| (a - b).abs() < 1e-3), "{run}: {means:?}");
        desk.run(&format!("train --resume {run} --set iterations=3"));
        assert_eq!(desk.column(run, "env_steps"), [20.0, 40.0, 60.0]);
    }
}
