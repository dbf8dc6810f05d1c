//! Two signs point to places on a circle, and one of them is the goal. Its posterior has two modes.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::{Draw, Entry, Environment, Error, Outcome, Plan, Spaces, Step, Stream, Task, Tasks, family_of};

const STRIDE: f64 = 0.1;
const RADIUS: f64 = 0.6;
/// A step that ends this near to the goal is rewarded.
const REACH: f64 = 0.15;
/// The deviation of a sign from its place, in radians.
const NOISE: f64 = TAU / 100.0;

pub(super) fn entry() -> Entry {
    let mut entry =
        Entry::new("two-signs-v1", "of two signs that are shown once, one points to the goal", |env| {
            let spaces = Spaces::new(6, vec![(-1.0, 1.0); 2], env.horizon(12)?);
            let tasks = Tasks::read(env, vec![("angle", Draw::Uniform(vec![0.0, TAU]))])?;
            Ok(family_of(spaces, tasks, Point::default))
        });
    entry.plan = Some(|task| {
        Ok(Plan {
            corners: [[-1.0; 2], [1.0; 2]],
            places: signs(task)?.map(place).into(),
            goal: place(task.value("angle")?),
            reach: REACH,
        })
    });
    entry
}

fn place(angle: f64) -> [f64; 2] {
    [RADIUS * angle.cos(), RADIUS * angle.sin()]
}

/// The angles of the signs, in a random order. They are the same in every episode of a task.
fn signs(task: &Task) -> Result<[f64; 2], Error> {
    let mut rng = Stream::new(task.seed).named("signs").rng();
    let angle = task.value("angle")?;
    let decoy = angle + rng.random_range(FRAC_PI_2..PI + FRAC_PI_2);
    let signs = if rng.random() { [angle, decoy] } else { [decoy, angle] };
    Ok(signs.map(|sign| sign + NOISE * rng.sample::<f64, _>(StandardNormal)))
}

#[derive(Default)]
struct Point {
    position: [f64; 2],
    goal: [f64; 2],
    /// What the next observation shows of the signs: their places after the first step, and else zeros.
    signs: [[f64; 2]; 2],
}

impl Environment for Point {
    fn reset(&mut self, task: &Task, _seed: u64, observation: &mut [f32]) -> Result<(), Error> {
        *self =
            Self { position: [0.0; 2], goal: place(task.value("angle")?), signs: signs(task)?.map(place) };
        observation.fill(0.0);
        Ok(())
    }

    fn step(&mut self, action: &[f32], observation: &mut [f32]) -> Result<Step, Error> {
        self.position = [0, 1].map(|axis| self.position[axis] + STRIDE * f64::from(action[axis]));
        let [first, second] = std::mem::take(&mut self.signs);
        let seen = [self.position, first, second];
        observation.iter_mut().zip(seen.as_flattened()).for_each(|(cell, &value)| *cell = value as f32);
        let distance = (self.position[0] - self.goal[0]).hypot(self.position[1] - self.goal[1]);
        Ok(Step::new(if distance <= REACH { 1.0 - distance as f32 } else { 0.0 }, Outcome::Continues))
    }
}
