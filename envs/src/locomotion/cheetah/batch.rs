//! Episodes of a cheetah family: resets, observations and rewards.

use rand::{Rng, RngExt};
use rand_distr::StandardNormal;

use super::{CheetahFamily, Goal, Noise, Tracked};
use crate::engine::{Engine, State};
use crate::robot::{Scales, SideView};
use crate::{Batch, Error, Outcome, Scene, Step, Stream, Task};

const VELOCITY_NOISE: Noise = Noise::Normal(0.1);
/// Reward lost per unit of `Σ control²`.
const CONTROL_COST: f32 = 0.05;

pub(super) struct CheetahBatch {
    family: CheetahFamily,
    engine: Box<dyn Engine>,
    episodes: Vec<Episode>,
    controls: Vec<f32>,
}

#[derive(Clone)]
struct Episode {
    state: State,
    goal: f64,
    velocity: f64,
}

impl Noise {
    fn sample(self, rng: &mut impl Rng) -> f64 {
        match self {
            Self::Normal(deviation) => deviation * rng.sample::<f64, _>(StandardNormal),
            Self::Uniform(limit) => rng.random_range(-limit..limit),
        }
    }
}

impl CheetahBatch {
    pub fn new(family: CheetahFamily, slots: usize) -> Self {
        let episode = Episode { state: State::at_rest(&family.robot), goal: 0.0, velocity: 0.0 };
        let engine = family.engine.build(&family.robot, slots);
        Self { family, engine, episodes: vec![episode; slots], controls: Vec::new() }
    }
}

fn observe(state: &State, tracked: Tracked, observation: &mut [f32]) {
    let point = match tracked {
        Tracked::CentreOfMass => &state.centre,
        Tracked::Root => &state.root,
    };
    let mut cells = observation.iter_mut();
    for part in [&state.qpos[1..], &state.qvel, point] {
        part.iter().zip(&mut cells).for_each(|(&value, cell)| *cell = value as f32);
    }
}

impl Batch for CheetahBatch {
    fn reset(&mut self, slot: usize, task: &Task, seed: u64, observation: &mut [f32]) -> Result<(), Error> {
        let episode = &mut self.episodes[slot];
        let protocol = self.family.protocol;
        let mut rng = Stream::new(seed).rng();
        episode.goal = task.value("goal")?;
        episode.velocity = 0.0;
        episode.state.qpos.fill_with(|| protocol.position_noise.sample(&mut rng));
        episode.state.qvel.fill_with(|| VELOCITY_NOISE.sample(&mut rng));
        self.engine.place(slot, &episode.state.qpos, &episode.state.qvel, Scales::NONE);
        self.engine.read(slot, &mut episode.state);
        observe(&episode.state, protocol.tracked, observation);
        Ok(())
    }

    fn step(&mut self, actions: &[f32], observations: &mut [f32], steps: &mut [Step]) -> Result<(), Error> {
        let family = &self.family;
        self.controls.clear();
        self.controls.extend(actions.iter().map(|&action| family.control(action)));
        self.engine.step(&self.controls, family.protocol.substeps);

        let controls = self.controls.chunks_exact(family.spaces.action_size());
        let observations = observations.chunks_exact_mut(family.spaces.observation_size);
        for (slot, (controls, observation)) in controls.zip(observations).enumerate() {
            if steps[slot].outcome != Outcome::Continues {
                self.engine.retire(slot);
                continue;
            }
            let episode = &mut self.episodes[slot];
            let start = episode.state.root[0];
            self.engine.read(slot, &mut episode.state);
            episode.velocity = match family.protocol.tracked {
                Tracked::CentreOfMass => episode.state.centre_velocity[0],
                Tracked::Root => (episode.state.root[0] - start) / family.step_seconds(),
            };
            let progress = match family.goal {
                Goal::Direction => episode.goal * episode.velocity,
                Goal::Velocity => -(episode.velocity - episode.goal).abs(),
            };
            let effort: f32 = controls.iter().map(|control| control * control).sum();
            steps[slot] = Step::new(progress as f32 - CONTROL_COST * effort, Outcome::Continues);
            observe(&episode.state, family.protocol.tracked, observation);
        }
        Ok(())
    }

    fn change_task(&mut self, slot: usize, task: &Task, _observation: &mut [f32]) -> Result<(), Error> {
        task.value("goal").map(|goal| self.episodes[slot].goal = goal)
    }

    fn unconverged(&self) -> Option<u64> {
        Some(self.engine.unconverged())
    }

    fn scene(&self, slot: usize) -> Option<Scene> {
        let Episode { state, goal, velocity } = &self.episodes[slot];
        let SideView { segments, faces } = self.family.robot.side_view(&state.qpos);
        Some(Scene {
            segments,
            faces,
            position: state.root[0],
            velocity: *velocity,
            bearing: None,
            goal: match self.family.goal {
                Goal::Direction if *goal < 0.0 => "← backward".to_owned(),
                Goal::Direction => "forward →".to_owned(),
                Goal::Velocity => format!("{goal:.2} m/s"),
            },
            step_seconds: self.family.step_seconds(),
        })
    }
}
