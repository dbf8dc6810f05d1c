//! Time steps, by MuJoCo's integrators.

use super::geometry::{Coordinate, Geometry};
use super::lanes::{Lanes, vectorized};
use super::mechanism::Mechanism;
use super::model::Model;
use super::solver::Solver;
use super::tree::Tree;
use crate::robot::Integrator;

/// A stage of the classic Runge–Kutta method.
struct Stage {
    /// Its share of the step's slope.
    weight: f64,
    /// How far into the step the next stage follows its slope.
    reach: f64,
}

const STAGES: [Stage; 4] = [
    Stage { weight: 1.0 / 6.0, reach: 0.5 },
    Stage { weight: 1.0 / 3.0, reach: 0.5 },
    Stage { weight: 1.0 / 3.0, reach: 1.0 },
    Stage { weight: 1.0 / 6.0, reach: 1.0 },
];

pub(super) struct Stepper<L, G, const N: usize> {
    pub mechanism: Box<dyn Mechanism<L, G, N>>,
    pub solver: Solver<L, N>,
    /// The coordinates at the start of a Runge–Kutta step.
    start: Vec<Coordinate<L>>,
    /// The weighted sum of their slopes so far.
    slope: Vec<Coordinate<L>>,
}

impl<L: Lanes, G: Geometry<L, N>, const N: usize> Stepper<L, G, N> {
    pub fn new(model: &Model, mechanism: Box<dyn Mechanism<L, G, N>>, zero: L) -> Self {
        let start = vec![Coordinate { position: zero, velocity: zero }; model.links.len()];
        Self { mechanism, solver: Solver::new(model, zero), slope: start.clone(), start }
    }

    /// Takes one time step from the tree's frames, and leaves them out of date. `is_first` says that the
    /// last step was of another action. Nothing carries over from that, so that the state decides the next.
    pub fn advance(&mut self, model: &Model, tree: &mut Tree<L, G, N>, is_first: bool) {
        if model.integrator == Integrator::RungeKutta {
            self.runge_kutta(model, tree, is_first);
        } else {
            // In the plane the active set changes too much from step to step to be a better guess.
            self.solver.accelerate(model, &mut *self.mechanism, tree, !is_first && N == 6);
            vectorized!(tree.zero, {
                let timestep = tree.zero.splat(model.timestep);
                for (joint, solution) in tree.coordinates.iter_mut().zip(&self.solver.system.solution) {
                    joint.velocity = timestep.mul_add(solution.acceleration, joint.velocity);
                    joint.position = timestep.mul_add(joint.velocity, joint.position);
                }
            });
        }
        for (joint, orientation) in model.free_joints.iter().zip(&mut tree.orientations) {
            let turns = &mut tree.coordinates[joint.link + 3..][..3];
            vectorized!(
                tree.zero,
                *orientation = orientation.turned(Coordinate::triple(turns).position).normalised()
            );
            turns.iter_mut().for_each(|turn| turn.position = tree.zero);
        }
    }

    fn runge_kutta(&mut self, model: &Model, tree: &mut Tree<L, G, N>, is_first: bool) {
        let zero = tree.zero;
        for (number, stage) in STAGES.iter().enumerate() {
            if number > 0 {
                self.mechanism.forward_kinematics(model, tree);
            }
            self.solver.accelerate(model, &mut *self.mechanism, tree, number > 0 || !is_first);
            vectorized!(zero, {
                let weight = zero.splat(stage.weight);
                let time = zero.splat(stage.reach * model.timestep);
                let joints = tree.coordinates.iter_mut().zip(&self.solver.system.solution);
                for ((joint, solution), (start, sum)) in
                    joints.zip(self.start.iter_mut().zip(&mut self.slope))
                {
                    if number == 0 {
                        *start = *joint;
                        *sum = Coordinate { position: zero, velocity: zero };
                    }
                    let own = Coordinate { position: joint.velocity, velocity: solution.acceleration };
                    sum.position = weight.mul_add(own.position, sum.position);
                    sum.velocity = weight.mul_add(own.velocity, sum.velocity);
                    let slope = if number == STAGES.len() - 1 { *sum } else { own };
                    joint.position = time.mul_add(slope.position, start.position);
                    joint.velocity = time.mul_add(slope.velocity, start.velocity);
                }
            });
        }
    }
}
