//! The engines alone, as closures for benchmarks: no observations, rewards or policy.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::Stream;
use crate::engine::EngineKind;
use crate::robot::{Robot, Scales};

const SLOTS: usize = 16;
const ACTIONS: usize = 100;
const SUBSTEPS: usize = 5;
/// The physics steps in one call of a kernel.
pub const STEPS: usize = SLOTS * ACTIONS * SUBSTEPS;

/// Hands `measure` each engine's name, the deviation of the random controls, and a kernel that runs
/// cheetah episodes. An untrained policy's controls have 0.1 under the gym protocol, and 1 otherwise.
pub fn each(mut measure: impl FnMut(&str, f32, &mut dyn FnMut())) {
    let robot = Robot::cheetah();
    let joints = robot.links.len();
    let row = SLOTS * robot.motors.len();
    for (name, kind) in EngineKind::ALL {
        for deviation in [0.1, 1.0] {
            let mut engine = kind.build(&robot, SLOTS);
            let mut rng = Stream::new(0).rng();
            let starts: Vec<f64> = (0..SLOTS * 2 * joints).map(|_| rng.random_range(-0.1..0.1)).collect();
            let control = |_| (deviation * rng.sample::<f32, _>(StandardNormal)).clamp(-1.0, 1.0);
            let controls: Vec<_> = (0..ACTIONS * row).map(control).collect();
            measure(name, deviation, &mut || {
                for (slot, start) in starts.chunks(2 * joints).enumerate() {
                    engine.place(slot, &start[..joints], &start[joints..], Scales::NONE);
                }
                controls.chunks(row).for_each(|controls| engine.step(controls, SUBSTEPS));
            });
        }
    }
}
