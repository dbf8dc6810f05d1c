//! Which runs count as seeds of one experiment, and what their groups are called.

use std::collections::HashMap;

use crate::{Desk, in_repository};

/// The names of the groups in a report, in order, each with its last return after adaptation.
fn groups(desk: &Desk, arguments: &str) -> Vec<(String, f64)> {
    desk.run(&format!("report {arguments} --out points.csv --plot returns"));
    let mut reader = csv::Reader::from_path(desk.path("points.csv")).unwrap();
    let rows: Vec<HashMap<String, String>> = reader.deserialize().map(Result::unwrap).collect();
    let last_rows = rows.chunk_by(|a, b| a["group"] == b["group"]).map(|rows| rows.last().unwrap());
    last_rows.map(|row| (row["group"].clone(), row["y"].parse().unwrap())).collect()
}

fn names(desk: &Desk, arguments: &str) -> Vec<String> {
    groups(desk, arguments).into_iter().map(|(name, _)| name).collect()
}

#[test]
fn runs_from_different_policies_are_different_experiments() {
    let desk = Desk::new();
    // The sources have no value network, so each seed draws its own.
    let train = "train tiny.toml --set iterations=1 --set agent.kind=multitask";
    desk.run(&format!("{train} --out a"));
    desk.run(&format!("{train} --out b --seed 1"));
    for (seed, source) in ["a", "a", "b"].into_iter().enumerate() {
        desk.run(&format!("{train} --set value.hidden=[4] --out from-{seed} --seed {seed} --init {source}"));
    }
    desk.run("eval from-0 from-1 --tasks 1 --steps 0");
    desk.refuses("eval from-0 from-2", "`init` is ");
    assert_eq!(names(&desk, "from-0 from-1 from-2 --label A --label B"), ["A", "B"]);
}

#[test]
fn a_setting_that_only_one_run_has_keeps_them_apart() {
    let desk = Desk::new();
    desk.copy(&in_repository("tests/fixtures/format-1-bruno/run/robot"), ".");
    desk.write(
        "pogo.toml",
        "preset = 'paper'\niterations = 0\nenv = { robot = 'pogo.xml', engine = 'simd', reward = 'vx' }",
    );
    let more = "--set env.task.mass_scale={uniform=[1,2]}";
    desk.run("sweep pogo.toml --out plain --seeds 0");
    desk.run(&format!("train pogo.toml --out varied --seed 1 {more}"));
    for runs in ["plain varied", "varied plain"] {
        desk.refuses(&format!("eval {runs}"), "`env.task.mass_scale.uniform` is");
    }
    desk.refuses(&format!("sweep pogo.toml --out plain --seeds 0,1 {more}"), "holds another sweep");
}

#[test]
fn eval_warns_of_unequal_lengths_and_equal_seeds() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out long --set keep_every=2");
    desk.run("train tiny.toml --out short --set iterations=2 --seed 1");
    desk.run("train tiny.toml --out twin");
    let warnings = |arguments: &str| desk.ends(0, &format!("eval {arguments} --tasks 1 --steps 0")).1;
    desk.refuses("eval long short", "`iterations` is 2, not 4");
    desk.write(
        "short/config.toml",
        desk.read("short/config.toml").replace("iterations = 2", "iterations = 4"),
    );
    assert!(warnings("long short").contains("(finished, unfinished at iteration 2)"));
    assert!(!warnings("long short --checkpoint 2").contains("warning"));
    assert!(warnings("long twin").contains("the same seed"));
}

#[test]
fn what_the_first_release_wrote_goes_on_and_pools_with_new_runs() {
    let desk = Desk::new();
    desk.copy(&in_repository("tests/fixtures/format-1"), ".");
    desk.write("sweep/.lock", "");
    let sweep = "sweep tiny.toml --set preset=paper --out sweep --vary agent.kind=dams,maml --seeds 0,1";
    desk.refuses(&format!("{sweep} --set optimizer=ppo"), "`optimizer` is trpo, not ppo");
    assert!(desk.ends(0, sweep).1.contains("4 runs, of which 2 unfinished"));
    assert_eq!(names(&desk, "sweep"), ["DAMS", "MAML"]);

    let old = "sweep/agent.kind=dams_seed=0";
    let contrast = "`agent.dams.context` is score, not learned";
    desk.refuses(&format!("train tiny.toml --init {old} --set agent.dams.context=learned"), contrast);
    desk.run(&format!("train --resume {old} --set env_steps=300"));
    assert_eq!(desk.column(old, "env_steps"), [90.0, 180.0, 270.0, 360.0]);
    desk.run("train tiny.toml --set preset=paper --out new --seed 2 --set env_steps=300");
    assert!(desk.run(&format!("eval {old} new --tasks 2")).contains("2 runs"));
    assert_eq!(names(&desk, &format!("{old} new")), ["DAMS"]);
}

#[test]
fn labels_follow_the_sweep_or_name_their_group() {
    let desk = Desk::new();
    desk.run("sweep tiny.toml --out all --seeds 0 --set iterations=1 --vary agent.kind=multitask,dams,maml");
    let labelled = |names: [&str; 3]| {
        let last = |kind| desk.column(&format!("all/agent.kind={kind}_seed=0"), "return_post")[0];
        Vec::from_iter(names.map(String::from).into_iter().zip(["multitask", "dams", "maml"].map(last)))
    };
    for (labels, expected) in [
        ("A B C", ["A", "B", "C"]),
        ("maml=C", ["MULTITASK", "DAMS", "C"]),
        ("MAML=C A agent.kind=dams=x=1", ["A", "x=1", "C"]),
        ("lr=1 bruno=B agent.kind=maml", ["lr=1", "bruno=B", "agent.kind=maml"]),
    ] {
        let flags: String = labels.split(' ').map(|label| format!(" --label {label}")).collect();
        assert_eq!(groups(&desk, &format!("all {flags}")), labelled(expected));
    }
    let stderr = desk.ends(0, "report all --out figure.svg --label A --label B --label C").1;
    assert!(stderr.contains("label `B`: agent.kind=dams_seed=0\n"), "{stderr}");
    desk.refuses("report all --out figure.svg --label dmas=B", "did you mean `dams`?");
    desk.refuses("report all --out figure.svg --label dams=A --label dams=B", "name the same group");

    desk.run("train tiny.toml --out wide --set iterations=1 --set agent.hidden=[9,9]");
    let expected = ["MULTITASK", "Ours, hidden=[8, 8]", "MAML", "Ours, hidden=[9, 9]"];
    assert_eq!(names(&desk, "all wide --label dams=Ours"), expected);
    for key in ["wide", "[9,9]", "hidden=[9,9]"] {
        assert_eq!(names(&desk, &format!("all wide --label {key}=W")), ["MULTITASK", "DAMS", "MAML", "W"]);
    }
}
