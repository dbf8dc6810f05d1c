//! A trial that the caller steps is an evaluation's adaptation.

use super::learning::KINDS;
use super::*;
use crate::Trial;

const EPISODES: usize = 3;

fn trained(toy: &Toy, kind: &str) -> Box<dyn Agent> {
    toy.train(&format!("{kind}\nbatch = {{ tasks = 4, episodes = {EPISODES} }}"), 1, 2).unwrap().0
}

fn start(toy: &Toy, kind: &str, episodes: usize) -> Trial {
    Trial::new(trained(toy, kind), Arc::new(toy.clone()), episodes.try_into().unwrap(), Stream::new(7))
        .unwrap()
}

/// Runs the episodes that a collector would, and returns the mean of their returns.
fn run_batch(toy: &Toy, trial: &mut Trial, episodes: usize) -> f64 {
    let mut env = toy.clone();
    let mut total = 0.0;
    for episode in 0..episodes {
        let stream = Collector::batch_stream(Stream::new(7), trial.steps()).at(episode);
        let mut next = [0.0; 3];
        env.reset(&toy.task(0), stream.named("reset").seed(), &mut next).unwrap();
        for time in 1..=toy.spaces.horizon {
            let observation = next;
            let action = trial.act(&observation, false).unwrap();
            let step = env.step(&action, &mut next).unwrap();
            let done = step.outcome != Outcome::Continues || time == toy.spaces.horizon;
            trial.observe(&observation, &action, step.reward, &next, done).unwrap();
            total += f64::from(step.reward);
            if done {
                break;
            }
        }
    }
    total / episodes as f64
}

#[test]
fn every_method_adapts_in_a_trial_as_it_does_in_an_evaluation() {
    let mut stretched = Toy::ragged();
    stretched.spaces.action_bounds[0] = (-0.5, 3.0);
    stretched.spaces.scales_actions = true;
    for toy in [stretched, Toy::levers()] {
        for kind in KINDS.into_iter().chain(["agent.kind = 'multitask'"]) {
            if kind.contains("sac") && toy.spaces.choices.is_some() {
                continue;
            }
            let mut collector = toy.collector(1, EPISODES);
            collector.set_tasks(vec![(toy.task(0), Stream::new(7))]);
            let actors = trained(&toy, kind).adapt(&mut collector, 3, EPISODES).unwrap();

            let mut trial = start(&toy, kind, EPISODES);
            for (step, expected) in collector.mean_returns().into_iter().enumerate() {
                assert!((run_batch(&toy, &mut trial, EPISODES) - expected).abs() < 1e-9, "{kind}: {step}");
                trial.adapt(step < 2).unwrap();
            }
            let tested = collector.test(&actors[3], 1).unwrap().remove(0).remove(0);
            if let Some(&belief) = tested.beliefs().first() {
                assert_eq!(trial.belief().unwrap(), belief, "{kind}");
            } else {
                collector.set_mean_actions(true);
                let mut likeliest = collector.test(&actors[3], 1).unwrap().remove(0).remove(0);
                crate::rollout::deliver(&toy.spaces, &mut likeliest.actions);
                let action = trial.act(&likeliest.observations[..3], true).unwrap();
                assert_eq!(action, likeliest.actions[..action.len()], "{kind}");
            }
        }
    }
}

#[test]
fn a_step_takes_any_number_of_episodes() {
    let toy = Toy::ragged();
    for kind in KINDS {
        // One outgrows its actor twice, and the other has room from the start.
        let [small, large] = [2, 8].map(|room| {
            let mut trial = start(&toy, kind, room);
            [7, 1, 4].map(|episodes| {
                let mean = run_batch(&toy, &mut trial, episodes);
                trial.adapt(true).unwrap();
                mean
            })
        });
        assert_close(&small, &large, 1e-6);
    }
}
