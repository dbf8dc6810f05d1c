//! VariBAD's gridworld (Zintgraf et al. 2020): one cell of 5 × 5 pays, and nothing shows which.

use crate::{Draw, Entry, Environment, Error, Outcome, Plan, Spaces, Step, Task, Tasks, family_of};

const SIDE: i32 = 5;
/// Stay, up, right, down and left.
const MOVES: [[i32; 2]; 5] = [[0, 0], [0, 1], [1, 0], [0, -1], [-1, 0]];

pub(super) fn entry() -> Entry {
    let mut entry = Entry::new("gridworld-v1", "an agent looks for the one cell that pays", |env| {
        let spaces = Spaces::discrete(2, MOVES.len(), env.horizon(15)?);
        let tasks = Tasks::read(env, vec![("goal", Draw::Choice(goals().map(f64::from).collect()))])?;
        Ok(family_of(spaces, tasks, Grid::default))
    });
    entry.baselines = &[
        ("Oracle", 44.3 / 4.0),
        ("Bayes-optimal, mean of four episodes", 37.2 / 4.0),
        ("Posterior sampling, mean of four episodes", 32.2 / 4.0),
    ];
    entry.plan = Some(|task| {
        Ok(Plan {
            corners: [[-0.5; 2], [f64::from(SIDE) - 0.5; 2]],
            places: goals().map(|goal| cell(goal).map(f64::from)).collect(),
            goal: goal(task)?.map(f64::from),
            reach: 0.45,
        })
    });
    entry
}

/// The numbers of all cells but the four in the corner of the start.
fn goals() -> impl Iterator<Item = i32> {
    (0..SIDE * SIDE).filter(|&number| cell(number).iter().any(|&coordinate| coordinate > 1))
}

/// The `[x, y]` of cell `x + 5y`.
fn cell(number: i32) -> [i32; 2] {
    [number % SIDE, number / SIDE]
}

fn goal(task: &Task) -> Result<[i32; 2], Error> {
    let number = task.value("goal")?;
    if number.fract() != 0.0 || !(0.0..f64::from(SIDE * SIDE)).contains(&number) {
        return Err(Error::Input(format!("`goal` is {number}: expected a cell, x + 5y, from 0 to 24")));
    }
    Ok(cell(number as i32))
}

#[derive(Default)]
struct Grid {
    position: [i32; 2],
    goal: [i32; 2],
}

impl Environment for Grid {
    fn reset(&mut self, task: &Task, _seed: u64, observation: &mut [f32]) -> Result<(), Error> {
        *self = Self { position: [0; 2], goal: goal(task)? };
        observation.fill(0.0);
        Ok(())
    }

    fn step(&mut self, action: &[f32], observation: &mut [f32]) -> Result<Step, Error> {
        let step = MOVES[action[0] as usize];
        self.position = [0, 1].map(|axis| (self.position[axis] + step[axis]).clamp(0, SIDE - 1));
        observation.copy_from_slice(&self.position.map(|coordinate| coordinate as f32));
        Ok(Step::new(if self.position == self.goal { 1.0 } else { -0.1 }, Outcome::Continues))
    }
}
