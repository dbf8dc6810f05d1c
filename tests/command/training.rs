//! `train`, and the run folder that it leaves.

use std::io::Write;
use std::process::Stdio;

use crate::{Desk, TINY};

#[test]
fn a_run_has_its_files_and_says_what_to_try_next() {
    let desk = Desk::new();
    let (stdout, stderr) = desk.ends(0, "train tiny.toml");
    assert!(stdout.contains("Final return") && stdout.contains("eval runs/tiny\n"), "{stdout}");
    assert!(stderr.contains("iteration 4/4") && !stderr.contains('\r'), "{stderr}");
    let header = "iteration,env_steps,wall_s,return_pre,return_post,kl,";
    assert!(desk.read("runs/tiny/progress.csv").starts_with(header));
    assert_eq!(desk.column("runs/tiny", "env_steps"), [800.0, 1600.0, 2400.0, 3200.0]);
    assert!(desk.column("runs/tiny", "kl").iter().all(|kl| (1e-4..=0.01).contains(kl)));
    roxmltree::Document::parse(&desk.read("runs/tiny/curves.svg")).unwrap();
    let provenance: serde_json::Value = serde_json::from_str(&desk.read("runs/tiny/run.json")).unwrap();
    assert_eq!(provenance["command"][2], "tiny.toml");

    desk.run("train tiny.toml");
    desk.assert_same_run("runs/tiny", "runs/tiny-2");
    desk.refuses("train tiny.toml --out runs/tiny", "--resume runs/tiny");
}

#[test]
fn threads_change_nothing_and_the_saved_config_repeats_the_run() {
    for variant in ["", "--set agent.kind=maml", "--engine rapier --set iterations=2"] {
        let desk = Desk::new();
        for threads in [1, 2, 5] {
            desk.run(&format!("train tiny.toml --seed 7 --out {threads} --threads {threads} {variant}"));
        }
        desk.run("train 1/config.toml --out again");
        for other in ["2", "5", "again"] {
            desk.assert_same_run("1", other);
        }
        desk.run("train 1/config.toml --out other --seed 8");
        assert_ne!(desk.column("1", "return_pre"), desk.column("other", "return_pre"));
    }
}

#[test]
fn every_built_in_config_trains_with_either_agent() {
    let desk = Desk::new();
    let listed = desk.run("env list");
    let paths = crate::in_repository("configs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.is_file()) {
        let name = path.file_stem().unwrap().display().to_string();
        assert!(listed.contains(&name), "{name}");
        // These are for one method, and have a test of their own.
        if name.ends_with("-reference") || name.ends_with("-sac") {
            continue;
        }
        for kind in ["dams", "maml"] {
            let small = "--set iterations=1 --set batch.tasks=2 --set batch.episodes=2 --set env.horizon=5 --set agent.inner_steps=1 \
                         --set agent.sees_reward=true";
            desk.run(&format!("train {name} --out {name}-{kind} --set agent.kind={kind} {small}"));
            assert_eq!(desk.column(&format!("{name}-{kind}"), "env_steps"), [40.0]);
        }
    }
}

#[test]
fn the_multitask_reference_collects_one_batch_and_adapts_only_in_tests() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out run --set agent.kind=multitask --set env.oracle=true");
    assert_eq!(desk.column("run", "env_steps"), [400.0, 800.0, 1200.0, 1600.0]);
    assert_eq!(desk.column("run", "return_pre"), desk.column("run", "return_post"));
    assert!(desk.column("run", "gain").iter().all(|gain| *gain > 0.0));
    let output = desk.json("eval run --tasks 2 --set agent.multitask.fine_tune=true");
    assert_ne!(output["steps"][0]["mean"], output["steps"][1]["mean"]);
    assert_eq!(output["overrides"][1], "env.oracle=true");
}

#[test]
fn gradients_that_are_not_finite_are_named_and_end_the_run() {
    let desk = Desk::new();
    let wild = "tiny.toml --set agent.kind=maml --set agent.inner_lr=100 --set agent.inner_steps=8";
    let (stdout, stderr) = desk.ends(1, &format!("train {wild} --out run"));
    assert!(stdout.is_empty() && stderr.contains("warning: the gradient is NaN"), "{stderr}");
    let stderr = desk.ends(1, &format!("sweep {wild} --out sweep --seeds 0")).1;
    assert!(stderr.contains("seed=0: warning: the gradient is NaN"), "{stderr}");
}

