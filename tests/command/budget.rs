//! Budgets, schedules, and the `oneshot` preset.

use std::collections::HashMap;

use crate::{Desk, TINY};

/// An iteration of `tiny.toml` takes 800 steps.
#[test]
fn a_budget_of_steps_ends_with_the_iteration_that_reaches_it() {
    let desk = Desk::new();
    for (steps, iterations) in [(0, 0), (1, 1), (1600, 2), (1601, 3)] {
        desk.run(&format!("train tiny.toml --out {steps} --set env_steps={steps}"));
        assert_eq!(desk.column(&steps.to_string(), "iteration").len(), iterations);
    }
    assert!(desk.ends(0, "train --resume 1601").1.contains("--set env_steps=N extends a run"));
    desk.refuses("train --resume 1601 --set env_steps=2000", "at least the 2400");

    desk.run("train --resume 1600 --set env_steps=1601");
    desk.assert_same_run("1600", "1601");
    desk.run("train --resume 1600 --set iterations=4");
    desk.run("train tiny.toml --out counted");
    desk.assert_same_run("1600", "counted");
}

#[test]
fn one_budget_on_the_command_line_displaces_the_other_and_a_file_may_not_have_both() {
    let desk = Desk::new();
    desk.write("steps.toml", TINY.replace("iterations = 4", "env_steps = 2400"));
    desk.run("train steps.toml --out counted --set iterations=1");
    assert_eq!(desk.column("counted", "env_steps"), [800.0]);
    assert!(!desk.read("counted/config.toml").contains("env_steps"));
    desk.run("train tiny.toml --out steps --set env_steps=800");
    assert!(!desk.read("steps/config.toml").contains("iterations"));

    desk.write("both.toml", format!("env_steps = 800\n{TINY}"));
    desk.refuses("train both.toml", "both `iterations` and `env_steps`");
}

#[test]
fn a_raised_budget_stretches_the_schedules_from_there_on() {
    let desk = Desk::new();
    let train = "train tiny.toml --set schedule=linear --set policy.final_std=0.2";
    desk.run(&format!("{train} --out raised --set env_steps=1600"));
    let before = desk.column("raised", "return_post");
    let stderr = desk.ends(0, "train --resume raised --set env_steps=6400").1;
    assert!(stderr.contains("env_steps=1600 until iteration 2"), "{stderr}");
    assert_eq!(desk.column("raised", "return_post")[..2], before);

    // The shares of the budget that were spent before each iteration.
    let spent = [0.0, 0.5, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875];
    let kls = desk.column("raised", "kl");
    assert_eq!(kls.len(), spent.len());
    assert!(kls.iter().zip(spent).all(|(kl, spent)| *kl <= 0.01 * (1.0 - spent)), "{kls:?}");
    // An iteration acts with the deviation that the one before it set. Six Gaussians have this entropy.
    for (entropy, spent) in desk.column("raised", "entropy")[1..].iter().zip(spent) {
        let variance = (1.0 - 0.8 * spent).powi(2);
        let expected = 3.0 * (std::f64::consts::TAU * std::f64::consts::E * variance).ln();
        assert!((entropy - expected).abs() < 1e-3, "{entropy} after {spent}");
    }

    desk.run(&format!("{train} --out unbroken --set env_steps=6400 --seed 1"));
    desk.refuses("eval unbroken raised", "`earlier_budgets` is env_steps=1600, not unset");
    desk.run(&format!("{train} --out short --set env_steps=1600 --seed 2"));
    desk.refuses("eval unbroken short", "`env_steps` is 1600, not 6400");
}

const ONESHOT: &str = "\
preset = 'oneshot'
env = { id = 'cheetah-vel-v1', engine = 'simd', horizon = 10 }
agent.hidden = [8, 8]
batch.tasks = 3
value.hidden = [8]
";

