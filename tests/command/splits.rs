//! Held-out tasks, and several adaptation steps in training.

use std::collections::BTreeSet;

use crate::Desk;

fn goals(desk: &Desk, arguments: &str) -> Vec<String> {
    let output = desk.json(&format!("eval {arguments} --steps 0 --episodes 1"));
    let all = Vec::from_iter(
        output["per_task"].as_array().unwrap().iter().map(|task| task["task"]["goal"].to_string()),
    );
    // A small set is taken several times.
    let size = (1..=all.len()).find(|&size| all.chunks(size).all(|round| *round == all[..size])).unwrap();
    all[..size].to_vec()
}

#[test]
fn the_sets_are_apart_and_depend_on_their_own_seed_alone() {
    let desk = Desk::new();
    for (run, more) in [("a", ""), ("b", "--seed 1"), ("c", "--set tasks.seed=1")] {
        desk.run(&format!("train tiny.toml --out {run} --set tasks.train=7 --set tasks.test=3 {more}"));
    }
    let train = goals(&desk, "a --split train");
    let test = goals(&desk, "a --split test");
    assert_eq!((train.len(), train.iter().chain(&test).collect::<BTreeSet<_>>().len()), (7, 10));
    assert_eq!(goals(&desk, "b --split test --seed 5"), test);
    assert_ne!(goals(&desk, "c --split test"), test);
    assert_eq!(goals(&desk, "a --split test --set 'tasks.test=[0.5, {goal = 9}]'"), ["0.5", "9.0"]);
    desk.refuses("eval a --split test --set tasks.test=0", "no such set");
    desk.refuses("train tiny.toml --set 'tasks.test=[{gaol=1}]'", "did you mean `goal`?");
    desk.refuses("train tiny.toml --set tasks.train=-1", "expected a count");
}

const TEN_GOALS: &str = "--set env.task.goal={choice=[0,1,2,3,4,5,6,7,8,9]} --set iterations=1";

#[test]
fn counts_of_few_tasks_are_distinct_and_disjoint_or_refused() {
    let desk = Desk::new();
    for (run, sets) in
        ["train=7,test=3", "train=[0,1,2,3,4,5,6],test=3", "train=7,test=[0,1,2]"].into_iter().enumerate()
    {
        desk.run(&format!("train tiny.toml --out {run} {TEN_GOALS} --set tasks={{{sets}}}"));
        let all = ["train", "test"].map(|split| goals(&desk, &format!("{run} --split {split}"))).concat();
        assert_eq!([all.len(), BTreeSet::from_iter(&all).len()], [10, 10], "{sets}");
    }
    desk.refuses(
        &format!("train tiny.toml {TEN_GOALS} --set tasks={{train=7,test=4}}"),
        "`tasks.test` is 4, but the environment gives only 3",
    );
    desk.refuses(&format!("train tiny.toml {TEN_GOALS} --set tasks.test=10"), "no task to train on");
    assert_eq!(goals(&desk, "0 --tasks 1 --set env.task.goal={choice=[2.5]}"), ["2.5"]);

    desk.run("train tiny.toml --out listed --set tasks={train=[1,1],test=[1,2,1]} --set iterations=1");
    assert_eq!(goals(&desk, "listed --split test"), ["1.0", "2.0", "1.0"]);
}

#[test]
fn training_that_draws_anew_passes_over_a_counted_test_set() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out run --set env.task.goal={choice=[100,200]} --set tasks.test=1");
    let held_out: f64 = goals(&desk, "run --split test")[0].parse().unwrap();
    // A step loses about the goal, and an episode has 20.
    assert!(
        desk.column("run", "return_pre").iter().all(|found| (found + 20.0 * (300.0 - held_out)).abs() < 20.0)
    );
}

#[test]
fn tasks_that_are_all_the_same_get_a_warning() {
    let desk = Desk::new();
    let warns = |flags: &str| {
        desk.ends(0, &format!("train tiny.toml --set iterations=0 {flags}")).1.contains("tasks are the same")
    };
    assert!(warns("--set env.task.goal={choice=[1]}") && !warns("--set env.task.goal={choice=[1,1,1,2]}"));
}

#[test]
fn training_meets_only_its_own_tasks() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out run --set tasks.train=[100,200] --set batch.tasks=4");
    // A step loses about the goal, and an episode has 20.
    assert!(desk.column("run", "return_pre").iter().all(|found| (found + 3000.0).abs() < 20.0));
}

#[test]
fn testing_in_training_changes_nothing_else() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out plain --set tasks.test=7");
    desk.run("train tiny.toml --out tested --set tasks.test=7 --set eval_every=2 --set iterations=3");
    desk.run("train --resume tested --set iterations=4");
    for column in ["env_steps", "return_post", "kl"] {
        assert_eq!(desk.column("plain", column), desk.column("tested", column));
    }
    let run = quickpaw::Run::open(desk.path("tested"), &quickpaw::Registry::builtin()).unwrap();
    let logged: Vec<_> = run.progress().unwrap().iter().map(|row| row.diagnostic("return_test")).collect();
    assert!(logged[0].is_none() && logged[1].is_some() && logged[2].is_none());
    assert_eq!(logged[3], Some(desk.means("tested --split test --steps 1")[1]));
    desk.run("report tested --out test.csv --plot test");
    assert_eq!(desk.read("test.csv").lines().count(), 3);
}

#[test]
fn every_inner_step_takes_a_batch() {
    for kind in ["maml", "dams"] {
        let desk = Desk::new();
        assert!(
            desk.run(&format!("train tiny.toml --out run --set agent.kind={kind} --set agent.inner_steps=2"))
                .contains("after 2 steps")
        );
        assert_eq!(desk.column("run", "env_steps")[0], 1200.0);
    }
}
