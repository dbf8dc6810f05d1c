//! Agents learn, and learn the same whatever runs them.

use super::Toy;
use crate::Episode;
use crate::vector::mean;

#[test]
fn each_agent_learns_to_adapt() {
    let toy = Toy::signs();
    for agent in ["kind = 'maml'", "kind = 'maml', first_order = true, inner_lr = 0.5", "kind = 'dams'"] {
        let returns = |iterations| {
            let (agent, _) = toy
                .train(
                    &format!("agent = {{ {agent} }}\nbatch = {{ tasks = 8, episodes = 20 }}"),
                    2,
                    iterations,
                )
                .unwrap();
            let mut arena = toy.arena(2, 20);
            arena.set_tasks(toy.tasks(1000, 20));
            let actors = agent.adapt(&mut arena, 2, 10).unwrap();
            let totals = |actor| {
                arena.test(actor, 10).unwrap().concat().iter().map(Episode::total_reward).collect::<Vec<_>>()
            };
            actors.iter().map(|actor| mean(totals(actor).into_iter())).collect::<Vec<_>>()
        };
        let (untrained, trained) = (returns(0), returns(80));
        assert!(
            trained[0].abs() < 1.0 && trained[1] > 7.0 && trained[1] > untrained[1] + 2.0,
            "{agent}: {untrained:?} {trained:?}"
        );
        assert!(trained[2] > trained[1] - 0.5, "{agent}: {trained:?}");
    }
}

#[test]
fn threads_change_no_bit() {
    for kind in ["maml", "dams"] {
        let config = format!(
            "agent.kind = '{kind}'\nbatch = {{ tasks = 23, episodes = 7 }}\ntrpo.fisher_fraction = 0.5"
        );
        let [one, five] = [1, 5].map(|threads| Toy::ragged().train(&config, threads, 3).unwrap());
        assert_eq!((one.0.state(), one.1), (five.0.state(), five.1));
    }
}

#[test]
fn the_state_is_all_that_training_changes() {
    for kind in ["maml", "dams"] {
        let (toy, config) =
            (Toy::ragged(), format!("agent.kind = '{kind}'\nbatch = {{ tasks = 4, episodes = 5 }}"));
        let [early, mut restored, unbroken] =
            [2, 0, 3].map(|iterations| toy.train(&config, 1, iterations).unwrap().0);
        restored.restore(&early.state()).unwrap();
        let mut arena = toy.arena(1, 5);
        arena.set_tasks(toy.tasks(2, 4));
        restored.train(&mut arena).unwrap();
        assert_eq!(restored.state(), unbroken.state());
        assert_ne!(restored.state(), early.state());
    }
}
