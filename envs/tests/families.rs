//! The built-in families against their protocols.

use quickpaw_envs::{Batch, Family, Outcome, Registry, Settings, Step, Stream, Task};
use rand::RngExt;

fn family(id: &str, more: &str) -> Box<dyn Family> {
    let mut env = Settings::new("env", format!("id = '{id}'\n{more}").parse().unwrap());
    let family = Registry::builtin().select(&mut env).unwrap().build(&mut env).unwrap();
    env.finish().unwrap();
    family
}

/// Rewards and observations of the last of `slots` episodes, whose actions depend on `seed` alone.
fn episode(
    family: &dyn Family,
    batch: &mut dyn Batch,
    slots: usize,
    task: &Task,
    seed: u64,
) -> Vec<(f32, Vec<f32>)> {
    let size = family.spaces().observation_size;
    let mut observations = vec![0.0; slots * size];
    let mut steps = vec![Step::default(); slots];
    let seeds = (0..slots as u64).rev().map(|offset| seed + offset);
    for (slot, (observation, seed)) in observations.chunks_mut(size).zip(seeds.clone()).enumerate() {
        batch.reset(slot, task, seed, observation).unwrap();
    }
    let mut rngs: Vec<_> = seeds.map(|seed| Stream::new(seed).rng()).collect();
    let step = |_| {
        let actions: Vec<f32> =
            rngs.iter_mut().flat_map(|rng| [(); 6].map(|()| rng.random_range(-1.0..1.0))).collect();
        batch.step(&actions, &mut observations, &mut steps).unwrap();
        (steps[slots - 1].reward, observations[(slots - 1) * size..].to_vec())
    };
    (0..60).map(step).collect()
}

#[test]
fn an_episode_depends_on_neither_slot_nor_neighbours_nor_history() {
    for engine in ["engine = 'simd'", "engine = 'rapier'"] {
        let family = family("cheetah-vel-pearl-v1", engine);
        let task = family.task(1);
        let alone = episode(&*family, &mut *family.batch(1).unwrap(), 1, &task, 7);
        let mut crowd = family.batch(19).unwrap();
        episode(&*family, &mut *crowd, 19, &family.task(2), 100);
        assert_eq!(episode(&*family, &mut *crowd, 19, &task, 7), alone, "{engine}");
    }
}

#[test]
fn the_task_reaches_the_reward_after_every_reset() {
    let family = family("cheetah-dir-v1", "engine = 'simd'");
    let mut batch = family.batch(1).unwrap();
    let mut run = |goal| episode(&*family, &mut *batch, 1, &Task::new(0).with("goal", goal), 3);
    let forward = run(1.0);
    let backward = run(-1.0);
    let still = run(0.0);
    assert_ne!(forward, backward);
    for ((forward, backward), still) in forward.iter().zip(&backward).zip(&still) {
        assert_eq!(forward.1, backward.1, "the observation must not give the task away");
        assert!((forward.0 + backward.0 - 2.0 * still.0).abs() < 1e-5);
    }
}

#[test]
fn the_oracle_adds_the_goal_to_each_observation_and_changes_nothing_else() {
    let [plain, oracle] = ["", "oracle = true"].map(|more| {
        let family = family("cheetah-vel-v1", &format!("engine = 'simd'\n{more}"));
        episode(&*family, &mut *family.batch(5).unwrap(), 3, &Task::new(0).with("goal", 1.25), 3)
    });
    for ((reward, observation), revealed) in plain.into_iter().zip(oracle) {
        assert_eq!((reward, [observation, vec![1.25]].concat()), revealed);
    }
}

#[test]
fn rewards_follow_each_protocol() {
    // id, action, the control that it gives, seconds per step, horizon
    for (id, action, control, seconds, horizon) in [
        ("cheetah-vel-v1", 3.0, 1.0, 0.01, 200),
        ("cheetah-vel-gym-v1", 3.0, 0.3, 0.05, 100),
        ("cheetah-vel-pearl-v1", 0.5, 0.5, 0.05, 200),
    ] {
        let family = family(id, "engine = 'simd'");
        assert_eq!((family.spaces().observation_size, family.spaces().horizon), (20, horizon));
        let mut batch = family.batch(1).unwrap();
        let mut observation = [0.0; 20];
        let mut step = [Step::default()];
        batch.reset(0, &Task::new(0).with("goal", 1.5), 0, &mut observation).unwrap();
        for _ in 0..30 {
            let x = observation[17];
            batch.step(&[action; 6], &mut observation, &mut step).unwrap();
            let expected = -((observation[17] - x) / seconds - 1.5f32).abs() - 0.05 * 6.0 * control * control;
            // The first protocol rewards the velocity at the step's end, not its mean.
            let tolerance = if seconds == 0.01 { 0.1 } else { 1e-4 };
            assert!(
                (step[0].reward - expected).abs() < tolerance,
                "{id}: {} is not {expected}",
                step[0].reward
            );
        }
    }
}

#[test]
fn goals_cover_their_range() {
    for (id, more, low, high) in [
        ("cheetah-dir-v1", "", -1.0, 1.0),
        ("cheetah-vel-gym-v1", "", 0.0, 2.0),
        ("cheetah-vel-pearl-v1", "", 0.0, 3.0),
        ("cheetah-vel-v1", "task.goal.uniform = [2, 4]", 2.0, 4.0),
    ] {
        let family = family(id, more);
        let mut goals: Vec<_> = (0..1000).map(|seed| family.task(seed).value("goal").unwrap()).collect();
        let mean = goals.iter().sum::<f64>() / 1000.0;
        goals.sort_by(f64::total_cmp);
        assert!((low..low + 0.05).contains(&goals[0]) && (high - 0.05..=high).contains(&goals[999]), "{id}");
        assert!((mean - (low + high) / 2.0).abs() < 0.1, "{id}");
    }
}

#[test]
fn navigation_terminates_at_the_goal_and_then_stays_put() {
    let mut batch = family("navigation-v1", "").batch(1).unwrap();
    let mut observation = [9.0; 2];
    let mut step = [Step::default()];
    batch.reset(0, &Task::new(0).with("goal_x", 0.2).with("goal_y", -0.1), 0, &mut observation).unwrap();
    batch.step(&[1.0, -1.0], &mut observation, &mut step).unwrap();
    assert_eq!(step[0], Step::new(-0.1, Outcome::Continues));
    for _ in 0..2 {
        batch.step(&[1.0, 0.0], &mut observation, &mut step).unwrap();
        assert_eq!((step[0].outcome, observation), (Outcome::Terminated, [0.2, -0.1]));
    }
}
