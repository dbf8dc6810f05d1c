//! Numbers that could mislead, and what is done instead.

use std::collections::BTreeMap;

use crate::Desk;

/// How often `eval` meets each goal.
fn goals(desk: &Desk, arguments: &str) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for one in desk.json(&format!("eval {arguments} --steps 0 --episodes 1"))["per_task"].as_array().unwrap()
    {
        *counts.entry(one["task"]["goal"].to_string()).or_default() += 1;
    }
    counts
}

#[test]
fn the_task_blind_policy_adapts_only_when_asked_and_then_has_its_own_name() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out run --set agent.kind=multitask");
    let blind = desk.means("run --steps 2");
    let tuning = "run --steps 2 --set agent.multitask.fine_tune=true";
    let tuned = desk.means(tuning);
    assert!(blind == [blind[0]; 3] && tuned[0] == blind[0] && tuned[1] != blind[0], "{blind:?} {tuned:?}");
    assert!(desk.run(&format!("eval {tuning} --table t.md")).starts_with("MULTITASK (fine-tuned)"));
    desk.run(&format!("report {tuning} --plot adaptation --out figure.svg"));
    assert!(desk.read("t.md").contains("fine-tuned") && desk.read("figure.svg").contains("fine-tuned"));
}

#[test]
fn equally_likely_tasks_are_met_evenly_and_others_as_they_come() {
    let desk = Desk::new();
    let fifty = Vec::from_iter(0..50);
    desk.run(&format!(
        "train tiny.toml --out run --set iterations=0 --set 'env.task.goal={{choice={fifty:?}}}'"
    ));
    for (tasks, each) in [(20, 1), (50, 1), (150, 3)] {
        assert!(goals(&desk, &format!("run --tasks {tasks}")).into_values().all(|count| count == each));
    }
    let uneven = goals(&desk, "run --tasks 400 --set 'env.task.goal={choice=[1,1,1,2]}'");
    assert!((270..330).contains(&uneven["1.0"]), "{uneven:?}");
}

#[test]
fn listed_tasks_are_the_ones_that_are_tested_and_a_few_are_repeated() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out run --set tasks.train=[7,8]");
    assert_eq!(goals(&desk, "run"), [("7.0".into(), 20), ("8.0".into(), 20)].into());
    assert_eq!(goals(&desk, "run --set tasks.test=[9]"), [("9.0".into(), 40)].into());
    assert_eq!(goals(&desk, "run --set 'env.task.goal={choice=[3]}'"), [("3.0".into(), 40)].into());
    assert!(desk.run("render run --out run.gif").contains("goal=7.000"));
}

#[test]
fn a_test_cannot_change_the_network() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out run --set agent.activation=tanh");
    for change in [
        "agent.activation=relu",
        "agent.dams.activation=relu",
        "agent.dams.sampler=affine",
        "agent.kind=maml",
    ] {
        desk.refuses(&format!("eval run --set {change}"), "does not fit the trained weights");
    }
    assert_eq!(desk.json("eval run --tasks 1 --set agent.eval_lr=0")["tested_with"][0], "agent.eval_lr=0");
}

#[test]
fn budgets_are_never_pooled() {
    let desk = Desk::new();
    let ranking =
        desk.run("sweep tiny.toml --out sweep --seeds 0,1 --set schedule=constant --vary iterations=1,3");
    assert!(ranking.contains("DAMS, iterations=1 ") && ranking.contains("DAMS, iterations=3 "), "{ranking}");
    desk.refuses("eval sweep/iterations=1_seed=0 sweep/iterations=3_seed=1", "cannot be pooled");
}

#[test]
fn small_returns_keep_three_digits() {
    let desk = Desk::new();
    let flags = "walker-params --engine simd --set env.reward='\"0.0000123\"' --set env.horizon=10 --set iterations=1 --set batch={tasks=2,episodes=1}";
    for line in
        [&format!("train {flags} --out run"), &format!("sweep {flags} --out sweep --seeds 0"), "eval run"]
    {
        assert!(desk.run(line).contains("0.000123"), "{line}");
    }
}

#[test]
fn the_log_of_another_run_is_refused() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out run");
    desk.run("train tiny.toml --out other --seed 1");
    desk.write("run/progress.csv", desk.read("other/progress.csv"));
    for line in ["train --resume run --set iterations=5", "report run --out curve.svg"] {
        desk.refuses(line, "progress.csv: belongs to another run");
    }
}

#[test]
fn a_key_without_effect_is_named_and_cannot_be_varied() {
    let desk = Desk::new();
    let warning = |flags: &str| {
        let said = desk.ends(0, &format!("train tiny.toml --set iterations=0 {flags}")).1;
        said.lines().find(|line| line.contains("no effect")).unwrap_or_default().to_owned()
    };
    for (kind, key) in [
        ("maml", "ppo.lr"),
        ("maml", "value.lr"),
        ("maml", "agent.dams.kl_weight"),
        ("rl2", "agent.inner_lr"),
        ("pearl", "trpo.max_kl"),
        ("pearl", "policy.entropy_bonus"),
        ("dams --set agent.dams.context=learned", "agent.dams.repulsion"),
    ] {
        assert!(warning(&format!("--set agent.kind={kind} --set {key}=0.5")).contains(key), "{kind} {key}");
    }
    assert_eq!(warning("--set agent.kind=maml --set agent.inner_lr=0.5 --set trpo.max_kl=0.1"), "");
    let sweep = "sweep tiny.toml --out sweep --seeds 0 --set iterations=0 --vary ppo.lr=0.1,0.2";
    desk.refuses(sweep, "--vary ppo.lr: no variant reads this key");
    desk.run(&format!("{sweep} --vary optimizer=trpo,ppo"));
}
