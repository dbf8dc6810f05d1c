//! A run survives whatever ends its process.
#![cfg(unix)]

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use quickpaw::envs::Stream;
use rand::RngExt;
use rustix::process::{Pid, Signal, kill_process};

use crate::Desk;

pub const ENDLESS: &str =
    "train tiny.toml --out run --set iterations=1000000 --set keep_every=50 --threads 1";

/// Starts a command that heeds all signals but the `ignored` ones, however the tests were started.
pub fn start(desk: &Desk, line: &str, ignored: &'static [Signal]) -> Child {
    let set_signals = move || {
        for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
            let action = if ignored.contains(&signal) { libc::SIG_IGN } else { libc::SIG_DFL };
            // SAFETY: neither action runs any code.
            unsafe { libc::signal(signal.as_raw(), action) };
        }
        Ok(())
    };
    let mut command = desk.command(line);
    // SAFETY: `signal` is among the calls that are allowed between `fork` and `exec`.
    unsafe { command.pre_exec(set_signals) };
    command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
}

pub fn rows(desk: &Desk) -> usize {
    std::fs::read_to_string(desk.path("run/progress.csv")).map_or(0, |text| text.lines().count())
}

pub fn await_rows(desk: &Desk, count: usize) {
    let start = Instant::now();
    while rows(desk) < count {
        assert!(start.elapsed() < Duration::from_secs(120), "training makes no progress");
        sleep(Duration::from_millis(2));
    }
}

/// Ends `run` soon after its last row, and compares it with a run that nothing disturbed.
fn assert_converges(desk: &Desk) {
    let length = format!("--set iterations={}", rows(desk) + 60);
    desk.run(&format!("train --resume run {length}"));
    desk.run(&format!("train tiny.toml --out unbroken --set keep_every=50 {length}"));
    desk.assert_same_run("run", "unbroken");
}

fn assert_survives_kills(desk: &Desk, rounds: usize) {
    let mut rng = Stream::new(0).rng();
    for round in 0..rounds {
        let mut child =
            start(desk, if rows(desk) == 0 { ENDLESS } else { "train --resume run --threads 1" }, &[]);
        // Some come while it starts, some among the rows, and some near a checkpoint, after a second.
        let milliseconds = [0..15, 0..15, 15..120, 15..120, 1000..1030][round % 5].clone();
        sleep(Duration::from_millis(rng.random_range(milliseconds)));
        let signal =
            [Signal::KILL, Signal::KILL, Signal::INT, Signal::TERM, Signal::HUP, Signal::KILL][round % 6];
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert!(!matches!(child.wait().unwrap().code(), Some(0 | 2 | 101)), "round {round}");
    }
    assert_converges(desk);
}

#[test]
fn kills_at_random_moments_converge_on_the_unbroken_run() {
    assert_survives_kills(&Desk::new(), 40);
}

/// A desk whose `tiny.toml` has PEARL, with a replay buffer that is full after three iterations.
fn with_replay_buffer() -> Desk {
    let desk = Desk::new();
    let pearl = "agent.kind = 'pearl'\noptimizer = 'sac'\nsac = { hidden = [8], capacity = 2000 }";
    desk.write("tiny.toml", desk.read("tiny.toml") + pearl);
    desk
}

#[test]
fn so_do_those_of_a_run_with_a_replay_buffer() {
    assert_survives_kills(&with_replay_buffer(), 10);
}

#[test]
fn a_run_needs_its_whole_replay_buffer_only_to_resume() {
    let desk = with_replay_buffer();
    desk.run("train tiny.toml --out run");
    let whole = std::fs::read(desk.path("run/replay.bin")).unwrap();
    let changed = [&whole[..99], &[whole[99] ^ 8], &whole[100..]].concat();
    for bytes in [&[], &whole[..whole.len() - 4], &changed] {
        desk.write("run/replay.bin", bytes);
        desk.refuses("train --resume run --set iterations=9", "replay.bin: damaged");
    }
    std::fs::remove_file(desk.path("run/replay.bin")).unwrap();
    desk.refuses("train --resume run --set iterations=9", "--init starts a new one");
    assert_eq!(desk.means("run --tasks 2").len(), 4);
    desk.run("train tiny.toml --out next --init run");
}

#[test]
fn a_signal_saves_the_run_and_a_second_process_is_refused() {
    let desk = Desk::new();
    let child = start(&desk, ENDLESS, &[]);
    await_rows(&desk, 5);
    assert!(desk.ends(2, "train --resume run").1.contains("in use"));
    desk.run("report run --out live.svg");
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stderr).unwrap().contains("train --resume run"));
    assert_converges(&desk);
}

#[test]
fn a_full_disk_leaves_the_last_checkpoint() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out run --set keep_every=50");
    // A limit on the size of files fails writes as a full disk does. It is in blocks of 512 bytes.
    for blocks in [1, 8, 60] {
        let script =
            format!("trap '' XFSZ; ulimit -f {blocks}; \"$0\" train --resume run --set iterations=9999");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_quickpaw")]).current_dir(desk.path(""));
        let output = shell.output().unwrap();
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8(output.stderr).unwrap().contains("cannot write"));
    }
    assert_converges(&desk);
}

#[test]
fn a_damaged_foreign_or_newer_checkpoint_is_named_and_left_alone() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out run");
    desk.run("train tiny.toml --out other --seed 1");
    desk.run("export run --out policy.safetensors");
    let read = |name| std::fs::read(desk.path(name)).unwrap();
    let whole = read("run/checkpoint.safetensors");
    let changed = |at: usize| [&whole[..at], &[whole[at] ^ 8], &whole[at + 1..]].concat();
    let key = b"\"format_version\":\"";
    let version = whole.windows(key.len()).position(|window| window == key).unwrap() + key.len();
    for (bytes, part) in [
        (vec![], "damaged"),
        (whole[..whole.len() - 9].to_vec(), "damaged"),
        (changed(whole.len() - 9), "checksum"),
        ([&whole[..version], b"9", &whole[version + 1..]].concat(), "format version 9 is newer"),
        (read("other/checkpoint.safetensors"), "belongs to another run"),
        (read("policy.safetensors"), "not a quickpaw checkpoint"),
    ] {
        desk.write("run/checkpoint.safetensors", bytes);
        desk.refuses("train --resume run --set iterations=9", part);
        desk.refuses("eval run", part);
    }
}

#[test]
fn another_version_or_processor_is_mentioned() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out run");
    let mut provenance: serde_json::Value = serde_json::from_str(&desk.read("run/run.json")).unwrap();
    (provenance["version"], provenance["instruction_set"]) = ("0.0.1".into(), "mmx".into());
    desk.write("run/run.json", provenance.to_string());
    let stderr = desk.ends(0, "train --resume run --set iterations=5").1;
    assert!(stderr.contains("version has changed from 0.0.1") && stderr.contains("from mmx"), "{stderr}");
    assert_eq!(desk.column("run", "iteration"), [1.0, 2.0, 3.0, 4.0, 5.0]);
}
