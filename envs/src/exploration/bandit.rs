//! The Bernoulli bandit of RL² (Duan et al. 2016): each arm pays 1 with a chance of its own.

use rand::RngExt;

use crate::{Draw, Entry, Environment, Error, Outcome, Spaces, Step, Stream, Task, Tasks, family_of};

pub(super) fn entry() -> Entry {
    let mut entry = Entry::new("bandit-v1", "arms pay with unknown chances", |env| {
        let arms = env.count("arms", 5, 2..=100)?;
        let spaces = Spaces::discrete(1, arms, env.horizon(100)?);
        let names: Vec<_> = (0..arms).map(name).collect();
        let draws = names.iter().map(|name| (&**name, Draw::Uniform(vec![0.0, 1.0]))).collect();
        let tasks = Tasks::read(env, draws)?;
        Ok(family_of(spaces, tasks, move || Bandit {
            chances: vec![0.0; arms],
            stream: Stream::new(0),
            pulls: 0,
        }))
    });
    // The last two are from table 1 of that paper.
    entry.baselines =
        &[("Oracle", 500.0 / 6.0), ("Gittins, first 100 pulls", 78.3), ("Thompson, first 100 pulls", 74.7)];
    entry
}

fn name(arm: usize) -> String {
    format!("chance_{arm}")
}

struct Bandit {
    chances: Vec<f64>,
    stream: Stream,
    pulls: usize,
}

impl Environment for Bandit {
    fn reset(&mut self, task: &Task, seed: u64, observation: &mut [f32]) -> Result<(), Error> {
        for (arm, chance) in self.chances.iter_mut().enumerate() {
            *chance = task.value(&name(arm))?;
        }
        self.stream = Stream::new(seed);
        self.pulls = 0;
        observation.fill(1.0);
        Ok(())
    }

    fn step(&mut self, action: &[f32], observation: &mut [f32]) -> Result<Step, Error> {
        let pays = self.stream.at(self.pulls).rng().random::<f64>() < self.chances[action[0] as usize];
        self.pulls += 1;
        observation.fill(1.0);
        Ok(Step::new(f32::from(pays), Outcome::Continues))
    }
}
