//! Agents that read no reward, and tasks that change within an episode.

use quickpaw::{Registry, Run, Which};

use crate::Desk;
use crate::defaults::cart;

/// The cart must go forward, and its motor may be reversed. A step earns at most about 1, and 0 without adapting.
pub(crate) fn reversed_cart() -> Desk {
    let desk = cart(1.0);
    let config =
        desk.read("cart.toml").replace("goal * vx", "vx").replace("task.goal", "task.each_motor_scale");
    desk.write("cart.toml", format!("agent.sees_reward = false\n{config}"));
    desk
}

#[test]
fn each_belief_finds_a_reversed_motor_and_reads_no_reward() {
    let desk = reversed_cart();
    for method in ["kind=dams", "dams.context=learned", "kind=bruno", "kind=rl2", "kind=varibad"] {
        desk.run(&format!("train cart.toml --out {method} --set agent.{method} --set env_steps=100000"));
        let earned = desk.means(&format!("{method} --steps 1 --mean-actions"))[1];
        assert!(earned > 15.0, "{method}: {earned}");
        let run = Run::open(desk.path(method), &Registry::builtin()).unwrap();
        let [one, other] = [-1.0, 5.0].map(|reward| {
            let mut trial = run.start(Which::Last, 0).unwrap();
            for step in 0..3 {
                trial.observe(&[0.0, 0.0], &[0.5], reward * step as f32, &[0.02, 0.4], false).unwrap();
            }
            trial.act(&[0.02, 0.4], false).unwrap()
        });
        assert_eq!(one, other, "{method}");
    }
    desk.refuses("train cart.toml --set agent.kind=maml", "sees_reward");
}

#[test]
fn a_posterior_forgets_a_task_that_has_changed() {
    let desk = reversed_cart();
    let changing = "--set env.horizon=100 --set env.task_changes=0.03";
    desk.run(&format!("train cart.toml --out forgets {changing} --set env_steps=200000"));
    desk.run("train cart.toml --out keeps --set env.horizon=100 --set env_steps=200000");
    let earned = |run: &str| desk.means(&format!("{run} --steps 0 --mean-actions {changing}"))[0];
    let [forgets, keeps] = ["forgets", "keeps"].map(earned);
    assert!(forgets > 80.0 && keeps < 60.0, "{forgets} and {keeps}");
    desk.run("report forgets --out plot.svg --plot posterior");
    desk.run("train cart.toml --out unbroken --set iterations=3 --set schedule=constant --set env.task_changes=0.1");
    desk.run(
        "train cart.toml --out resumed --set iterations=2 --set schedule=constant --set env.task_changes=0.1",
    );
    desk.run("train --resume resumed --set iterations=3");
    desk.assert_same_run("resumed", "unbroken");
}
