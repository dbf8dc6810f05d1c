//! What a training process does when it is signalled, or when its folder is moved.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr};
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::Desk;
use crate::resume::{ENDLESS, await_rows, rows, start};

/// A process that does not outlive its test.
struct Trainer {
    child: Child,
    stderr: BufReader<ChildStderr>,
}

impl Trainer {
    fn start(desk: &Desk, line: &str, ignored: &'static [Signal]) -> Self {
        let mut child = start(desk, line, ignored);
        Self { stderr: BufReader::new(child.stderr.take().unwrap()), child }
    }

    fn send(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    fn await_line(&mut self, part: &str) {
        assert!((&mut self.stderr).lines().any(|line| line.unwrap().contains(part)), "it never said {part}");
    }

    /// The rest of what it says, once it has failed.
    fn last_words(mut self) -> String {
        let mut text = String::new();
        self.stderr.read_to_string(&mut text).unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(1), "{text}");
        text
    }
}

impl Drop for Trainer {
    fn drop(&mut self) {
        drop((self.child.kill(), self.child.wait()));
    }
}

#[test]
fn an_iteration_gets_as_long_as_it_needs_to_end() {
    let desk = Desk::new();
    let mut trainer = Trainer::start(&desk, &format!("{ENDLESS} --set batch.tasks=400"), &[]);
    trainer.await_line("iterations 1 to");
    trainer.send(Signal::INT);
    trainer.await_line("stopping after this iteration");
    // This makes the iteration a slow one, at no cost.
    trainer.send(Signal::STOP);
    sleep(Duration::from_millis(1200));
    trainer.send(Signal::CONT);
    let text = trainer.last_words();
    let done = rows(&desk) - 1;
    assert!(done > 0 && text.contains(&format!("interrupted after iteration {done};")), "{text}");
    assert_eq!(desk.json("eval run --tasks 1 --steps 0")["runs"][0]["iteration"], done);
}

#[test]
fn a_second_signal_stops_at_once() {
    let desk = Desk::new();
    let endless_iteration =
        "--set optimizer=ppo --set ppo={epochs=1000,minibatch=1,lr=0} --set batch.tasks=400";
    let mut trainer =
        Trainer::start(&desk, &format!("{ENDLESS} --set agent.kind=multitask {endless_iteration}"), &[]);
    trainer.await_line("iterations 1 to");
    trainer.send(Signal::INT);
    trainer.await_line("interrupt again");
    sleep(Duration::from_millis(600));
    trainer.send(Signal::INT);
    assert!(trainer.last_words().contains("interrupted; go on with"));
    assert_eq!(rows(&desk), 1);
}

#[test]
fn under_nohup_a_hangup_is_ignored_and_other_signals_save_the_run() {
    let desk = Desk::new();
    let trainer = Trainer::start(&desk, ENDLESS, &[Signal::HUP, Signal::INT]);
    await_rows(&desk, 3);
    trainer.send(Signal::HUP);
    trainer.send(Signal::INT);
    await_rows(&desk, rows(&desk) + 30);
    trainer.send(Signal::TERM);
    assert!(trainer.last_words().contains(&format!("interrupted after iteration {};", rows(&desk) - 1)));
}

#[cfg(target_os = "linux")]
#[test]
fn a_trainer_whose_folder_was_moved_stops_and_leaves_the_next_run_alone() {
    let desk = Desk::new();
    let trainer = Trainer::start(&desk, ENDLESS, &[]);
    await_rows(&desk, 3);
    trainer.send(Signal::STOP);
    std::fs::rename(desk.path("run"), desk.path("moved")).unwrap();
    desk.run("train tiny.toml --out run --seed 7");
    let before = desk.files("run");
    trainer.send(Signal::CONT);
    let text = trainer.last_words();
    assert!(text.contains("run was moved") && !text.contains("--resume run"), "{text}");
    assert!(before == desk.files("run"));
    desk.run("eval moved --tasks 1 --steps 0");
}
