//! The examples, as a user's own crate outside this workspace: it sees only what is public, and gets
//! every command.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Builds it beside this test's own files, with the same versions and profile, so that only the
/// crate itself is compiled. Returns the folder of its programs.
fn build(folder: &Path) -> std::path::PathBuf {
    let own = fs::read_to_string(Path::new(ROOT).join("Cargo.toml")).unwrap();
    let profiles = &own[own.find("[profile.").unwrap()..];
    let manifest = format!(
        "[package]\nname = 'mine'\nedition = '2024'\n[dependencies]\nquickpaw.path = {ROOT:?}\n{profiles}"
    );
    fs::create_dir_all(folder.join("src/bin")).unwrap();
    fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    for (from, to) in [
        ("Cargo.lock", "Cargo.lock"),
        ("examples/slider.rs", "src/bin/my-slider.rs"),
        ("examples/reptile.rs", "src/bin/my-reptile.rs"),
        ("examples/memory.rs", "src/bin/my-memory.rs"),
        ("examples/belief.rs", "src/bin/my-belief.rs"),
        ("examples/slider.toml", "slider.toml"),
    ] {
        fs::copy(Path::new(ROOT).join(from), folder.join(to)).unwrap();
    }
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let built = Command::new(env!("CARGO"))
        .args(["build", "--release", "--offline", "--target-dir"])
        .arg(target)
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    target.join("release")
}

#[test]
fn an_outside_crate_adds_an_environment_and_agents() {
    let desk = tempfile::TempDir::new().unwrap();
    let programs = build(desk.path());
    let run = |line: &str| {
        let words = shlex::split(line).unwrap();
        let output = Command::new(programs.join(&words[0]))
            .args(&words[1..])
            .current_dir(desk.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{line}\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let returns = |line: &str| {
        let steps = &serde_json::from_str::<Value>(&run(&format!("{line} --json"))).unwrap()["steps"];
        [0, 3].map(|step| steps[step]["mean"].as_f64().unwrap())
    };
    let read = |name: &str| fs::read(desk.path().join(name)).unwrap();

    assert!(
        run("my-slider env list").contains("slider-v1")
            && run("my-slider env check slider.toml").contains("ok")
    );
    run(
        "my-slider sweep slider.toml --out sliders --seeds 0 --vary agent.kind=dams,maml,bruno --set when.maml.env_steps=1000000",
    );
    // On these tasks, a policy that does not adapt gets about −17. BRUNO adapts within its first episode.
    for (kind, which) in [("dams", 1), ("maml", 1), ("bruno", 0)] {
        assert!(returns(&format!("my-slider eval sliders/agent.kind={kind}_seed=0"))[which] > -9.0, "{kind}");
    }
    run("my-slider report sliders --out sliders.html");

    let reptile = "navigation --set agent.kind=reptile --set agent.inner_lr=0.3 --set agent.reptile.outer_lr=1 --set agent.hidden=[32,32] --set batch.tasks=10";
    run(&format!("my-reptile train {reptile} --out unbroken --set iterations=60"));
    run(&format!("my-reptile train {reptile} --out resumed --set iterations=0"));
    let untrained = returns("my-reptile eval resumed");
    for iterations in [7, 60] {
        run(&format!("my-reptile train --resume resumed --set iterations={iterations}"));
    }
    assert!(read("resumed/checkpoint.safetensors") == read("unbroken/checkpoint.safetensors"));
    assert!(String::from_utf8(read("resumed/progress.csv")).unwrap().contains(",step_norm,"));
    let trained = returns("my-reptile eval resumed");
    assert!(trained[1] > untrained[1] + 5.0 && trained[1] > trained[0] + 10.0, "{untrained:?} {trained:?}");
    for line in ["report resumed --out reptile.html --tasks 2", "export resumed --out policy.safetensors"] {
        run(&format!("my-reptile {line}"));
    }

    // A belief gets every optimiser. Only it can tell forward from backward, so an agent without one earns about 0.
    let belief = "cheetah-dir-oneshot --engine simd --set agent.kind=np --set env.horizon=40 --set schedule=constant --set agent.hidden=[32,32]";
    for (optimizer, iterations) in [("trpo", 60), ("ppo", 60), ("sac", 30)] {
        let flags =
            format!("{belief} --set optimizer={optimizer} --set sac={{hidden=[64,64],update_ratio=0.1}}");
        run(&format!("my-belief train {flags} --out {optimizer} --set iterations=3"));
        run(&format!("my-belief train {flags} --out {optimizer}-parts --set iterations=2"));
        run(&format!("my-belief train --resume {optimizer}-parts --set iterations=3"));
        let [whole, parts] =
            ["", "-parts"].map(|end| read(&format!("{optimizer}{end}/checkpoint.safetensors")));
        assert!(whole == parts, "{optimizer}");
        run(&format!("my-belief train --resume {optimizer} --set iterations={iterations}"));
        let found = returns(&format!("my-belief eval {optimizer}"));
        assert!(found[1] > 15.0, "{optimizer}: {found:?}");
    }
    run("my-belief report trpo --out belief.svg --plot belief");
    run(&format!("my-belief train {belief} --out device --set iterations=1 --device cpu-dfdx"));

    // Only its memory can make a trial's second episode better than its first.
    run(
        "my-memory train navigation --out landmark --set agent.kind=landmark --set agent.hidden=[32,32] --set batch={tasks=20,episodes=5} --set iterations=60",
    );
    let [first, later] = returns("my-memory eval landmark");
    assert!(later > first + 1.0 && later > untrained[0] + 10.0, "{first} {later} {untrained:?}");
}
