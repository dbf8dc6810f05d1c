//! The fast engine: MuJoCo's dynamics for robots in the x–z plane, one episode per SIMD lane.

mod compile;
mod constants;
mod dim2;
mod ground_contacts;
mod lanes;
mod limits;
mod model;
mod pair_contacts;
mod row;
mod solver;
#[cfg(test)]
mod tests;
mod tree;

use self::lanes::{Lanes, Wide};
use self::model::Model;
use self::solver::Constraints;
use self::tree::Tree;
use super::{Engine, State};
use crate::Error;
use crate::robot::{Robot, Scales};

pub(super) fn warnings(robot: &Robot) -> Result<Vec<String>, Error> {
    Ok(Model::new(robot)?.warnings)
}

/// The engine on the widest registers that this processor has.
pub(super) fn build(robot: &Robot, slots: usize) -> Result<Box<dyn Engine>, Error> {
    struct Build {
        model: Model,
        slots: usize,
    }

    impl pulp::WithSimd for Build {
        type Output = Box<dyn Engine>;

        fn with_simd<S: pulp::Simd>(self, simd: S) -> Self::Output {
            Box::new(SimdEngine::new(self.model, self.slots, Wide::zero(simd)))
        }
    }

    Ok(pulp::Arch::new().dispatch(Build { model: Model::new(robot)?, slots }))
}

struct SimdEngine<L> {
    model: Model,
    /// One for each register of slots.
    trees: Vec<Tree<L>>,
    constraints: Constraints<L>,
    /// Each slot's x after its last step. The trees work relative to it, so that `f32`
    /// is as exact far from the origin as near it.
    travelled: Vec<f64>,
}

impl<L: Lanes> SimdEngine<L> {
    fn new(model: Model, slots: usize, zero: L) -> Self {
        let mut trees: Vec<_> = (0..slots.div_ceil(L::COUNT)).map(|_| Tree::new(&model, zero)).collect();
        trees.iter_mut().for_each(|tree| forward_kinematics(&model, tree));
        Self { trees, constraints: Constraints::new(&model), travelled: vec![0.0; slots], model }
    }
}

fn forward_kinematics<L: Lanes>(model: &Model, tree: &mut Tree<L>) {
    tree.zero.run(
        #[inline(always)]
        || tree.forward_kinematics(model),
    );
}

/// One step of semi-implicit Euler, with joint damping implicit as in MuJoCo.
#[inline(always)]
fn substep<L: Lanes>(model: &Model, tree: &mut Tree<L>, constraints: &mut Constraints<L>) {
    constraints.detect(model, tree);
    constraints.solve_active_set(model, tree);

    // (M + dt · damping) a = f + the constraints' forces
    tree.begin_solve();
    constraints.add_forces(tree);
    for (load, passive) in tree.system.iter_mut().zip(&tree.constants.joints) {
        load.armature = passive.armature;
    }
    tree.solve(model);

    let timestep = tree.zero.splat(model.timestep);
    for (joint, solution) in tree.coordinates.iter_mut().zip(&tree.solution) {
        joint.velocity = timestep.mul_add(solution.acceleration, joint.velocity);
        joint.position = timestep.mul_add(joint.velocity, joint.position);
    }
}

impl<L: Lanes> Engine for SimdEngine<L> {
    fn place(&mut self, slot: usize, qpos: &[f64], qvel: &[f64], scales: Scales) {
        let tree = &mut self.trees[slot / L::COUNT];
        let lane = slot % L::COUNT;
        tree.constants.set(&self.model, lane, scales);
        for (index, joint) in tree.coordinates.iter_mut().enumerate() {
            joint.position.set(lane, qpos[index] - self.model.links[index].reference);
            joint.velocity.set(lane, qvel[index]);
        }
        if let Some(link) = self.model.travel {
            self.travelled[slot] = qpos[link] - self.model.links[link].reference;
            tree.coordinates[link].position.set(lane, 0.0);
        }
        forward_kinematics(&self.model, tree);
    }

    fn step(&mut self, controls: &[f32], substeps: usize) {
        let Self { model, trees, constraints, travelled } = self;
        let registers = controls.chunks(L::COUNT * model.motors.len()).zip(travelled.chunks_mut(L::COUNT));
        for (tree, (controls, travelled)) in trees.iter_mut().zip(registers) {
            tree.zero.run(
                #[inline(always)]
                || {
                    for coordinate in &mut tree.coordinates {
                        coordinate.motor = tree.zero;
                    }
                    for (lane, controls) in controls.chunks_exact(model.motors.len()).enumerate() {
                        for (motor, &control) in model.motors.iter().zip(controls) {
                            let sum = &mut tree.coordinates[motor.link].motor;
                            sum.set(lane, sum.get(lane) + motor.force(control) * tree.constants.motors[lane]);
                        }
                    }
                    for remaining in (0..substeps).rev() {
                        substep(model, tree, constraints);
                        if let (0, Some(link)) = (remaining, model.travel) {
                            let position = std::mem::replace(&mut tree.coordinates[link].position, tree.zero);
                            travelled.iter_mut().enumerate().for_each(|(lane, x)| *x += position.get(lane));
                        }
                        tree.forward_kinematics(model);
                    }
                },
            );
        }
    }

    fn read(&self, slot: usize, state: &mut State) {
        let tree = &self.trees[slot / L::COUNT];
        let lane = slot % L::COUNT;
        for ((joint, qpos), qvel) in tree.coordinates.iter().zip(&mut state.qpos).zip(&mut state.qvel) {
            *qpos = joint.position.get(lane);
            *qvel = joint.velocity.get(lane);
        }
        if let Some(link) = self.model.travel {
            state.qpos[link] = self.travelled[slot];
        }
        state.qpos.iter_mut().zip(&self.model.links).for_each(|(qpos, link)| *qpos += link.reference);
        let in_world = |[x, z]: &[L; 2]| [self.travelled[slot] + x.get(lane), 0.0, z.get(lane)];
        state.root = in_world(&tree.root);
        state.centre = in_world(&tree.centre);
        state.centre_velocity = tree.centre_velocity.get(lane);
    }
}
