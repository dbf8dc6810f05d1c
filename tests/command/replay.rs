//! `env replay` on a long line.

use std::process::Command;

use crate::Desk;

/// An answer that was held as JSON values would need 200 MB.
#[cfg(target_os = "linux")]
#[test]
fn a_long_line_is_answered_in_little_memory_and_a_wrong_one_not_at_all() {
    const STEPS: usize = 120_000;
    let desk = Desk::new();
    let replay = |last: &str| {
        let actions = "[0.5,0,0,0,0,0],".repeat(STEPS - 1);
        let zeros = [0; 9];
        desk.write(
            "line",
            format!(r#"{{"qpos": {zeros:?}, "qvel": {zeros:?}, "actions": [{actions}{last}]}}"#),
        );
        let script = r#"ulimit -d 100000; exec "$0" env replay cheetah-vel --engine simd < line"#;
        let mut command = Command::new("sh");
        command
            .args(["-c", script, env!("CARGO_BIN_EXE_quickpaw")])
            .current_dir(desk.path(""))
            .output()
            .unwrap()
    };
    let answered = replay("[0,0,0,0,0,0]");
    let answer: std::collections::HashMap<String, Vec<[f64; 9]>> =
        serde_json::from_slice(&answered.stdout).unwrap();
    assert_eq!([answer["qpos"].len(), answer["qvel"].len()], [STEPS; 2]);
    let refused = replay("[0]");
    assert!(refused.status.code() == Some(2) && refused.stdout.is_empty());
}
