//! 2D navigation (Finn et al. 2017): a point looks for a goal that only the reward reveals.

use crate::{Draw, Entry, Environment, Error, Outcome, Spaces, Step, Task, Tasks, family_of};

const STRIDE: f32 = 0.1;
/// The episode terminates this close to the goal.
const ARRIVED: f32 = 0.01;

pub(crate) fn entry() -> Entry {
    let mut entry = Entry::new("navigation-v1", "a point moves to a goal in the plane", |env| {
        let spaces = Spaces::new(2, vec![(-1.0, 1.0); 2], env.horizon(100)?);
        let side = Draw::Uniform(vec![-0.5, 0.5]);
        let tasks = Tasks::read(env, vec![("goal_x", side.clone()), ("goal_y", side)])?;
        Ok(family_of(spaces, tasks, Point::default))
    });
    entry.protocol = "iterations = 100\nagent.maml.inner_lr = 0.5";
    entry
}

#[derive(Default)]
struct Point {
    position: [f32; 2],
    goal: [f32; 2],
}

impl Environment for Point {
    fn reset(&mut self, task: &Task, _seed: u64, observation: &mut [f32]) -> Result<(), Error> {
        self.position = [0.0; 2];
        self.goal = [task.value("goal_x")? as f32, task.value("goal_y")? as f32];
        observation.copy_from_slice(&self.position);
        Ok(())
    }

    fn step(&mut self, action: &[f32], observation: &mut [f32]) -> Result<Step, Error> {
        self.position = [0, 1].map(|axis| self.position[axis] + STRIDE * action[axis]);
        observation.copy_from_slice(&self.position);
        let [x, y] = [0, 1].map(|axis| self.position[axis] - self.goal[axis]);
        let distance = (x * x + y * y).sqrt();
        let outcome = if distance < ARRIVED { Outcome::Terminated } else { Outcome::Continues };
        Ok(Step::new(-distance, outcome))
    }
}
