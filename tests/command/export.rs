//! `export` plays what it writes. `checks/test_export.py` runs the files themselves.

use crate::changes::reversed_cart;

/// The return of what was exported, and that of `eval`.
fn returns(printed: &str) -> [f64; 2] {
    ["earns ", "has "].map(|before| {
        let rest = printed.rsplit_once(before).unwrap().1;
        rest.split([',', '\n']).next().unwrap().parse().unwrap()
    })
}

#[test]
fn an_exported_agent_goes_on_adapting() {
    let desk = reversed_cart();
    for kind in ["dams", "bruno", "rl2", "varibad"] {
        desk.run(&format!("train cart.toml --out {kind} --set agent.kind={kind} --set env_steps=100000"));
        let (stdout, stderr) = desk.ends(0, &format!("export {kind} --out {kind}.onnx"));
        let [played, evaluated] = returns(&(stdout + &stderr));
        assert!(played > 15.0 && (played - evaluated).abs() < 1.0, "{kind}: {played} and {evaluated}");
    }
}

#[test]
fn a_policy_that_needs_its_memory_is_not_frozen() {
    let desk = reversed_cart();
    let changing = "--set env.horizon=100 --set env.task_changes=0.1 --set env_steps=200000";
    desk.run(&format!("train cart.toml --out run {changing}"));
    desk.refuses("export run --out frozen.safetensors", "with its memory frozen");
    desk.run("export run --out agent.onnx");
}
