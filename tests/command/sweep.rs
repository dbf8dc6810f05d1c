//! `sweep` on this machine. `checks/slurm.sh` covers Slurm.

use crate::Desk;

const SWEEP: &str = "sweep tiny.toml --out all --vary agent.kind=dams,maml --vary agent.hidden=[4,4],[6,4]";

#[test]
fn each_run_equals_its_own_training_and_only_what_is_unfinished_is_done_again() {
    let desk = Desk::new();
    assert!(desk.ends(0, &format!("{SWEEP} --seeds 0,3")).1.contains("8 runs, of which 8 unfinished"));
    desk.run("train tiny.toml --out alone --seed 3 --set agent.kind=maml --set agent.hidden=[6,4]");
    let run = "all/agent.kind=maml_agent.hidden=6+4_seed=3";
    desk.assert_same_run("alone", run);

    let before = desk.files(run);
    assert!(desk.ends(0, &format!("{SWEEP} --seeds 0,3,4")).1.contains("12 runs, of which 4 unfinished"));
    assert!(before == desk.files(run));
    desk.refuses(&format!("{SWEEP} --seeds 0 --set trpo.max_kl=0.02"), "`trpo.max_kl` is 0.01, not 0.02");
    desk.refuses("sweep tiny.toml --out all --seeds 0", "--vary has changed");
    desk.refuses("sweep tiny.toml --out new --seeds 0 --slurm --sbatch=--array=0-9%2", "--throttle N");
    desk.refuses("sweep tiny.toml --out alone --seeds 0", "neither a sweep nor an empty folder");
    desk.refuses(
        "sweep tiny.toml --out new --seeds 0 --vary batch.tasks=2,none",
        "`batch.tasks` is \"none\"",
    );
}

#[test]
fn a_failed_run_is_reported_and_stops_no_other() {
    let desk = Desk::new();
    desk.run("sweep tiny.toml --out all --seeds 0");
    desk.write("all/seed=0/checkpoint.safetensors", "gone");
    let (stdout, stderr) = desk.ends(1, "sweep tiny.toml --out all --seeds 0,1,2 --threads 1");
    assert!(stderr.contains("1 of 3 runs failed") && stderr.contains("damaged"), "{stderr}");
    assert!(stdout.contains("seed=1") && stdout.contains("seed=2") && !stdout.contains("seed=0"), "{stdout}");
    assert_eq!(desk.column("all/seed=2", "iteration").len(), 4);
}
