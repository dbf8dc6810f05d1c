//! Wrong input is named before anything is written.

use std::process::Stdio;

use crate::{Desk, TINY};

#[test]
fn wrong_settings_are_named_with_the_nearest_spelling() {
    let desk = Desk::new();
    desk.write("broken.toml", "[env]\nid = cheetah");
    desk.write("empty.toml", "");
    desk.write("wide.toml", TINY.encode_utf16().flat_map(u16::to_le_bytes).chain([0xff]).collect::<Vec<_>>());
    desk.write("large.toml", "#".repeat(2 << 20));
    desk.write("deep.toml", format!("a = {}", "[".repeat(100_000)));
    for (arguments, part) in [
        ("quikstart", "did you mean `quickstart`?"),
        ("broken.toml", "broken.toml: not TOML at line 2"),
        ("empty.toml", "`env.id` is missing"),
        ("wide.toml", "not UTF-8"),
        ("large.toml", "limit of 1048576 bytes"),
        ("deep.toml", "not TOML at line 1"),
        ("tiny.toml --set env.id=cheeta-dir-v1", "did you mean `cheetah-dir-v1`?"),
        ("tiny.toml --set agent.iner_lr=1", "did you mean `inner_lr`?"),
        ("tiny.toml --set agent.dams.repulsion=-1", "`agent.dams.repulsion` is -1"),
        ("tiny.toml --set trpo.max_kl=nan", "`trpo.max_kl` is nan"),
        ("tiny.toml --set batch.tasks=0", "expected a whole number from 1"),
        ("tiny.toml --set agent.hidden=[100000]", "each from 1 to 4096"),
        ("tiny.toml --set batch.tasks=100000 --set batch.episodes=5000 --set env.horizon=100000", "GB"),
        ("tiny.toml --set iterations", "expected KEY=VALUE"),
        ("tiny.toml --threads 0", "--threads"),
        ("tiny.toml --out tiny.toml", "not an empty folder"),
        ("tiny.toml --init nowhere", "nowhere"),
        ("--resume nowhere", "no such run folder"),
    ] {
        desk.refuses(&format!("train {arguments}"), part);
    }
}

#[test]
fn wrong_uses_of_a_run_are_named() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out run");
    desk.run("train tiny.toml --out maml --set agent.kind=maml");
    for (line, part) in [
        ("eval run --tasks 0", "--tasks is 0"),
        ("eval run --checkpoint 77", "no checkpoint 77"),
        ("eval run --set batch.tasks=3", "has no effect"),
        ("eval run --set agent.hidden=[3,3]", "does not fit"),
        ("eval run maml", "cannot be pooled"),
        ("eval run --trajectories run/progress.csv", "is a part of a run"),
        ("report run --out figure.eps", ".pdf, .html, .svg, .png or .csv"),
        ("report run --out nowhere/figure.svg", "folder does not exist"),
        ("report run maml --out figure.svg --label one", "found 1, expected 2"),
        ("render run --out film.gif --task gaol=1", "did you mean `goal`?"),
        ("export run --out run/checkpoint.safetensors", "is a part of a run"),
        ("export run --out policy --task goal=fast", "expected a number"),
        ("train --resume run --set seed=1", "only `iterations`"),
        ("train --resume run --set iterations=2", "at least the 4"),
        ("env replay navigation", "no robot"),
    ] {
        desk.refuses(line, part);
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let desk = Desk::new();
    for line in ["train tiny.toml --out run", "eval run --json", "env list", "completions bash"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = desk.command(line);
        let status = command.stdout(Stdio::from(writer.try_clone().unwrap())).stderr(writer).status();
        assert_eq!(status.unwrap().code(), Some(0), "{line}");
    }
    assert_eq!(desk.column("run", "iteration").len(), 4);
}
