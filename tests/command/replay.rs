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

#[test]
fn the_file_stays_near_the_buffer_and_an_overflow_resumes_as_it_was() {
    let desk = Desk::new();
    // Episodes are of unlike lengths, and one iteration can bring more than the buffer holds.
    let flags = "walker-params --engine simd --set agent.kind=pearl --set optimizer=sac --set schedule=constant --set agent.hidden=[8] \
        --set batch={tasks=3,episodes=1} --set env.horizon=60 --set sac={hidden=[8],capacity=200} \
        --set env.task.length={choice=[0.01,0.01,5]} --set env.healthy='\"time < length\"'";
    desk.run(&format!("train {flags} --out whole --set iterations=20"));
    desk.run(&format!("train {flags} --out parts --set iterations=1"));
    for iterations in 2..=20 {
        desk.run(&format!("train --resume parts --set iterations={iterations}"));
        assert!(desk.path("parts/replay.bin").metadata().unwrap().len() < 2 * 200 * 4 * 30);
    }
    desk.assert_same_run("whole", "parts");

    // A process that is killed after its checkpoint leaves the new file beside the old one.
    std::fs::rename(desk.path("parts/replay.bin"), desk.path("parts/replay.next.bin")).unwrap();
    desk.write("parts/replay.bin", "an earlier file");
    ["whole", "parts"]
        .iter()
        .for_each(|run| drop(desk.run(&format!("train --resume {run} --set iterations=21"))));
    desk.assert_same_run("whole", "parts");
}

#[test]
fn a_run_without_its_buffer_stops_no_other_of_a_sweep() {
    let desk = Desk::new();
    let sweep = "sweep tiny.toml --out sweep --set sac.hidden=[8] --vary agent.kind=pearl,maml";
    desk.run(&format!("{sweep} --seeds 0 --set iterations=1"));
    std::fs::remove_file(desk.path("sweep/agent.kind=pearl_seed=0/replay.bin")).unwrap();
    let said = desk.ends(1, &format!("{sweep} --seeds 0,1 --set iterations=2")).1;
    assert!(
        said.contains("1 of 4 runs failed") && said.contains("sweep/agent.kind=pearl_seed=0/replay.bin"),
        "{said}"
    );
}
