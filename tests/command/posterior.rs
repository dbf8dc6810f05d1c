//! DAMS with a posterior over its task's values.

use quickpaw::{Registry, Run, Which};

use crate::Desk;
use crate::defaults::cart;

/// The cart must hold a speed, and so earns as much on either side of it.
const SPEED: &str = "--set 'env.reward=\"-abs(vx - goal)\"' --set 'env.task.goal={uniform=[-0.8,0.8]}'";

#[test]
fn it_is_the_default_where_it_is_sound_and_otherwise_the_run_says_why_not() {
    let desk = cart(1.0);
    let shown = "--set 'env.observation=[\"qvel\",\"3 * goal + 1\"]'";
    let cases = [
        ("cheetah-vel-oneshot".into(), Ok("goal")),
        ("cheetah-dir-oneshot".into(), Ok("goal")),
        ("ant-goal-pearl".into(), Ok("goal_x goal_y")),
        (
            format!(
                "cart.toml {shown} --set 'env.task.mass_scale={{normal=[1,0]}}' --set 'env.task.wind={{normal=[0,1]}}'"
            ),
            Ok("wind"),
        ),
        (format!("cart.toml {shown}"), Err("is in the observation")),
        ("cart.toml --set env.oracle=true".into(), Err("is in the observation")),
        ("cart.toml --set optimizer=sac".into(), Err("SAC")),
        ("walker-params-pearl".into(), Err("has 40 tasks")),
        ("cheetah-vel-oneshot --set tasks.train=10".into(), Err("has 10 tasks, where their values need 40")),
        ("gridworld --set tasks.test=3".into(), Err("never meets some values of `goal`")),
    ];
    for (run, (config, expected)) in cases.into_iter().enumerate() {
        let stderr = desk.ends(0, &format!("train {config} --out {run} --set iterations=0")).1;
        let stored: toml::Table = desk.read(&format!("{run}/config.toml")).parse().unwrap();
        let dams = &stored["agent"]["dams"];
        assert_eq!(
            dams["context"].as_str(),
            Some(if expected.is_ok() { "posterior" } else { "learned" }),
            "{config}"
        );
        match expected {
            Err(cause) => assert!(stderr.contains("gets a learned Γ") && stderr.contains(cause), "{stderr}"),
            Ok(names) => {
                let priors = dams["prior"].as_array().unwrap().iter();
                assert_eq!(
                    Vec::from_iter(priors.map(|prior| prior["name"].as_str().unwrap())).join(" "),
                    names
                );
            }
        }
    }
    desk.refuses(
        "train cart.toml --set env.oracle=true --set agent.dams.context=posterior",
        "use \"learned\"",
    );
    let forced = "train walker-params-pearl --set iterations=0 --set agent.dams.context=posterior";
    assert!(desk.ends(0, forced).1.contains("will be overconfident"));

    // A new run measures its own prior, and a test of a stored one keeps the old.
    let wider = "--set 'env.task.goal={uniform=[10,20]}' --set env.horizon=2";
    desk.run(&format!("train 0/config.toml --out wider {wider}"));
    let error = |run: &str| {
        desk.json(&format!("eval {run} {wider}"))["steps"][0]["posterior"]["goal"]["error"].as_f64().unwrap()
    };
    assert!(error("wider") < 5.0 && error("0") > 10.0);
}

#[test]
fn its_intervals_are_narrow_and_right_even_in_long_trials_and_it_keeps_both_modes() {
    let desk = cart(1.0);
    desk.run(&format!("train cart.toml --out run {SPEED} --set env_steps=250000"));
    let output = desk.json("eval run --steps 5 --tasks 400 --mean-actions");
    for step in output["steps"].as_array().unwrap() {
        let [coverage, width] =
            ["coverage", "width"].map(|key| step["posterior"]["goal"][key].as_f64().unwrap());
        assert!((0.8..0.98).contains(&coverage) && width < 0.15, "{step}");
    }
    let logged = desk.column("run", "coverage");
    assert!((logged[logged.len() - 40..].iter().sum::<f64>() / 40.0 - 0.9).abs() < 0.07);

    // One step at rest says how far the goal is, and not which way.
    let mut trial = Run::open(desk.path("run"), &Registry::builtin()).unwrap().start(Which::Last, 0).unwrap();
    trial.observe(&[0.0, 0.0], &[0.0], -0.5, &[0.0, 0.0], false).unwrap();
    let draws = trial.posterior(1000).remove(0).values;
    let near = |goal: f64| draws.iter().filter(|draw| (*draw - goal).abs() < 0.15).count();
    assert!(near(-0.5) > 200 && near(0.5) > 200 && near(0.0) < 30, "{:?}", [-0.5, 0.0, 0.5].map(near));

    desk.run("report run --out plots.csv --plot posterior,calibration --tasks 4");
    desk.run("render run --out run.gif");
    assert!(
        desk.run("eval run").contains("DAMS (posterior)") && desk.read("plots.csv").contains("calibrated")
    );
}

#[test]
fn acting_never_reads_the_true_values() {
    let desk = cart(1.0);
    desk.run("train cart.toml --out run --set agent.dams.explores=true");
    let honest = desk.json("eval run --steps 1 --task goal=1");
    // The same world, under a name that says the opposite.
    let lying = desk.json("eval run --steps 1 --task goal=-1 --set 'env.reward=\"-goal * vx\"'");
    let returns = |output: &serde_json::Value| {
        Vec::from_iter(output["per_task"].as_array().unwrap().iter().map(|task| task["returns"].clone()))
    };
    assert_eq!(returns(&honest), returns(&lying));
    let [honest, lying] = [honest, lying].map(|output| output["steps"][1]["posterior"]["goal"].clone());
    assert!(
        honest["coverage"] == 1.0 && lying["coverage"] == 0.0 && lying["claimed"].as_f64().unwrap() > 0.99
    );
}

#[test]
fn it_is_told_from_the_learned_context_and_resumes_to_the_bit() {
    let desk = Desk::new();
    let small = "two-signs --set schedule=constant --set agent.hidden=[16,16] --set batch.tasks=16";
    desk.run(&format!("train {small} --out all/whole --set iterations=4 --threads 1"));
    desk.run(&format!("train {small} --out all/learned --set iterations=4 --set agent.dams.context=learned"));
    desk.run(&format!("train {small} --out parts --set iterations=4 --threads 2"));
    desk.assert_same_run("all/whole", "parts");
    let groups = &desk.json("eval all --tasks 2")["groups"];
    assert_eq!([&groups[0]["group"], &groups[1]["group"]], ["DAMS", "DAMS (posterior)"]);

    let small = format!("{small} --set agent.dams.explores=false");
    desk.run(&format!("train {small} --out unbroken --set iterations=4"));
    desk.run(&format!("train {small} --out resumed --set iterations=2"));
    desk.run("train --resume resumed --set iterations=4");
    desk.assert_same_run("unbroken", "resumed");
}
