//! Sweeps, policies and models of older formats. The migrations' own tests cover the runs.

use quickpaw::bayes::{Bruno, Device};

use crate::{Desk, in_repository};

fn desk_of(fixtures: &str) -> Desk {
    let desk = Desk::new();
    desk.copy(&in_repository("tests/fixtures").join(fixtures), ".");
    desk
}

#[test]
fn stored_policies_act_as_they_did() {
    for (format, expected) in [(1, [0.326_779, -0.224_449]), (2, [0.002_613, -0.000_925])] {
        let path = in_repository(&format!("tests/fixtures/format-{format}/policy.safetensors"));
        let action = quickpaw::load_policy(path).unwrap().act(&[0.3, -0.2]).unwrap();
        assert!(action.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{format}: {action:?}");
    }
}

#[test]
fn a_stored_model_scores_as_it_did() {
    let bytes = std::fs::read(in_repository("tests/fixtures/format-1-bruno/model.safetensors")).unwrap();
    let model = Bruno::load(&bytes, &Device::exact()).unwrap();
    let score = model.score(&model.process().prior(), &[0.5; 16], &[0.0, 1.0, 0.0, 1.0])[0];
    assert!((score + 16.629_209).abs() < 1e-5, "{score}");
}

#[test]
fn a_sweep_of_format_1_grows_and_knows_the_keys_that_came_later() {
    let desk = desk_of("format-1");
    let sweep = "sweep tiny.toml --set preset=paper --out sweep --vary agent.kind=dams,maml";
    desk.ends(2, &format!("{sweep} --seeds 0 --set optimizer=ppo"));
    assert!(desk.ends(0, &format!("{sweep} --seeds 0")).1.contains("2 runs, of which 0 unfinished"));
    desk.refuses(&format!("{sweep} --seeds 0 --set optimizer=ppo"), "`optimizer` is trpo, not ppo");
    desk.run(&format!("{sweep} --seeds 0,1 --set iterations=3"));
    assert_eq!(desk.json("eval sweep --tasks 1")["groups"][1]["runs"].as_array().unwrap().len(), 2);
}

#[test]
fn stored_sets_that_repeat_tasks_stay_and_pool_only_with_their_like() {
    let desk = desk_of("format-2");
    let (stdout, stderr) = desk.ends(0, "eval repeats --split test --tasks 2 --steps 0 --json");
    assert!(stderr.contains("test tasks are training tasks"), "{stderr}");
    let tasks = |text: &str| {
        let output: serde_json::Value = serde_json::from_str(text).unwrap();
        Vec::from_iter(output["per_task"].as_array().unwrap().iter().map(|one| one["task"].clone()))
    };
    assert_eq!(tasks(&stdout), tasks(&desk.read("repeats/test-set.json")));

    desk.refuses("train repeats.toml --set tasks.distinct=false", "delete the key");
    desk.run("train repeats.toml --set preset=paper --out new --seed 1");
    desk.refuses("eval repeats/seed=0 new", "cannot be pooled");
    let sweep = "sweep repeats.toml --set preset=paper --out repeats --seeds 0,1";
    assert!(desk.ends(2, sweep).1.contains("`tasks.train` is [{}, {}, {}], not 3"));
    desk.run(&format!("{sweep} --set tasks={{train=[{{}},{{}},{{}}],test=[{{}},{{}}]}}"));
    desk.run("train repeats/seed=0/config.toml --out again --seed 2");
    assert_eq!(
        desk.json("eval repeats/seed=0 repeats/seed=1 again --tasks 1")["runs"].as_array().unwrap().len(),
        3
    );
}

#[test]
fn a_recorded_run_keeps_its_curve_and_its_evaluation() {
    let desk = desk_of("format-3-recorded");
    let found = desk.json("eval run --tasks 2 --steps 1");
    let expected: serde_json::Value = serde_json::from_str(&desk.read("eval.json")).unwrap();
    assert!(found["group"] == "Mine" && found["steps"] == expected["steps"], "{found}");
    let rows = crate::outputs::points(&desk, "run --plot return_post");
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["y"])), ["-2", "-1"]);
    desk.refuses("eval run --tasks 2", "only with --steps 1 --tasks 2");
    desk.refuses("train --resume run", "recorded run");
}

#[test]
fn a_later_format_is_named() {
    let desk = desk_of("format-3");
    desk.write("dams/config.toml", desk.read("dams/config.toml").replace("format = 3", "format = 4"));
    desk.refuses("eval dams", "format version 4 is newer");
}
