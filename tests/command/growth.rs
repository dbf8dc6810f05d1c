//! Work that goes on from earlier work: longer and wider sweeps, `--init` and `--resume`.

use crate::Desk;

const SWEEP: &str = "sweep tiny.toml --out all --seeds 0,1";

#[test]
fn a_sweep_takes_more_iterations_and_more_values() {
    let desk = Desk::new();
    desk.run(&format!("{SWEEP} --vary agent.kind=dams --set iterations=2"));
    let longer = desk.ends(0, &format!("{SWEEP} --vary agent.kind=dams,maml")).1;
    assert!(longer.contains("go on with iterations=4") && longer.contains("4 runs, of which 4"), "{longer}");
    desk.run("train tiny.toml --out alone --seed 1");
    desk.assert_same_run("alone", "all/agent.kind=dams_seed=1");

    let other = format!("{SWEEP} --vary agent.kind=multitask");
    desk.refuses(&format!("{other} --set trpo.max_kl=0.02"), "`trpo.max_kl` is 0.01, not 0.02");
    desk.refuses(&format!("{SWEEP} --vary agent.kind=dams --set iterations=3"), "`iterations` is 4, not 3");
    desk.refuses(&format!("{SWEEP} --vary agent.kind=MAML"), "is there as `agent.kind=maml`");
    desk.refuses(&format!("{SWEEP} --vary batch.tasks=5"), "--vary has changed");
    assert!(desk.ends(0, &other).1.contains("2 runs, of which 2"));
    assert!(
        desk.ends(0, &format!("{SWEEP} --vary agent.kind=maml,multitask,dams"))
            .1
            .contains("6 runs, of which 0")
    );
}

#[test]
fn seeds_that_spend_a_budget_at_their_own_pace_still_pool_after_it_grows() {
    let desk = Desk::new();
    desk.copy(&crate::in_repository("examples/robot"), ".");
    let sweep =
        "sweep pogo.toml --out all --seeds 0,1,2 --set schedule=linear --set batch={tasks=1,episodes=1}";
    desk.run(&format!("{sweep} --set env_steps=600"));
    let lengths = [0, 1, 2].map(|seed| desk.column(&format!("all/seed={seed}"), "iteration").len());
    assert!(lengths != [lengths[0]; 3], "{lengths:?}");
    desk.run(&format!("{sweep} --set env_steps=900"));
    assert!(desk.column("all/seed=0", "env_steps").last() >= Some(&900.0));
    assert!(desk.run("eval all --tasks 1 --steps 0").contains("3 runs"));
}

#[test]
fn the_closing_table_ranks_settings_over_seeds() {
    let desk = Desk::new();
    let printed = desk.run(&format!("{SWEEP} --vary policy.initial_std=3,0.01,0.5"));
    let ranked: Vec<_> =
        printed.lines().skip_while(|line| !line.starts_with("rank")).skip(1).take(3).collect();
    // Noise costs control, and four iterations teach nothing that would pay for it.
    for (line, std) in ranked.iter().zip(["0.01", "0.5", "3"]) {
        let returns = [0, 1]
            .map(|seed| desk.column(&format!("all/policy.initial_std={std}_seed={seed}"), "return_post"));
        let after = format!("{:.1} ± ", returns.concat().iter().sum::<f64>() / 8.0);
        assert!(line.contains(&format!("initial_std={std}")) && line.contains(&after), "{printed}");
    }
    assert_eq!(ranked.len(), 3);
}

#[test]
fn init_brings_its_method_and_its_network() {
    for network in [
        "agent={kind='maml',hidden=[5,3],activation='tanh'}",
        "agent={kind='bruno',hidden=[6],normalize_observations=true,bruno={width=5,couplings=2,model_steps=1}}",
        "agent={hidden=[4,4],dams={context='learned',latents=2,width=6,model_steps=1}}\" --set \"value.hidden=[3]",
    ] {
        let desk = Desk::new();
        desk.run(&format!("train tiny.toml --out first --set iterations=1 --set \"{network}\""));
        let notes = desk.ends(0, "train tiny.toml --out second --init first --set iterations=0").1;
        assert!(notes.contains("--init brings its network") && notes.contains("agent.hidden="), "{notes}");
        assert_eq!(desk.means("first --tasks 2 --steps 1"), desk.means("second --tasks 2 --steps 1"));
    }
}

#[test]
fn resume_takes_the_keys_that_change_no_training() {
    let desk = Desk::new();
    desk.run("train tiny.toml --out whole");
    desk.run("train tiny.toml --out run --set iterations=2");
    desk.run("train --resume run --set eval_every=2 --set iterations=4 --set keep_every=3");
    assert_eq!(desk.column("run", "return_post"), desk.column("whole", "return_post"));
    assert!(
        desk.read("run/progress.csv").contains("return_test")
            && desk.read("run/config.toml").contains("eval_every = 2")
    );
    desk.run("eval run --checkpoint 3 --tasks 1");
    desk.refuses("train --resume run --set eval_evry=1", "did you mean `eval_every`?");
    desk.refuses("train --resume run --set eval_every=-1", "`eval_every` is -1");
}
