//! Agents that adapt from one episode or within it, and the optimisers that train them.

use quickpaw_envs::{Outcome, Step};

use super::Toy;
use crate::Episode;
use crate::vector::mean;

const SMALL: &str = "batch = { tasks = 16, episodes = 1 }
    value.hidden = [16]
    ppo = { minibatch = 64, lr = 0.003 }
    trpo.max_kl = 0.03
    agent.gae_lambda = 0.5
    [agent.dams]
    context = 'learned'
    width = 16
    model_steps = 1
    model_lr = 0.003";

/// The mean reward at each step of a trial's first two episodes, with mean actions: the median of three trainings.
fn rewards(toy: &Toy, config: &str, iterations: usize) -> [Vec<f64>; 2] {
    let of_seed = |seed: u64| {
        let agent = toy.train_from(seed, config, 1, iterations).unwrap().0;
        let mut collector = toy.collector(1, 1);
        collector.set_mean_actions(true);
        collector.set_tasks(toy.tasks(1000, 40));
        let actors = agent.adapt(&mut collector, 1, 4).unwrap();
        [0, 1].map(|step| collector.test(&actors[step], 4).unwrap().concat())
    };
    let seeds = [0, 1, 2].map(of_seed);
    let median = |step: usize, time: usize| {
        let reward = |episode: &Episode| f64::from(episode.rewards[time]);
        let mut means = seeds.each_ref().map(|episodes| mean(episodes[step].iter().map(reward)));
        means.sort_by(f64::total_cmp);
        means[1]
    };
    [0, 1].map(|step| (0..7).map(|time| median(step, time)).collect())
}

#[test]
fn each_optimiser_teaches_an_agent_to_adapt_within_its_first_episode() {
    for choice in ["optimizer = 'trpo'", "optimizer = 'ppo'"] {
        for toy in [Toy::signs(), Toy::levers()] {
            let [first, second] = rewards(&toy, &format!("{choice}\n{SMALL}"), 60);
            assert!(
                first[0].abs() < 0.3 && first[6] > 0.8 && second[0] > 0.8,
                "{choice}: {first:?} {second:?}"
            );
        }
    }
}

/// With the paper's covariance, how far a run gets on one toy turns on its rounding. Half of the best
/// reward is what adapting on one toy alone would give.
#[test]
fn bruno_adapts_within_its_first_episode() {
    let config = "batch = { tasks = 8, episodes = 10 }
        agent = { kind = 'bruno', gae_lambda = 0.5, bruno = { couplings = 2, model_steps = 20 } }";
    let found = [Toy::signs(), Toy::levers()].map(|toy| rewards(&toy, config, 60));
    assert!(found.iter().all(|[first, _]| first[0].abs() < 0.3), "{found:?}");
    assert!(mean(found.iter().map(|[first, second]| first[6].midpoint(second[0]))) > 0.6, "{found:?}");
}

#[test]
fn the_recurrent_methods_and_brunos_kernel_adapt_within_their_first_episode() {
    for choice in [
        "agent = { kind = 'rl2', gae_lambda = 0.5, rl2 = { memory = 16, embedding = 16 } }",
        "agent = { kind = 'varibad', gae_lambda = 0.5, varibad = { memory = 16, width = 16, warm_up = 8 } }",
        "agent = { kind = 'bruno', gae_lambda = 0.5, bruno = { kernel_features = 2, width = 16, model_steps = 3 } }",
    ] {
        let shared = "optimizer = 'ppo'\nbatch = { tasks = 16, episodes = 1 }\nvalue.hidden = [16]";
        for toy in [Toy::signs(), Toy::levers()] {
            let config = format!("{shared}\nppo = {{ minibatch = 80, lr = 0.005 }}\n{choice}");
            let [first, second] = rewards(&toy, &config, 100);
            assert!(
                first[0].abs() < 0.3 && first[6] > 0.8 && second[0] > 0.8,
                "{choice}: {first:?} {second:?}"
            );
        }
    }
}

