//! Folders that were left half made, copied in a hurry, or cannot be written.

use std::fs;

use crate::Desk;

#[cfg(unix)]
#[test]
fn the_same_command_takes_up_a_folder_whose_making_was_cut_short() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out unbroken");
    // The limit on the size of files is in blocks of 512 bytes. Each kills at another file.
    for blocks in [0, 1, 8] {
        let [given, absent] = ["given", "absent"].map(|name| format!("{blocks}/{name}"));
        fs::create_dir_all(desk.path(&given)).unwrap();
        for out in [given, absent] {
            let line = format!("train tiny.toml --out {out}");
            let mut shell = std::process::Command::new("sh");
            let script = format!("ulimit -c 0; ulimit -f {blocks}; exec \"$0\" {line}");
            shell.args(["-c", &script, env!("CARGO_BIN_EXE_quickpaw")]).current_dir(desk.path(""));
            assert!(!shell.output().unwrap().status.success());
            assert!(!desk.path(&out).join("config.toml").exists());
            desk.run(&line);
            desk.assert_same_run(&out, "unbroken");
        }
        assert_eq!(desk.path(&blocks.to_string()).read_dir().unwrap().count(), 2);
    }

    desk.write("sweep/.lock", "");
    desk.write("sweep/.sweep.json.partial", "{");
    desk.run("sweep tiny.toml --out sweep --seeds 0");
    desk.assert_same_run("sweep/seed=0", "unbroken");
}

#[test]
fn a_folder_with_anything_to_lose_is_not_taken_for_half_made() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out trained");
    desk.run("train tiny.toml --out annotated --set iterations=0");
    desk.write("annotated/notes.txt", "mine");
    for (folder, lost) in
        [("trained", "config.toml"), ("trained", "progress.csv"), ("annotated", "config.toml")]
    {
        fs::remove_file(desk.path(folder).join(lost)).unwrap();
        desk.refuses(&format!("train tiny.toml --out {folder}"), "not an empty folder");
    }
}

#[test]
fn the_checkpoint_is_all_that_is_needed_to_go_on() {
    let desk = Desk::new();
    let train = "train tiny.toml --set batch={tasks=2,episodes=2} --set env.horizon=5";
    desk.run(&format!("{train} --out unbroken --set env_steps=1000"));
    desk.run(&format!("{train} --out part --set env_steps=600"));
    let rows = desk.read("part/progress.csv");
    for (run, kept) in [("behind", Some(rows.len() - 100)), ("emptied", Some(0)), ("missing", None)] {
        desk.copy(&desk.path("part"), run);
        match kept {
            Some(bytes) => desk.write(&format!("{run}/progress.csv"), &rows[..bytes]),
            None => fs::remove_file(desk.path(run).join("progress.csv")).unwrap(),
        }
        assert!(desk.ends(0, &format!("report {run} --out figure.svg")).1.contains("progress.csv lacks"));
        assert!(
            desk.ends(0, &format!("train --resume {run} --set env_steps=800"))
                .1
                .contains("progress.csv lacks")
        );
        desk.run(&format!("train --resume {run} --set env_steps=1000"));
        let [ours, theirs] =
            [run, "unbroken"].map(|run| fs::read(desk.path(run).join("checkpoint.safetensors")).unwrap());
        assert!(ours == theirs, "{run}");
        for column in ["iteration", "env_steps", "return_post"] {
            assert!(desk.column(run, column).ends_with(&desk.column("unbroken", column)[15..]), "{run}");
        }
    }
    // Only the iterations that both have are drawn, before and after adaptation.
    desk.run("report missing unbroken --out points.csv --plot returns");
    let mut reader = csv::Reader::from_path(desk.path("points.csv")).unwrap();
    let steps: Vec<u32> = reader.records().map(|row| row.unwrap()[7].parse().unwrap()).collect();
    assert_eq!(steps, Vec::from_iter((640..=1000).step_by(40)).repeat(2));
}

#[test]
fn a_checkpoint_of_the_first_release_goes_on_without_its_rows() {
    let desk = Desk::new();
    desk.copy(&crate::in_repository("tests/fixtures/format-1/sweep/agent.kind=dams_seed=0"), "run");
    fs::remove_file(desk.path("run/progress.csv")).unwrap();
    assert!(desk.ends(0, "train --resume run --set iterations=3").1.contains("are estimates"));
    assert_eq!([desk.column("run", "iteration"), desk.column("run", "env_steps")], [[3.0], [270.0]]);
}

#[test]
fn a_thinned_curve_is_drawn_and_does_not_go_on() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out run --set iterations=5");
    let rows = desk.read("run/progress.csv");
    let kept = rows.split_inclusive('\n').filter(|row| !row.starts_with("1,") && !row.starts_with("3,"));
    desk.write("run/progress.csv", kept.collect::<String>());
    assert_eq!(desk.ends(0, "report run --out points.csv --plot kl").1, "");
    assert_eq!(desk.read("points.csv").lines().count(), 1 + 3);
    desk.refuses("train --resume run --set iterations=6", "thinned");
}

#[test]
fn a_place_that_cannot_be_written_is_refused_before_the_work() {
    let desk = Desk::new();
    let sine = "bayes sine --particles 5 --iterations 1 --repeats 1";
    desk.refuses(&format!("{sine} --out tiny.toml/out"), "cannot be written");
    desk.refuses(&format!("{sine} --out {}", "x".repeat(300)), "cannot be written");
    desk.write("runs", "");
    desk.refuses(sine, "cannot be written");
}
