//! Hand-made policies earn the baselines of the tasks that need exploring.

use quickpaw_envs::{Family, Registry, Settings, Stream, Task, VectorEnv};
use rand::RngExt;
use rand_distr::Beta;

/// The family of an id, and its baselines.
fn family(id: &str) -> (Box<dyn Family>, Vec<f64>) {
    let registry = Registry::builtin();
    let mut env = Settings::new("env", format!("id = '{id}'").parse().unwrap());
    let entry = registry.select(&mut env).unwrap();
    (entry.build(&mut env).unwrap(), entry.baselines.iter().map(|yardstick| yardstick.1).collect())
}

/// The return of an episode, in which `policy` gets each observation and the reward that came with it.
fn play(family: &dyn Family, task: &Task, mut policy: impl FnMut(&[f32], f32) -> Vec<f32>) -> f64 {
    let mut env = VectorEnv::new(family, 1).unwrap();
    env.reset(0, task, task.seed + 1).unwrap();
    let mut reward = 0.0;
    let mut total = 0.0;
    for _ in 0..family.spaces().horizon {
        let action = policy(env.observations(), reward);
        env.step(&action).unwrap();
        reward = env.steps()[0].reward;
        total += f64::from(reward);
    }
    total
}

#[test]
fn the_points_oracle_goes_straight_to_its_goal() {
    let (family, baselines) = family("sparse-point-v1");
    let of_goal = |index: i32| {
        let angle = std::f64::consts::PI * f64::from(index) / 99.0;
        let goal = [angle.cos() as f32, angle.sin() as f32];
        let toward = |at: &[f32], _| vec![10.0 * (goal[0] - at[0]), 10.0 * (goal[1] - at[1])];
        play(&*family, &Task::new(0).with("angle", angle), toward)
    };
    let found = (0..100).map(of_goal).sum::<f64>() / 100.0;
    assert!((found - baselines[0]).abs() < 0.05, "{found}");
    assert_eq!(play(&*family, &family.task(0), |_, _| vec![0.0; 2]), 0.0);
}

#[test]
fn the_grids_oracle_and_its_best_sweep_earn_their_baselines() {
    let (family, baselines) = family("gridworld-v1");
    let goals: Vec<_> = (0..25).filter(|cell| cell % 5 > 1 || cell / 5 > 1).collect();
    let mut totals = [0.0; 2];
    for &goal in &goals {
        let task = Task::new(0).with("goal", goal.into());
        let straight = |at: &[f32], _| {
            vec![if (at[0] as i32) < goal % 5 { 2.0 } else { f32::from((at[1] as i32) < goal / 5) }]
        };
        let known = play(&*family, &task, straight);
        totals[0] += known;
        let mut sweeps = ["RRRRULLURRULLLD", "UUUURRRRSSSSSSS"].into_iter();
        let mut is_found = false;
        for _ in 0..4 {
            if is_found {
                totals[1] += known / 4.0;
                continue;
            }
            let mut moves = sweeps.next().unwrap().chars();
            let sweep = |_: &[f32], reward: f32| {
                is_found |= reward > 0.0;
                vec![if is_found { 0.0 } else { "SURDL".find(moves.next().unwrap()).unwrap() as f32 }]
            };
            let total = play(&*family, &task, sweep);
            is_found = total > -1.0;
            totals[1] += total / 4.0;
        }
    }
    let [oracle, swept] = totals.map(|total| total / goals.len() as f64);
    assert!((oracle - baselines[0]).abs() < 0.02 && (swept - baselines[1]).abs() < 0.02, "{oracle} {swept}");
    let mut env = VectorEnv::new(&*family, 1).unwrap();
    let message = env.reset(0, &Task::new(0).with("goal", 2.5), 0).unwrap_err().to_string();
    assert!(message.contains("expected a cell"), "{message}");
}

#[test]
fn thompson_sampling_earns_its_published_return() {
    let (family, baselines) = family("bandit-v1");
    let mut rng = Stream::new(0).rng();
    let mut totals = [0.0; 2];
    for task in (0..4000).map(|seed| family.task(seed)) {
        let mut counts = [[1.0; 2]; 5];
        let mut last = None;
        let thompson = |_: &[f32], reward: f32| {
            last.iter().for_each(|&arm: &usize| counts[arm][usize::from(reward == 0.0)] += 1.0);
            let draws: [f64; 5] = counts.map(|[wins, losses]| rng.sample(Beta::new(wins, losses).unwrap()));
            vec![*last.insert((0..5).max_by(|&a, &b| draws[a].total_cmp(&draws[b])).unwrap()) as f32]
        };
        totals[1] += play(&*family, &task, thompson) / 4000.0;
        totals[0] += 100.0 * task.values.values().copied().fold(0.0, f64::max) / 4000.0;
    }
    assert!((totals[0] - baselines[0]).abs() < 0.7 && (totals[1] - baselines[2]).abs() < 1.0, "{totals:?}");
}