#[test]
fn a_preset_lies_under_the_config_and_the_run_no_longer_needs_it() {
    let desk = Desk::new();
    desk.write("oneshot.toml", ONESHOT);
    desk.run("train oneshot.toml --out run --set iterations=2");
    let config: toml::Table = desk.read("run/config.toml").parse().unwrap();
    assert!(!config.contains_key("preset") && !config.contains_key("env_steps"));
    assert_eq!(config["agent"]["dams"]["context"].as_str(), Some("posterior"));
    assert_eq!(["tasks", "episodes"].map(|key| config["batch"][key].as_integer().unwrap()), [3, 1]);
    desk.run("train run/config.toml --out again");
    desk.assert_same_run("run", "again");

    desk.run(
        "train oneshot.toml --out maml --set iterations=1 --set agent.kind=maml --set agent.inner_lr=0.25",
    );
    let config: toml::Table = desk.read("maml/config.toml").parse().unwrap();
    assert_eq!(config["agent"]["inner_lr"].as_float(), Some(0.25));
    desk.refuses("train oneshot.toml --set preset=one-shot", "did you mean `oneshot`?");

    let contrast = "`agent.dams.context` is posterior, not score";
    desk.refuses("train oneshot.toml --init run --set agent.dams.context=score", contrast);
}

#[test]
fn a_scheduled_run_that_is_resumed_under_its_budget_has_the_same_bits() {
    for optimizer in ["trpo", "ppo"] {
        let desk = Desk::new();
        desk.write("oneshot.toml", format!("env_steps = 200\noptimizer = '{optimizer}'\n{ONESHOT}"));
        desk.run("train oneshot.toml --out unbroken");
        let config = quickpaw::Config::load(desk.path("oneshot.toml"), &[], &quickpaw::Registry::builtin());
        let training = quickpaw::Training::create(&config.unwrap(), desk.path("run"), quickpaw::all_cores());
        training.unwrap().run(|_| std::ops::ControlFlow::Break(())).unwrap();
        assert_eq!(desk.column("run", "iteration"), [1.0]);
        desk.run("train --resume run --set env_steps=200");
        desk.assert_same_run("run", "unbroken");
        desk.run("eval run unbroken --tasks 1 --steps 0");
    }
}

#[test]
fn any_agent_with_beliefs_has_their_plot() {
    let desk = Desk::new();
    desk.write("oneshot.toml", ONESHOT);
    for (within, axis, steps) in [(true, "step of the first episode", 10), (false, "adaptation steps", 3)] {
        desk.run(&format!(
            "train oneshot.toml --out {within} --set iterations=1 --set agent.dams.within_episode={within}"
        ));
        desk.run(&format!("report {within} --out belief.csv --plot belief --tasks 2 --steps 2"));
        let mut reader = csv::Reader::from_path(desk.path("belief.csv")).unwrap();
        let rows: Vec<HashMap<String, String>> = reader.deserialize().map(Result::unwrap).collect();
        assert_eq!(rows.len(), 2 * steps);
        assert!(rows.iter().all(|row| row["x_name"] == axis));
        // Both tasks start from the prior, and end apart.
        assert_eq!(rows[0]["y"], rows[steps]["y"]);
        assert_ne!(rows[steps - 1]["y"], rows[2 * steps - 1]["y"]);
    }
    desk.run("train tiny.toml --out score --set iterations=1");
    desk.refuses("report score --out belief.svg --plot belief", "an agent with beliefs");
}

#[test]
fn a_oneshot_run_is_evaluated_exported_rendered_and_reported() {
    let desk = Desk::new();
    let tiny = "--engine simd --set env.horizon=10 --set batch.tasks=3 --set env_steps=100";
    desk.run(&format!("train cheetah-vel-oneshot {tiny} --out run --threads 1"));
    desk.run(&format!("train cheetah-vel-oneshot {tiny} --out threaded --threads 3"));
    desk.assert_same_run("run", "threaded");
    let output = desk.json("eval run --split test --steps 1 --mean-actions");
    assert_eq!(output["steps"][1]["adapt_env_steps"], 10.0);
    assert_eq!(output["per_task"].as_array().unwrap().len(), 30);

    let [slow, fast] = [0, 3].map(|goal| {
        desk.run(&format!("export run --out policy.safetensors --steps 1 --task goal={goal}"));
        quickpaw::load_policy(desk.path("policy.safetensors")).unwrap().act(&[0.1; 20]).unwrap()
    });
    assert!(slow.len() == 6 && slow != fast, "{slow:?} {fast:?}");

    desk.run("render run --out film.gif --steps 1");
    assert!(std::fs::read(desk.path("film.gif")).unwrap().starts_with(b"GIF89a"));
    desk.run("report run --out page.html --tasks 2 --steps 1");
    assert!(desk.read("page.html").contains("belief: posterior mean"));
}
