//! `eval`.

use serde_json::Value;

use crate::Desk;

fn numbers(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|number| number.as_f64().unwrap()).collect()
}

fn tasks(output: &Value) -> Vec<&Value> {
    output["per_task"].as_array().unwrap().iter().map(|entry| &entry["task"]).collect()
}

#[test]
fn the_summary_follows_from_the_episodes() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out run");
    let flags = "--steps 2 --tasks 3 --adapt-episodes 7 --episodes 2 --trajectories episodes.jsonl";
    let output = desk.json(&format!("eval run {flags}"));
    assert_eq!([&output["env"], &output["engine"]], ["cheetah-vel-v1", "simd"]);
    for step in 0..3 {
        let of_task = |task: usize| numbers(&output["per_task"][task]["returns"][step]);
        let returns = [0, 1, 2].map(of_task).concat();
        let summary = &output["steps"][step];
        assert_eq!((returns.len(), summary["adapt_env_steps"].as_f64()), (6, Some(140.0 * step as f64)));
        let [low, mean, high] = ["low", "mean", "high"].map(|key| summary[key].as_f64().unwrap());
        assert!(low < mean && mean < high && (mean - returns.iter().sum::<f64>() / 6.0).abs() < 1e-9);
    }
    let lines = desk.read("episodes.jsonl");
    assert_eq!(lines.lines().count(), 18);
    for episode in lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let [task, step, index] =
            ["task_index", "step", "episode"].map(|key| episode[key].as_u64().unwrap() as usize);
        let reported = output["per_task"][task]["returns"][step][index].as_f64().unwrap();
        assert!((numbers(&episode["rewards"]).iter().sum::<f64>() - reported).abs() < 1e-4);
        assert_eq!(["observations", "actions"].map(|key| numbers(&episode[key][19]).len()), [20, 6]);
    }
}

#[test]
fn all_agents_face_the_tasks_of_the_evaluation_seed() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out dams");
    desk.run("train tiny.toml --out maml --seed 5 --set agent.kind=maml");
    let output = desk.json("eval dams --tasks 4");
    assert_eq!(output, desk.json("eval dams --tasks 4 --threads 1"));
    assert_eq!(tasks(&output), tasks(&desk.json("eval maml --tasks 45 --steps 0"))[..4]);
    assert_ne!(tasks(&output), tasks(&desk.json("eval dams --tasks 4 --seed 1")));

    let outside = desk.json("eval dams --tasks 4 --engine rapier --set env.task.goal={uniform=[5,6]}");
    assert!(tasks(&outside).iter().all(|task| task["goal"].as_f64().unwrap() >= 5.0));
    assert_eq!(outside["overrides"][1], "env.task.goal={ uniform = [5.0, 6.0] }");
    assert_eq!(outside["engine"], "rapier");
}

#[test]
fn evaluating_changes_nothing_in_the_run() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out unbroken");
    desk.run("train tiny.toml --out run --set iterations=2");
    let before = desk.files("run");
    desk.run("eval run --tasks 2");
    assert!(before == desk.files("run"));
    desk.run("train --resume run --set iterations=4");
    desk.assert_same_run("run", "unbroken");
}

#[test]
fn several_runs_have_their_interval_over_runs() {
    let desk = Desk::new();
    desk.run("sweep tiny.toml --out seeds --seeds 0,1");
    let [one, other] = [0, 1].map(|seed| desk.means(&format!("seeds/seed={seed} --tasks 3"))[1]);
    let pooled = &desk.json("eval seeds --tasks 3")["steps"][1];
    let high = (one + other) / 2.0 + 12.7062 * (one - other).abs() / 2.0;
    assert!((pooled["high"].as_f64().unwrap() - high).abs() < 1e-3);
}

#[test]
fn snapshots_and_the_best_checkpoint_are_what_they_say() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out run --set iterations=30 --set keep_every=1");
    desk.run("train tiny.toml --out short");
    assert_eq!(desk.means("run --checkpoint 4 --tasks 2"), desk.means("short --tasks 2"));

    let returns = desk.column("run", "return_post");
    let smoothed = |end: usize| returns[end.saturating_sub(10)..end].iter().sum::<f64>() / end.min(10) as f64;
    let best = (1..=30).max_by(|a, b| smoothed(*a).total_cmp(&smoothed(*b))).unwrap();
    assert_eq!(desk.json("eval run --checkpoint best --tasks 1")["runs"][0]["iteration"], best);
    let snapshot = format!("--init run/checkpoints/{best:06}.safetensors");
    desk.run(&format!("train tiny.toml --out best --set iterations=0 {snapshot}"));
    assert_eq!(desk.means("run --checkpoint best --tasks 2"), desk.means("best --tasks 2"));
}

#[test]
fn mean_actions_are_the_exported_policys_and_are_named() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out run --set agent.kind=maml");
    desk.run("export run --out policy.safetensors --steps 0");
    let policy = quickpaw::load_policy(desk.path("policy.safetensors")).unwrap();
    for (flag, is_mean) in [("--mean-actions", true), ("", false)] {
        let line = format!("eval run --steps 0 --tasks 1 --episodes 1 --trajectories episode.json {flag}");
        assert_eq!(desk.run(&line).contains("mean actions"), is_mean);
        assert_eq!(desk.json(&line)["mean_actions"], is_mean);
        let episode: Value = serde_json::from_str(&desk.read("episode.json")).unwrap();
        let observation: Vec<_> = numbers(&episode["observations"][0]).iter().map(|&x| x as f32).collect();
        let pairs = policy.act(&observation).unwrap().into_iter().zip(numbers(&episode["actions"][0]));
        let gap: f64 = pairs.map(|(exported, taken)| (f64::from(exported) - taken).abs()).sum();
        assert_eq!(gap < 1e-4, is_mean, "{gap}");
    }
    assert!(desk.ends(0, "eval run --tasks 1 --mean-actions").1.contains("cannot adapt"));
}
