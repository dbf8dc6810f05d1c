//! Agents learn, and learn the same whatever runs them.

use super::Toy;
use crate::Episode;
use crate::vector::mean;

pub(super) const KINDS: [&str; 15] = [
    "agent.kind = 'maml'",
    "agent.kind = 'dams'",
    "agent = { kind = 'bruno', bruno.model_steps = 3 }",
    "agent = { kind = 'maml', inner_steps = 2, normalize_observations = true }",
    "agent = { kind = 'dams', backend = 'dfdx' }",
    "optimizer = 'ppo'\nagent = { kind = 'dams', inner_steps = 2 }",
    "optimizer = 'ppo'\nvalue.hidden = [8]\nagent = { kind = 'bruno', bruno.model_steps = 3 }",
    "value.hidden = [8]\nagent.dams = { context = 'learned', width = 8, model_steps = 1 }",
    "optimizer = 'ppo'\nppo.minibatch = 64\nvalue = { hidden = [8], bootstrap = true }
     agent.normalize_observations = true
     agent.dams = { context = 'learned', width = 8, model_steps = 1, within_episode = false }",
    "ppo.minibatch = 1100\nvalue.minibatch = 600\nagent.kind = 'varibad'
     value.hidden = [8]\nagent.varibad = { memory = 16, width = 8, span = 5, model_steps = 2, warm_up = 1 }",
    "ppo.minibatch = 600\npolicy.entropy_bonus = 0.1\nagent = { kind = 'rl2', rl2 = { memory = 16, span = 7 } }",
    "agent = { kind = 'bruno', bruno = { kernel_features = 3, width = 8, model_steps = 1 } }",
    "sac = { hidden = [8], update_ratio = 0.01, capacity = 300 }\nagent = { kind = 'pearl', pearl.width = 8 }",
    "optimizer = 'sac'\nsac = { hidden = [8], update_ratio = 0.01 }\nagent.normalize_observations = true
     agent.dams = { context = 'learned', width = 8, model_steps = 1 }",
    "trpo.solver = 'kfac'\nvalue = { hidden = [8], optimizer = 'soap', horizon = true }\npolicy.final_std = 'bounded'
     agent.dams = { context = 'posterior', width = 8, model_steps = 1, explores = true, prior = [{ name = 'sign', choices = [-1, 1] }] }",
];

#[test]
fn an_exported_policy_acts_as_its_actor_does_in_the_environments_own_units() {
    let taken = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let log = taken.clone();
    let mut toy = Toy::new(vec![(10.0, 30.0)], move |task, _, action| {
        log.lock().unwrap().push(action[0]);
        quickpaw_envs::Step::new(task.values["sign"] as f32 * action[0], quickpaw_envs::Outcome::Continues)
    });
    for (scales_actions, kind) in [(true, "bruno"), (true, "maml"), (false, "maml"), (true, "dams")] {
        toy.spaces.scales_actions = scales_actions;
        let learned = "{ context = 'learned', sampler = 'none', model_steps = 1 }";
        let config = format!(
            "agent = {{ kind = '{kind}', normalize_observations = true, dams = {learned} }}\nbatch = {{ tasks = 2, episodes = 3 }}"
        );
        let agent = toy.train(&config, 1, 2).unwrap().0;
        let mut collector = toy.collector(1, 2);
        collector.set_tasks(toy.tasks(9, 1));
        let actor = agent.adapt(&mut collector, 1, 1).unwrap().remove(1);
        taken.lock().unwrap().clear();
        let episode = collector.test(&actor, 1).unwrap().remove(0).remove(0);
        let delivered =
            |drawn: f32| if scales_actions { 20.0 + 10.0 * drawn } else { drawn }.clamp(10.0, 30.0);
        let policy = actor.export(0, &toy.spaces).unwrap();
        for bad in [f32::NAN, f32::INFINITY] {
            assert!(policy.act(&[0.0, bad, 1.0]).unwrap_err().to_string().contains("not a number"));
        }
        let exported = policy.act(&episode.observations[..3]).unwrap()[0];
        assert!((exported - delivered(episode.outputs[0])).abs() < 1e-3, "{kind}");
        assert!(
            taken.lock().unwrap().iter().copied().eq(episode.actions.iter().map(|&drawn| delivered(drawn)))
        );
        assert!(taken.lock().unwrap().iter().any(|&action| action > 10.0 && action < 30.0));
    }
}

