//! `eval` on several experiments, and its tables.

use crate::Desk;
use crate::outputs::Row;

const QUICK: &str = "--tasks 3 --steps 1";

fn rows(desk: &Desk, name: &str) -> Vec<Row> {
    csv::Reader::from_path(desk.path(name)).unwrap().deserialize().map(Result::unwrap).collect()
}

#[test]
fn differences_are_paired_on_the_seeds_that_both_have() {
    let desk = Desk::new();
    let sweep = "sweep tiny.toml --out all --set iterations=1 --vary env.id=cheetah-vel-v1,cheetah-dir-v1";
    desk.run(&format!("{sweep} --vary agent.kind=dams --seeds 0,1,2,3"));
    desk.run(&format!("{sweep} --vary agent.kind=maml --seeds 3,1,4,2"));
    desk.run(&format!("{sweep} --vary agent.kind=multitask --seeds 7"));
    let printed = desk.run(&format!("eval all {QUICK} --table all.csv"));
    assert!(printed.contains("cheetah-dir-v1") && printed.contains("DAMS − MAML"), "{printed}");

    let rows = rows(&desk, "all.csv");
    let last: Vec<_> =
        rows.iter().filter(|row| row["env"] == "cheetah-dir-v1" && row["step"] == "1").collect();
    let names = last.iter().map(|row| format!("{}/{}/{}", row["group"], row["minus"], row["runs"]));
    assert_eq!(Vec::from_iter(names), ["DAMS//4", "MAML//4", "MULTITASK//1", "DAMS/MAML/3"]);
    let alone = |kind, seed| {
        desk.means(&format!("all/env.id=cheetah-dir-v1_agent.kind={kind}_seed={seed} {QUICK}"))[1]
    };
    let gaps = [1, 2, 3].map(|seed| alone("dams", seed) - alone("maml", seed));
    let mean = gaps.iter().sum::<f64>() / 3.0;
    let error = (gaps.iter().map(|gap| (gap - mean).powi(2)).sum::<f64>() / 6.0).sqrt();
    let [found, high] = ["mean", "high"].map(|key| last[3][key].parse::<f64>().unwrap());
    assert!((found - mean).abs() < 1e-9 && ((high - found) / error - 4.3027).abs() < 1e-3, "{last:?}");
    assert_eq!(last[2]["mean"].parse(), Ok(alone("multitask", 7)));

    let json = desk.json(&format!("eval all {QUICK}"));
    assert_eq!(json["groups"].as_array().unwrap().len(), 6);
    assert_eq!(json["differences"][1]["steps"][1]["mean"], found);
}

#[test]
fn a_users_text_stays_text_in_every_table() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out a --set iterations=0");
    desk.run("train tiny.toml --out b --set iterations=0 --set agent.kind=maml");
    for name in ["t.md", "t.TEX", "t.csv"] {
        desk.run(&format!(
            r"eval a b {QUICK} --table {name} --label 'dams==a|b_c & \d' --label 'maml=<b>50%'"
        ));
    }
    assert!(desk.read("t.md").contains(r"| &lt;b&gt;50% | 1 |"), "{}", desk.read("t.md"));
    assert!(desk.read("t.TEX").contains(r"=a\textbar{}b\_c \& \textbackslash{}d & 1 & $"));
    assert_eq!(rows(&desk, "t.csv")[0]["group"], r"'=a|b_c & \d");
    desk.refuses("eval a --table t.xlsx", ".md, .csv or .tex");
    desk.refuses("eval a --table a/progress.csv", "is a part of a run");
}

#[test]
fn a_fixed_value_replaces_the_drawn_one_and_no_other() {
    let desk = Desk::new();
    desk.run("train navigation --out run --set iterations=0 --set batch.episodes=2");
    let tasks =
        |flags: &str| desk.json(&format!("eval run {QUICK} {flags}"))["per_task"].as_array().unwrap().clone();
    for (drawn, fixed) in tasks("").iter().zip(tasks("--task goal_x=2.5")) {
        assert_eq!(
            [&fixed["task"]["goal_x"], &fixed["task"]["goal_y"]],
            [&2.5.into(), &drawn["task"]["goal_y"]]
        );
        assert!(fixed["returns"][0][0].as_f64() < drawn["returns"][0][0].as_f64());
    }
    desk.refuses("eval run --task goal_z=1", "did you mean");
    desk.refuses("eval run --task goal_x=nan", "expected a finite number");
}
