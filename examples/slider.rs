//! The whole command line, with an environment of your own: a puck that should stop at a hidden goal.
//!
//! cargo run --release --example slider -- train examples/slider.toml

use std::process::ExitCode;

use quickpaw::envs::{Draw, Entry, Environment, Outcome, Spaces, Step, Task, Tasks, family_of};
use quickpaw::{Error, Registry};

#[derive(Default)]
struct Slider {
    drag: f32,
    goal: f32,
    position: f32,
    velocity: f32,
}

impl Environment for Slider {
    // Any randomness would come from the seed, as by `Stream::new(seed).rng()`.
    fn reset(&mut self, task: &Task, _seed: u64, observation: &mut [f32]) -> Result<(), Error> {
        *self = Self { drag: self.drag, goal: task.value("goal")? as f32, ..Self::default() };
        observation.copy_from_slice(&[self.position, self.velocity]);
        Ok(())
    }

    fn step(&mut self, action: &[f32], observation: &mut [f32]) -> Result<Step, Error> {
        self.velocity += 0.3 * action[0] - self.drag * self.velocity;
        self.position += 0.2 * self.velocity;
        observation.copy_from_slice(&[self.position, self.velocity]);
        Ok(Step::new(-(self.position - self.goal).abs(), Outcome::Continues))
    }
}

fn main() -> ExitCode {
    let slider = Entry::new("slider-v1", "a puck stops at a hidden goal", |env| {
        // Each key that is read here can be set under [env], and is saved with the run.
        let drag = env.number("drag", 0.3, 0.0..=1.0)? as f32;
        let horizon = env.count("horizon", 30, 1..=10_000)?;
        let tasks = Tasks::read(env, vec![("goal", Draw::Uniform(vec![-1.0, 1.0]))])?;
        let spaces = Spaces::new(2, vec![(-1.0, 1.0)], horizon);
        Ok(family_of(spaces, tasks, move || Slider { drag, ..Slider::default() }))
    });
    quickpaw::command_line(&Registry::builtin().with(slider))
}