#[test]
fn later_steps_take_the_evaluation_rate() {
    for kind in ["maml", "dams"] {
        let weights = |more: &str| {
            let toy = Toy::signs();
            let config = format!("agent = {{ kind = '{kind}', inner_lr = 0.2, {more} }}");
            let agent = toy.train(&config, 1, 0).unwrap().0;
            let mut collector = toy.collector(1, 3);
            collector.set_tasks(toy.tasks(0, 1));
            agent
                .adapt(&mut collector, 2, 1)
                .unwrap()
                .iter()
                .map(|actor| actor.weights(0).to_vec())
                .collect::<Vec<_>>()
        };
        let usual = weights("eval_lr = 'auto'");
        let slow = weights("eval_lr = 0.01");
        assert_eq!(usual, weights(if kind == "maml" { "eval_lr = 0.1" } else { "eval_lr = 0.2" }));
        assert!(usual[1] == slow[1] && usual[2] != slow[2]);
        assert_eq!(weights("inner_steps = 2, eval_lr = 0.01"), weights("eval_lr = 0.2"));
    }
}

#[test]
fn each_agent_learns_to_adapt() {
    for (toy, agent) in [
        (Toy::signs(), "kind = 'maml'"),
        (Toy::signs(), "kind = 'maml', first_order = true, inner_lr = 0.5"),
        (Toy::signs(), "kind = 'dams'"),
        (Toy::signs(), "kind = 'dams', normalize_observations = true"),
        (Toy::levers(), "kind = 'maml', inner_lr = 0.5"),
        (Toy::levers(), "kind = 'dams'"),
    ] {
        let returns = |iterations| {
            let (agent, _) = toy
                .train(
                    &format!("agent = {{ {agent} }}\nbatch = {{ tasks = 8, episodes = 20 }}"),
                    2,
                    iterations,
                )
                .unwrap();
            let mut collector = toy.collector(2, 20);
            collector.set_tasks(toy.tasks(1000, 20));
            let actors = agent.adapt(&mut collector, 2, 10).unwrap();
            let totals = |actor| {
                collector
                    .test(actor, 10)
                    .unwrap()
                    .concat()
                    .iter()
                    .map(Episode::total_reward)
                    .collect::<Vec<_>>()
            };
            actors.iter().map(|actor| mean(totals(actor).into_iter())).collect::<Vec<_>>()
        };
        let untrained = returns(0);
        let trained = returns(80);
        assert!(
            trained[0].abs() < 1.0 && trained[1] > 7.0 && trained[1] > untrained[1] + 2.0,
            "{agent}: {untrained:?} {trained:?}"
        );
        assert!(trained[2] > trained[1] - 0.5, "{agent}: {trained:?}");
    }
}

#[test]
fn threads_change_no_bit() {
    for (kind, [tasks, episodes]) in KINDS.into_iter().flat_map(|kind| [(kind, [23, 7]), (kind, [7, 2])]) {
        let config = format!(
            "{kind}\nbatch = {{ tasks = {tasks}, episodes = {episodes} }}\ntrpo.fisher_fraction = 0.5"
        );
        let [one, five] = [1, 5].map(|threads| Toy::ragged().train(&config, threads, 3).unwrap());
        assert_eq!((one.0.state(), one.1), (five.0.state(), five.1));
    }
}

#[test]
fn the_state_is_all_that_training_changes() {
    for kind in KINDS {
        let toy = Toy::ragged();
        let config = format!("{kind}\nbatch = {{ tasks = 4, episodes = 5 }}");
        let [mut early, mut restored, unbroken] =
            [2, 0, 3].map(|iterations| toy.train(&config, 1, iterations).unwrap().0);
        restored.restore(&early.state()).unwrap();
        for record in early.replay_buffer().into_iter().flat_map(|buffer| buffer.new_records()) {
            restored.replay_buffer().unwrap().restore(&record).unwrap();
        }
        let mut collector = toy.collector(1, 5);
        collector.set_tasks(toy.tasks(2, 4));
        restored.train(&mut collector).unwrap();
        assert_eq!(restored.state(), unbroken.state());
        assert_ne!(restored.state(), early.state());
    }
}
