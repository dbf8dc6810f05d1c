//! `env.observation` and `env.observation_noise`: what an agent sees of a robot.

use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::expression::Formula;
use super::variables::Variables;
use crate::robot::Robot;
use crate::{Error, Settings, Stream};

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Noise {
    Same(f64),
    Each(Vec<f64>),
}

/// One number of an observation.
struct Entry {
    name: String,
    formula: Formula,
    deviation: f64,
}

pub(super) struct Observation {
    entries: Vec<Entry>,
    has_noise: bool,
}

impl Observation {
    /// Reads the noise on `parts`, and parses those.
    pub fn read(
        env: &mut Settings,
        parts: &[String],
        robot: &Robot,
        variables: &mut Variables,
    ) -> Result<Self, Error> {
        let deviations = |noise: &Noise| match noise {
            &Noise::Same(deviation) => vec![deviation; parts.len()],
            Noise::Each(all) => all.clone(),
        };
        let expected = format!(
            "a deviation from 0 to 1e6, or one for each of the {} entries of `env.observation`",
            parts.len()
        );
        let is_valid = |noise: &Noise| {
            let all = deviations(noise);
            all.len() == parts.len() && all.iter().all(|own| (0.0..=1e6).contains(own))
        };
        let noise = env.optional("observation_noise", |env, key| {
            env.checked(key, Noise::Same(0.0), &expected, is_valid)
        })?;

        let coordinates = robot.coordinate_names().concat();
        let horizontal = robot.horizontal_coordinates();
        let mut entries = Vec::new();
        for (part, deviation) in parts.iter().zip(deviations(&noise.unwrap_or(Noise::Same(0.0)))) {
            let mut indices = Vec::new();
            let mut formulas = Vec::new();
            match part.trim() {
                "qpos" => indices.extend(0..robot.nq()),
                "posture" => indices.extend((0..robot.nq()).filter(|index| !horizontal.contains(index))),
                "qvel" => indices.extend(robot.nq()..coordinates.len()),
                "last_action" => {
                    for (index, motor) in robot.motors.iter().enumerate() {
                        formulas.push((format!("action('{}')", motor.name), variables.last_action(index)));
                    }
                }
                text => formulas.push((text.into(), variables.parse("observation", text)?)),
            }
            let named =
                |index: usize| (coordinates[index].clone(), Formula::Variable(variables.qpos + index));
            formulas.extend(indices.into_iter().map(named));
            entries.extend(formulas.into_iter().map(|(name, formula)| Entry { name, formula, deviation }));
        }
        Ok(Self { has_noise: entries.iter().any(|entry| entry.deviation > 0.0), entries })
    }

    pub fn size(&self) -> usize {
        self.entries.len()
    }

    pub fn names(&self) -> Vec<String> {
        self.entries.iter().map(|entry| entry.name.clone()).collect()
    }

    /// Writes the `observation` of some `variables`, with any noise from the `stream`.
    pub fn write(&self, variables: &[f64], stream: impl FnOnce() -> Stream, observation: &mut [f32]) {
        let mut rng = self.has_noise.then(|| stream().rng());
        for (cell, Entry { formula, deviation, .. }) in observation.iter_mut().zip(&self.entries) {
            let value = formula.value(variables);
            *cell = rng.as_mut().map_or(value, |rng| value + deviation * rng.sample::<f64, _>(StandardNormal))
                as f32;
        }
    }
}
