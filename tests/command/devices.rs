//! The code that runs on a GPU, on dfdx's CPU device.

use crate::Desk;

#[test]
fn the_device_agrees_with_the_fused_backend() {
    let table = Desk::new().run("check-device --device cpu");
    assert!(
        ["Fisher product", "gradient", "iterations of DAMS"].iter().all(|check| table.contains(check)),
        "{table}"
    );
    // Two ways to compute never agree to the last bit, unless nothing was compared.
    assert!(!table.contains("0.0e0"), "{table}");
}

#[test]
fn a_run_moves_between_devices() {
    for kind in ["maml", "dams"] {
        let desk = Desk::new();
        let flags = format!("--set agent.kind={kind} --set trpo.cg_steps=2 --set agent.activation=tanh");
        desk.run(&format!("train tiny.toml --out cpu {flags}"));
        desk.run(&format!("train tiny.toml --out both {flags} --set iterations=1 --device cpu-dfdx"));
        desk.run("train --resume both --set iterations=2");
        desk.run("train --resume both --set iterations=4 --device cpu-dfdx");
        let [cpu, both] = ["cpu", "both"].map(|run| desk.column(run, "gain"));
        assert!(
            cpu != both && cpu.iter().zip(&both).all(|(a, b)| (a / b - 1.0).abs() < 0.05),
            "{cpu:?} {both:?}"
        );
        assert_eq!(desk.means("both --tasks 2").len(), 4);
    }
    let cases = &Desk::new().json("bench tiny.toml --device cpu-dfdx --iterations 1")["iterations"];
    assert!(cases[0]["device"] == "cpu" && cases[1]["device"] == "cpu-dfdx");
}

#[cfg(not(feature = "cuda"))]
#[test]
fn a_build_without_cuda_names_the_feature() {
    for command in ["train tiny.toml", "bench", "bayes sine", "check-device"] {
        Desk::new().refuses(&format!("{command} --device cuda"), "--features cuda");
    }
}

#[test]
fn a_sweep_takes_a_device_and_a_small_config_is_told_so() {
    let desk = Desk::new();
    let flags = "--set iterations=2 --set agent.kind=rl2 --set agent.rl2.memory=16 --device cpu-dfdx";
    let told = "too small to gain from a GPU";
    assert!(desk.ends(0, &format!("sweep tiny.toml --out all --seeds 0,1 {flags}")).1.contains(told));
    assert!(desk.ends(0, &format!("train tiny.toml --out one {flags} --set iterations=1")).1.contains(told));
    // The weights and Adam's moments that stay on the device are those of the checkpoint.
    desk.run("train --resume one --set iterations=2 --device cpu-dfdx");
    assert_eq!(desk.column("all/seed=0", "gain"), desk.column("one", "gain"));
    let large = "train cheetah-dir --out large --set agent.kind=maml --set iterations=0 --device cpu-dfdx";
    assert!(!desk.ends(0, large).1.contains(told));
}
