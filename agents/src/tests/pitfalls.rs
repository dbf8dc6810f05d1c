//! Mistakes that meta-RL code is known for.

use quickpaw_envs::{Outcome, Step, Stream};

use super::{Toy, assert_close, workers};
use crate::backend::fused::Fused;
use crate::backend::{Objective, TaskBatch};
use crate::data::Gae;
use crate::vector::{add_scaled, widen};
use crate::{Episode, Samples, Slot};

const SMALL: &str = "batch = { tasks = 6, episodes = 7 }";

/// Seven episodes of each of six tasks, from an untrained policy.
fn episodes(toy: &Toy) -> Vec<Vec<Episode>> {
    let mut collector = toy.collector(3, 7);
    collector.set_tasks(toy.tasks(0, 6));
    let actors = toy.train(SMALL, 1, 0).unwrap().0.adapt(&mut collector, 0, 7).unwrap();
    collector.test(&actors[0], 7).unwrap()
}

#[test]
fn every_episode_gets_its_own_task_and_its_own_randomness() {
    let tasks =
        episodes(&Toy::new(vec![(-1.0, 1.0)], |task, _, _| Step::new(task.seed as f32, Outcome::Continues)));
    for (index, episodes) in tasks.iter().enumerate() {
        assert!(episodes.len() == 7 && episodes.iter().all(|episode| episode.rewards == [index as f32; 10]));
    }
    let all = tasks.concat();
    for (index, episode) in all.iter().enumerate() {
        assert!(all[..index].iter().all(|other| other.observations[0] != episode.observations[0]
            && other.actions[0] != episode.actions[0]));
    }
}

#[test]
fn the_second_batch_comes_from_the_adapted_policy() {
    for agent in ["kind = 'maml', inner_lr = 1", "kind = 'dams', dams.score_step = 1"] {
        let toy = Toy::signs();
        let mut agent = Toy::signs().train(&format!("agent = {{ {agent} }}"), 1, 0).unwrap().0;
        let mut collector = toy.collector(2, 50);
        collector.set_tasks(toy.tasks(0, 10));
        agent.train(&mut collector).unwrap();
        let returns = collector.mean_returns();
        assert!(returns[0].abs() < 0.5 && returns[1] > 2.0, "{returns:?}");
        assert_eq!(collector.env_steps(), [5000, 5000]);
    }
}

#[test]
fn short_episodes_leave_no_padding_in_any_mean() {
    let toy = Toy::ragged();
    let settings = toy.settings("agent.kind = 'maml'");
    let mut collector = toy.collector(1, 9);
    collector.set_tasks(toy.tasks(0, 1));
    let learner = settings.learner(Stream::new(0), workers(1));
    let actor = learner.actor(vec![learner.initial_weights()]);
    let mut policies = learner.policies(vec![learner.initial_weights()]);
    let samples = collector
        .collect(&actor, Gae { discount: 0.99, lambda: 1.0, knows_horizon: false })
        .unwrap()
        .remove(0);
    assert!(samples.rows() < 80 && collector.env_steps() == [samples.rows()]);
    assert!(samples.advantages.iter().sum::<f32>().abs() < 1e-4);

    // Moving every mean by 0.2 at unit variance costs a KL of 0.02 per dimension, at every real step.
    let biases = policies.network.layer(2).end - 2;
    policies.params[0].weights[biases] += 0.2;
    let backend = Fused::new(policies.network.clone());
    assert!((backend.surrogate(TaskBatch::new(&policies, 0, &samples)).kl - 0.02).abs() < 1e-6);

    let mut by_episode = vec![0.0; policies.network.parameter_count()];
    for rows in samples.episodes.clone() {
        let cut = |values: &[f32]| {
            values[rows.start * values.len() / samples.rows()..rows.end * values.len() / samples.rows()]
                .to_vec()
        };
        let [inputs, actions, outputs, advantages] =
            [&samples.inputs, &samples.actions, &samples.outputs, &samples.advantages]
                .map(|values| cut(values));
        let alone = Samples { inputs, actions, outputs, advantages, ..samples.clone() };
        let gradient = backend.gradient(TaskBatch::new(&policies, 0, &alone), Objective::Ratio).weights;
        add_scaled(&mut by_episode, rows.len() as f64 / samples.rows() as f64, &gradient);
    }
    assert_close(
        &backend.gradient(TaskBatch::new(&policies, 0, &samples), Objective::Ratio).weights,
        &by_episode,
        1e-5,
    );
}

#[test]
fn a_time_limit_is_told_from_a_terminal_state() {
    let all = episodes(&Toy::ragged()).concat();
    for episode in &all {
        let ended_itself = episode.actions[episode.actions.len() - 1] > 0.9;
        assert_eq!(episode.outcome, if ended_itself { Outcome::Terminated } else { Outcome::Truncated });
        assert!(ended_itself || episode.rewards.len() == 10);
    }
    assert!(
        [Outcome::Terminated, Outcome::Truncated]
            .iter()
            .all(|outcome| all.iter().any(|episode| episode.outcome == *outcome))
    );
}

