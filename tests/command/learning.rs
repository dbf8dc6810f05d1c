//! Both agents learn the real tasks.

use crate::Desk;

const SMALL: &str = "--set agent.hidden=[32,32] --set agent.activation=tanh --set trpo.fisher_fraction=0.2";

/// The return on new tasks before adapting, and after one step.
fn learned(config: &str, kind: &str, more: &str) -> (f64, f64) {
    let desk = Desk::new();
    desk.run(&format!(
        "train {config} --out run --set agent.kind={kind} {SMALL} --set batch.tasks=10 {more}"
    ));
    let means = desk.means("run --steps 1");
    (means[0], means[1])
}

#[test]
fn the_cheetah_learns_to_run_either_way() {
    for kind in ["dams", "maml"] {
        let (before, after) = learned("cheetah-dir", kind, "--engine simd --set iterations=120");
        assert!(after > 60.0 && after > before + 60.0, "{kind}: {before} and {after}");
    }
}

#[test]
fn the_point_learns_to_find_its_goal() {
    for kind in ["dams", "maml"] {
        let (before, after) = learned("navigation", kind, "--set iterations=40 --set agent.activation=relu");
        assert!(after > -25.0 && after > before + 10.0, "{kind}: {before} and {after}");
    }
}

#[test]
fn the_pretrained_cheetahs_beat_the_published_maml() {
    let desk = Desk::new();
    desk.copy(&crate::in_repository("pretrained"), ".");
    for (run, published) in [("cheetah-dir", 293.2), ("cheetah-vel", -78.6)] {
        assert!(desk.means(&format!("{run} --steps 1"))[1] > published, "{run}");
    }
}

#[test]
fn the_oneshot_preset_learns_to_hop_at_a_speed_that_it_has_to_find_out() {
    let desk = Desk::new();
    desk.copy(&crate::in_repository("examples/robot"), ".");
    let second_episode = |kind: &str| {
        let small = "--set env_steps=600000 --set agent.hidden=[32,32] --set agent.dams.width=32";
        desk.run(&format!("train pogo-oneshot.toml --out {kind} --set agent.kind={kind} {small}"));
        desk.means(&format!("{kind} --steps 1 --mean-actions"))[usize::from(kind == "dams")]
    };
    let adapted = second_episode("dams");
    let blind = second_episode("multitask");
    assert!(adapted > blind + 30.0, "{adapted} and {blind}");
}

#[test]
fn the_oracle_of_an_exploration_task_goes_straight_to_its_goal() {
    let desk = Desk::new();
    desk.run(
        "train gridworld --out run --set agent.kind=multitask --set env.oracle=true --set env_steps=150000",
    );
    // The shortest paths to the 21 goals earn 11.07.
    let found = desk.means("run --steps 0 --tasks 21 --mean-actions")[0];
    assert!(found > 10.5, "{found}");
}

#[test]
fn the_record_cheetahs_keep_their_returns_and_serve_every_command_but_resume() {
    let desk = Desk::new();
    desk.copy(&crate::in_repository("pretrained"), ".");
    for (run, least) in [("cheetah-dir-record", 2507.0), ("cheetah-vel-record", -17.0)] {
        let means = desk.means(&format!("{run} --steps 1 --split test --mean-actions --episodes 8"));
        assert!(means.iter().all(|&mean| mean > least), "{run}: {means:?}");
        desk.run(&format!("export {run} --out {run}.safetensors"));
        desk.run(&format!("render {run} --out {run}.gif --set env.horizon=5"));
        desk.run(&format!("train {run}/config.toml --init {run} --out from-{run} --set iterations=1"));
        let first = desk.column(&format!("from-{run}"), "return_post")[0];
        assert!(first > least - least.abs(), "{run}: {first}");
        assert!(desk.ends(2, &format!("train --resume {run}")).1.contains("thinned"));
    }
}
