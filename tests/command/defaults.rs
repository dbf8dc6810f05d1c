//! The learner that a config gets when it names only an environment.

use crate::Desk;

/// A cart whose speed follows its control, within ±`LIMIT`.
const CART: &str = r#"<mujoco><option timestep="0.05" gravity="0 0 0"/>
<worldbody><body><joint name="rail" type="slide" axis="1 0 0"/><geom size="0.1"/></body></worldbody>
<actuator><general joint="rail" ctrlrange="-LIMIT LIMIT" gainprm="GAIN" biastype="affine" biasprm="0 0 -80"/></actuator>
</mujoco>"#;

/// An episode earns at most about 20, and 0 without adapting.
pub(crate) fn cart(limit: f64) -> Desk {
    let desk = Desk::new();
    desk.write(
        "cart.xml",
        CART.replace("LIMIT", &limit.to_string()).replace("GAIN", &(80.0 / limit).to_string()),
    );
    desk.write(
        "cart.toml",
        "env_steps = 40000
        [env]
        robot = 'cart.xml'
        engine = 'simd'
        frame_skip = 1
        horizon = 20
        reward = 'goal * vx'
        observation = ['x', 'qvel']
        task.goal = { choice = [-1, 1] }",
    );
    desk
}

const METHODS: [&str; 5] = [
    "agent.kind=dams",
    "agent.dams.context=learned",
    "agent.kind=bruno",
    "agent.kind=rl2",
    "agent.kind=varibad",
];

#[test]
fn each_method_adapts_whatever_the_units_of_rewards_and_actions() {
    for (seed, (limit, scale, offset)) in
        [(1.0, 1.0, 0.0), (50.0, 1e-3, 0.0), (0.01, 100.0, 1e4)].into_iter().enumerate()
    {
        let desk = cart(limit);
        for method in METHODS {
            let reward = format!("--set 'env.reward=\"{offset} + {scale} * goal * vx\"'");
            desk.run(&format!("train cart.toml --out {method} --set {method} {reward} --seed {seed}"));
            let earned =
                (desk.means(&format!("{method} --steps 1 --mean-actions"))[1] - 20.0 * offset) / scale;
            assert!(earned > 15.0, "{method}, {limit}, {scale}, {offset}: {earned}");
        }
    }
}

#[test]
fn no_seed_stalls_where_episodes_differ_in_length() {
    let desk = cart(1.0);
    let ragged = "--set 'env.task.length={choice=[0.01,0.06,2.5]}' --set 'env.healthy=\"time < length\"'";
    for seed in 0..4 {
        let context = ["posterior", "learned"][seed % 2];
        desk.run(&format!(
            "train cart.toml --out {seed} --seed {seed} --set agent.dams.context={context} {ragged}"
        ));
        let earned = desk.means(&format!("{seed} --steps 1 --task length=2.5"))[1];
        assert!(earned > 15.0, "seed {seed}: {earned}");
    }
}

#[test]
fn training_ends_with_so_little_noise_that_mean_actions_do_as_well() {
    let desk = Desk::new();
    desk.write("point.toml", "env_steps = 300000\nenv = { id = 'navigation-v1', horizon = 20 }");
    for seed in 0..2 {
        desk.run(&format!("train point.toml --out {seed} --seed {seed}"));
        let [sampled, mean] =
            ["", "--mean-actions"].map(|flag| desk.means(&format!("{seed} --steps 1 {flag}"))[1]);
        // Standing still earns −7.6, and knowing the goal −0.5.
        assert!(sampled > -2.0 && mean > sampled - 0.5, "seed {seed}: {sampled} {mean}");
    }
}

#[test]
fn another_key_changes_nothing_else_and_short_episodes_get_more_tasks() {
    let desk = cart(1.0);
    desk.run("train cart.toml --out auto --set iterations=1");
    desk.run("train cart.toml --out fixed --set iterations=1 --set batch.tasks=16");
    assert_eq!(
        desk.read("auto/config.toml").replace("tasks = \"auto\"", "tasks = 16"),
        desk.read("fixed/config.toml")
    );
    assert_eq!(["auto", "fixed"].map(|run| desk.column(run, "env_steps")[0]), [5120.0, 640.0]);
}

#[test]
fn a_run_starts_from_any_other_of_its_method() {
    let desk = Desk::new();
    let configs = ["cheetah-vel-oneshot", "cheetah-dir-record", "cheetah-dir-sac", "cheetah-vel"];
    let short = "--set env.horizon=5 --set iterations=1 --set batch={tasks=2,episodes=2}";
    for source in configs {
        desk.run(&format!("train {source} --out {source} {short}"));
        for config in configs {
            desk.run(&format!("train {config} --init {source} --out {config}-from-{source} {short}"));
        }
    }
}