#[test]
fn sac_teaches_pearl_and_dams_to_use_their_first_episode() {
    let toy = Toy::signs();
    for choice in
        ["kind = 'pearl', pearl.width = 16", "dams = { context = 'learned', width = 16, model_steps = 2 }"]
    {
        let config = format!(
            "optimizer = 'sac'\nbatch = {{ tasks = 8, episodes = 1 }}\nagent = {{ discount = 0.5, {choice} }}
             sac = {{ hidden = [32, 32], transitions = 8, update_ratio = 0.3, actor_lr = 0.005, critic_lr = 0.003 }}"
        );
        let [first, second] = rewards(&toy, &config, 40);
        assert!(first[0].abs() < 0.4 && second[0] > 0.8, "{choice}: {first:?} {second:?}");
    }
}

#[test]
fn a_particle_that_is_held_adapts_in_the_second_episode() {
    let toy = Toy::signs();
    let [first, second] = rewards(&toy, &format!("optimizer = 'ppo'\n{SMALL}\nwithin_episode = false"), 60);
    assert!(first[6].abs() < 0.3 && second[0] > 0.8, "{first:?} {second:?}");
}

#[test]
fn ppo_teaches_a_prior_that_a_gradient_step_adapts() {
    let toy = Toy::signs();
    for kind in ["maml", "dams"] {
        let config = format!("optimizer = 'ppo'\nppo.lr = 0.01\nagent.kind = '{kind}'\nbatch.tasks = 8");
        let mut agent = toy.train(&config, 1, 60).unwrap().0;
        let mut collector = toy.collector(1, 20);
        collector.set_tasks(toy.tasks(1000, 8));
        agent.train(&mut collector).unwrap();
        let returns = collector.mean_returns();
        assert!(returns[0].abs() < 1.0 && returns[1] > 7.0, "{kind}: {returns:?}");
    }
}

#[test]
fn the_elbo_trains_the_flow_and_the_flow_raises_the_elbo() {
    // A reward says nothing of the sign, so the posterior stays wide and its shape matters.
    let toy = Toy::new(vec![(-1.0, 1.0)], |task, time, _| {
        Step::new(if time < 5 { 0.0 } else { task.values["sign"] as f32 }, Outcome::Continues)
    });
    let [untrained, mut trained] = [0, 20].map(|iterations| toy.train(SMALL, 1, iterations).unwrap().0);
    let learned = trained.state();
    let mut undone = learned.clone();
    let flow: Vec<_> =
        untrained.state().into_iter().filter(|(name, _)| name.starts_with("model.flow.")).collect();
    assert!(flow.len() == 6 && flow.iter().all(|(name, first)| learned[name] != *first));
    undone.extend(flow);

    let [with_flow, without] = [learned, undone].map(|state| {
        trained.restore(&state).unwrap();
        let mut collector = toy.collector(1, 1);
        collector.set_tasks(toy.tasks(1000, 16));
        trained.train(&mut collector).unwrap().into_iter().find(|(name, _)| *name == "elbo").unwrap().1
    });
    assert!(with_flow > without + 0.01, "{with_flow} {without}");
}

#[test]
fn schedules_follow_the_budget() {
    let toy = Toy::signs();
    for optimizer in ["trpo", "ppo"] {
        let config = format!(
            "optimizer = '{optimizer}'\nschedule = 'linear'\npolicy = {{ initial_std = 0.5, final_std = 0.1 }}\n{SMALL}"
        );
        let [before, halfway, at_the_end] = [None, Some(0.5), Some(1.0)].map(|progress| {
            let mut agent = toy.train(&config, 1, 0).unwrap().0;
            let mut collector = toy.collector(1, 1);
            collector.set_tasks(toy.tasks(0, 16));
            if let Some(progress) = progress {
                collector.set_progress(progress);
                agent.train(&mut collector).unwrap();
            }
            agent.state()
        });
        for name in ["layer1.weight", "value.layer0.weight", "model.encoder.layer0.weight"] {
            assert!(halfway[name] != before[name] && at_the_end[name] == before[name], "{name}");
        }
        let stds = [before, halfway, at_the_end].map(|state| state["log_std"].values[0].exp());
        assert!(stds.iter().zip([0.5, 0.3, 0.1]).all(|(found, expected)| (found - expected).abs() < 1e-6));
    }
}
