//! Built-in configs that no other test trains.

use crate::Desk;

#[test]
fn the_reference_and_sac_configs_train_and_evaluate() {
    let desk = Desk::new();
    let small = "--set iterations=2 --set env.horizon=5 --set batch.tasks=2 --set agent.varibad.pairs=9";
    for (name, column) in [
        ("rl2-reference", "value_loss"),
        ("varibad-reference", "elbo"),
        ("pearl-reference", "critic_loss"),
        ("cheetah-dir-sac", "critic_loss"),
        ("cheetah-vel-sac", "critic_loss"),
    ] {
        desk.run(&format!("train {name} --out {name} --engine simd {small}"));
        assert!(desk.read(&format!("{name}/progress.csv")).contains(column), "{name}");
        assert!(desk.means(&format!("{name} --tasks 2 --steps 1")).iter().all(|mean| mean.is_finite()));
    }
}

#[test]
fn the_suite_runs_on_the_default_engine_too() {
    let desk = Desk::new();
    let small = "--set iterations=1 --set env.horizon=10 --set batch.tasks=2 --set agent.kind=multitask";
    for name in [
        "ant-dir-pearl",
        "ant-dir-varibad",
        "ant-goal-pearl",
        "ant-dir-maml",
        "ant-vel-maml",
        "humanoid-dir-pearl",
        "walker-params-pearl",
        "hopper-params-pearl",
    ] {
        let [rapier, simd] = ["rapier", "simd"].map(|engine| {
            let run = format!("{name}-{engine}");
            desk.run(&format!("train {name} --out {run} --engine {engine} {small}"));
            desk.column(&run, "return_post")[0]
        });
        assert!(rapier != simd && (rapier - simd).abs() < 2.0, "{name}: {rapier} and {simd}");
    }
}