#[test]
fn degenerate_rewards_and_batches_stay_finite() {
    let learned = "agent.dams = { context = 'learned', width = 8, model_steps = 1 }\nvalue.hidden = [8]";
    for kind in
        ["agent.kind = 'maml'", "agent.kind = 'dams'", learned, &format!("optimizer = 'ppo'\n{learned}")]
    {
        for (reward, outcome) in
            [(0.0, Outcome::Continues), (1.0, Outcome::Terminated), (-3e38, Outcome::Continues)]
        {
            for batch in [SMALL, "batch = { tasks = 1, episodes = 1 }"] {
                let toy = Toy::new(vec![(-1.0, 1.0)], move |_, _, _| Step::new(reward, outcome));
                let (agent, rows) = toy.train(&format!("{kind}\n{batch}"), 1, 3).unwrap();
                assert!(
                    agent.state().values().flat_map(|tensor| &tensor.values).all(|value| value.is_finite())
                );
                assert!(rows.concat().iter().all(|(_, value)| value.is_finite()), "{rows:?}");
            }
        }
    }
}

#[test]
fn pooled_rounds_give_the_gradient_of_one_large_batch() {
    let toy = Toy::ragged();
    let learner = toy.settings("agent.kind = 'maml'").learner(Stream::new(0), workers(1));
    let policies = learner.policies(vec![learner.initial_weights()]);
    let mut collector = toy.collector(1, 6);
    collector.set_tasks(toy.tasks(0, 1));
    let episodes = collector.run(&learner.actor(vec![learner.initial_weights()])).unwrap();
    let gradient = |batch: usize| {
        let mut mean = vec![0.0; learner.network.parameter_count()];
        for round in collector.pooled_rounds(
            &episodes,
            &vec![batch; 6 / batch],
            Gae { discount: 0.99, lambda: 0.9, knows_horizon: false },
        ) {
            let own = learner.full_gradients(&policies, &round).remove(0).weights;
            add_scaled(&mut mean, batch as f64 / 6.0, &own);
        }
        mean
    };
    [1, 2, 3].into_iter().for_each(|batch| assert_close(&gradient(batch), &gradient(6), 1e-5));
}

#[test]
fn episodes_take_a_limited_number_of_particles_in_turn() {
    let toy = Toy::signs();
    let config = format!("{SMALL}\nagent.dams.max_particles = 3");
    let mut collector = toy.collector(1, 7);
    collector.set_tasks(toy.tasks(0, 1));
    for actor in toy.train(&config, 1, 1).unwrap().0.adapt(&mut collector, 1, 7).unwrap() {
        // With one observation for all, episodes differ only by their particles.
        let slots: Vec<_> = (0..7).map(|episode| Slot::new(0, episode, Stream::new(0), &[])).collect();
        let mut actions = [0.0; 14];
        actor.behaviour.start(&slots).act(&[0.5; 21], &mut actions);
        assert_close(&widen(&actions[6..]), &widen(&actions[..8]), 1e-6);
        assert!(actions[0] != actions[2] && actions[2] != actions[4]);
    }
}

#[test]
fn repulsion_at_most_doubles_the_spread_of_particles() {
    for (spread, more) in [(1e-6, ""), (0.1, ", repulsion = 10"), (1e-3, ", max_particles = 2")] {
        let config = format!("{SMALL}\nagent.dams = {{ particle_std = {spread:e}{more} }}");
        let row = Toy::signs().train(&config, 1, 1).unwrap().1.remove(0);
        let found = row.iter().find(|(name, _)| *name == "particle_std").unwrap().1;
        assert!(0.5 * spread < found && found < 2.2 * spread, "{found} from {spread}");
    }
}

#[test]
fn actions_are_clipped_to_their_own_bounds_and_stored_unclipped() {
    let all = episodes(&Toy::new(vec![(-0.1, 0.3), (-5.0, 1.5)], |_, _, action| {
        Step::new(action[0] + action[1], Outcome::Continues)
    }));
    for episode in all.concat() {
        for (action, reward) in episode.actions.chunks(2).zip(&episode.rewards) {
            assert_eq!(action[0].clamp(-0.1, 0.3) + action[1].clamp(-5.0, 1.5), *reward);
        }
    }
    assert!(all.concat().iter().any(|episode| episode.actions[0] > 0.3));
}

#[test]
fn evaluating_does_not_change_the_run() {
    let toy = Toy::signs();
    let mut agent = toy.train(SMALL, 1, 1).unwrap().0;
    let mut collector = toy.collector(1, 7);
    collector.set_tasks(toy.tasks(99, 3));
    let actors = agent.adapt(&mut collector, 2, 4).unwrap();
    collector.test(&actors[2], 4).unwrap();
    collector.set_tasks(toy.tasks(1, 6));
    agent.train(&mut collector).unwrap();
    assert_eq!(agent.state(), toy.train(SMALL, 1, 2).unwrap().0.state());
}

#[test]
fn a_dead_worker_or_a_nan_ends_the_run_and_names_its_source() {
    let failing = |fail: fn() -> f32| {
        let toy = Toy::new(vec![(-1.0, 1.0)], move |task, time, _| {
            Step::new(if (task.seed, time) == (4, 3) { fail() } else { 0.0 }, Outcome::Continues)
        });
        toy.train("batch = { tasks = 8, episodes = 8 }", 4, 1).err().unwrap().to_string()
    };
    assert_eq!(failing(|| panic!("out of fuel")), "task 4 (sign=1.000), episode 0: panicked: out of fuel");
    assert_eq!(
        failing(|| f32::NAN),
        "task 4 (sign=1.000), episode 0: the environment's reward is not finite at step 3: [NaN]"
    );
}
