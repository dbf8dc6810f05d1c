//! PEARL's sparse point (Rakelly et al. 2019): a goal on a half-circle pays only those who come near.

use std::f64::consts::PI;

use crate::{Draw, Entry, Environment, Error, Outcome, Plan, Spaces, Step, Task, Tasks, family_of};

const STRIDE: f64 = 0.1;
/// A step that ends this near to the goal is rewarded.
const REACH: f64 = 0.2;
const GOALS: usize = 100;

pub(super) fn entry() -> Entry {
    let mut entry = Entry::new("sparse-point-v1", "a point looks for a goal on a half-circle", |env| {
        let spaces = Spaces::new(2, vec![(-1.0, 1.0); 2], env.horizon(20)?);
        let tasks = Tasks::read(env, vec![("angle", Draw::Choice(angles().collect()))])?;
        Ok(family_of(spaces, tasks, Point::default))
    });
    entry.baselines = &[("Oracle", 13.4)];
    entry.plan = Some(|task| {
        Ok(Plan {
            corners: [[-1.5, -0.5], [1.5, 1.5]],
            places: angles().step_by(3).map(place).collect(),
            goal: place(task.value("angle")?),
            reach: REACH,
        })
    });
    entry
}

fn angles() -> impl Iterator<Item = f64> {
    (0..GOALS).map(|index| PI * index as f64 / (GOALS - 1) as f64)
}

fn place(angle: f64) -> [f64; 2] {
    [angle.cos(), angle.sin()]
}

#[derive(Default)]
struct Point {
    position: [f64; 2],
    goal: [f64; 2],
}

impl Environment for Point {
    fn reset(&mut self, task: &Task, _seed: u64, observation: &mut [f32]) -> Result<(), Error> {
        *self = Self { position: [0.0; 2], goal: place(task.value("angle")?) };
        observation.fill(0.0);
        Ok(())
    }

    fn step(&mut self, action: &[f32], observation: &mut [f32]) -> Result<Step, Error> {
        self.position = [0, 1].map(|axis| self.position[axis] + STRIDE * f64::from(action[axis]));
        observation.copy_from_slice(&self.position.map(|coordinate| coordinate as f32));
        let distance = (self.position[0] - self.goal[0]).hypot(self.position[1] - self.goal[1]);
        Ok(Step::new(if distance <= REACH { 1.0 - distance as f32 } else { 0.0 }, Outcome::Continues))
    }
}