#[test]
fn a_config_reads_the_same_however_it_was_saved() {
    let desk = Desk::new();
    desk.write("windows.toml", format!("\u{feff}# A title\n\n{TINY}\n\n").replace('\n', "\r\n"));
    desk.write("typed.toml", TINY.replace("'simd'", "\"Simd\"").replace("= 4\n", "=\t4.0  \n"));
    desk.write("mac.toml", format!("# A title\n{TINY}").replace('\n', "\r"));
    for name in ["tiny", "windows", "typed", "mac"] {
        desk.run(&format!("train {name}.toml --out {name}"));
        desk.assert_same_run("tiny", name);
    }
}

#[test]
fn a_run_can_start_from_another_and_no_longer_needs_it() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out first");
    desk.run("train tiny.toml --out copy --init first --seed 3 --set iterations=0");
    assert_eq!(desk.means("copy --tasks 3"), desk.means("first --tasks 3"));
    desk.refuses("train tiny.toml --init first --set agent.hidden=[4,4]", "`agent.hidden` is [8, 8]");

    desk.run("train tiny.toml --out second --init first");
    std::fs::remove_dir_all(desk.path("first")).unwrap();
    desk.run("train second/config.toml --out repeated");
    desk.assert_same_run("second", "repeated");
}

#[test]
fn replay_answers_each_line_in_mujocos_order() {
    let desk = Desk::new();
    for engine in ["rapier", "simd"] {
        let mut command = desk.command(&format!("env replay cheetah-dir --engine {engine}"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let state = r#""qpos": [5,1,0,0,0,0,0,0,0], "qvel": [2,0,0,0,0,0,0,0,0]"#;
        writeln!(child.stdin.take().unwrap(), "{{{state}, \"actions\": [[0,0,0,0,0,0], [0,0,0,0,0,0]]}}")
            .unwrap();
        let answer: serde_json::Value =
            serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
        let near =
            |value: &serde_json::Value, expected: f64| (value.as_f64().unwrap() - expected).abs() < 1e-4;
        assert!(near(&answer["qpos"][1][0], 5.04) && near(&answer["qvel"][1][1], -0.1962), "{answer}");
    }
}

#[test]
fn help_has_examples_and_completions_know_the_flags() {
    let desk = Desk::new();
    for command in ["", "train", "eval", "report", "render", "export", "sweep", "env replay", "bench"] {
        assert!(
            desk.run(&format!("{command} --help")).contains(&format!("  quickpaw {command}")),
            "{command}"
        );
    }
    assert!(desk.run("completions bash").contains("--adapt-episodes"));
}

#[test]
fn bench_accounts_for_a_whole_iteration() {
    let desk = Desk::new();
    let number = |value: &serde_json::Value| value.as_f64().unwrap();
    let booked_share = || {
        let case = &desk.json("bench tiny.toml --iterations 3 --set agent.kind=maml")["iterations"][0];
        let phases = case["phases"].as_array().unwrap();
        let names = phases.iter().map(|phase| phase["name"].as_str().unwrap());
        assert!(names.eq(["rollout", "adaptation", "gradient", "fisher", "line_search"]));
        assert_eq!(case["env_steps"], 800.0);

        // These hold however fast the machine is. Each step is one pass through a 20-8-8-6 network.
        let wall = number(&case["wall_s"]);
        let rollout = number(&phases[0]["wall_s"]);
        let rollout_flops = 1e9 * number(&phases[0]["gflops"]) * rollout;
        assert_eq!(rollout_flops.round(), f64::from(800 * 2 * (20 * 8 + 8 * 8 + 8 * 6)), "{case}");
        assert!(phases.iter().all(|phase| number(&phase["gflops"]) > 0.0), "{case}");
        assert!((rollout + number(&case["learner_s"]) - wall).abs() < 1e-9, "{case}");
        assert!((0.0..1.0).contains(&number(&case["serial_share"])), "{case}");
        let booked: f64 = phases.iter().map(|phase| number(&phase["wall_s"])).sum();
        assert!(booked <= wall, "some time is booked twice: {case}");
        booked / wall
    };
    // The share is about 0.98, unless the process happens to lose its core between two phases.
    assert!((0..20).any(|_| booked_share() > 0.9), "a tenth of an iteration is in no phase");
}
