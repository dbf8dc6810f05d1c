//! The engine's slots, and the lanes that they live in. Episodes that go on fill the first lanes, so
//! that a register is stepped only while it is needed.

use nalgebra::Vector3;

use super::algebra::Vector;
use super::geometry::Geometry;
use super::integrator::Stepper;
use super::lanes::Lanes;
use super::mechanism::Mechanism;
use super::model::Model;
use super::tree::Tree;
use crate::engine::{Engine, State};
use crate::robot::{Robot, Scales, quaternion};

/// The episode in a lane.
struct Tenant {
    slot: usize,
    scales: Scales,
    /// The root's x and y after its last step. The trees work relative to that, so that `f32` is as exact
    /// far from the origin as near it.
    travelled: [f64; 2],
}

pub(crate) struct Slots<L, G, const N: usize> {
    robot: Robot,
    model: Model,
    /// One for each register of lanes.
    trees: Vec<Tree<L, G, N>>,
    stepper: Stepper<L, G, N>,
    /// One for each lane in use, counted through the registers.
    tenants: Vec<Tenant>,
    /// The index of each slot's tenant.
    homes: Vec<Option<usize>>,
}

impl<L: Lanes, G: Geometry<L, N>, const N: usize> Slots<L, G, N> {
    pub fn new(
        robot: &Robot,
        model: Model,
        mechanism: Box<dyn Mechanism<L, G, N>>,
        slots: usize,
        zero: L,
    ) -> Self {
        Self {
            robot: robot.clone(),
            trees: (0..slots.div_ceil(L::COUNT)).map(|register| Tree::new(&model, register, zero)).collect(),
            stepper: Stepper::new(&model, mechanism, zero),
            tenants: vec![],
            homes: vec![None; slots],
            model,
        }
    }

    /// Brings all else up to date with the state and the tenant at `home`.
    fn settle(&mut self, home: usize) {
        let tree = &mut self.trees[home / L::COUNT];
        tree.constants.set(&self.model, home % L::COUNT, &self.robot, &self.tenants[home].scales);
        self.stepper.mechanism.clear(tree.register, home % L::COUNT);
        self.stepper.mechanism.forward_kinematics(&self.model, tree);
        tree.summarise(&self.model);
        self.stepper.solver.sense(&self.model, &mut *self.stepper.mechanism, tree);
        self.homes[self.tenants[home].slot] = Some(home);
    }
}

impl<L: Lanes, G: Geometry<L, N>, const N: usize> Engine for Slots<L, G, N> {
    fn place(&mut self, slot: usize, qpos: &[f64], qvel: &[f64], scales: Scales) {
        let home = self.homes[slot].unwrap_or(self.tenants.len());
        let tree = &mut self.trees[home / L::COUNT];
        let lane = home % L::COUNT;
        let mut tenant = Tenant { slot, scales, travelled: [0.0; 2] };
        for (index, (link, joint)) in self.model.links.iter().zip(&mut tree.coordinates).enumerate() {
            let mut position = link.position_index.map_or(0.0, |at| qpos[at] - link.reference);
            if index < self.model.travelling {
                tenant.travelled[index] = std::mem::take(&mut position);
            }
            joint.position.set(lane, position);
            joint.velocity.set(lane, qvel[index]);
        }
        for (joint, orientation) in self.model.free_joints.iter().zip(&mut tree.orientations) {
            orientation.set(lane, quaternion(&qpos[joint.quaternion_index..]) * joint.rest.inverse());
            let spin = joint.rest * Vector3::from_row_slice(&qvel[joint.link + 3..][..3]);
            for (turn, &rate) in tree.coordinates[joint.link + 3..].iter_mut().zip(&spin) {
                turn.velocity.set(lane, rate);
            }
        }
        match self.tenants.get_mut(home) {
            Some(own) => *own = tenant,
            None => {
                self.tenants.push(tenant);
                tree.tenants += 1;
            }
        }
        self.settle(home);
    }

    fn rescale(&mut self, slot: usize, scales: Scales) {
        let home = self.homes[slot].expect("the slot was placed");
        self.tenants[home].scales = scales;
        self.settle(home);
    }

    fn step(&mut self, controls: &[f32], substeps: usize) {
        let Self { model, stepper, .. } = self;
        for (tree, tenants) in self.trees.iter_mut().zip(self.tenants.chunks_mut(L::COUNT)) {
            if tenants.iter().all(|tenant| tenant.slot * model.controls >= controls.len()) {
                continue;
            }
            for (lane, tenant) in tenants.iter().enumerate() {
                if let Some(own) = controls.chunks_exact(model.controls).nth(tenant.slot) {
                    stepper.solver.actuation.set(model, lane, own, &tree.constants);
                }
            }
            for substep in 0..substeps {
                stepper.advance(model, tree, substep == 0);
                for axis in 0..if substep == substeps - 1 { model.travelling } else { 0 } {
                    let position = std::mem::replace(&mut tree.coordinates[axis].position, tree.zero);
                    for (lane, tenant) in tenants.iter_mut().enumerate() {
                        tenant.travelled[axis] += position.get(lane);
                    }
                }
                stepper.mechanism.forward_kinematics(model, tree);
            }
            tree.summarise(model);
            stepper.solver.sense(model, &mut *stepper.mechanism, tree);
        }
    }

    fn retire(&mut self, slot: usize) {
        let Some(home) = self.homes[slot].take() else { return };
        self.tenants.swap_remove(home);
        let last = self.tenants.len();
        let tree = &mut self.trees[last / L::COUNT];
        let state: Vec<_> = tree.state().map(|number| number.get(last % L::COUNT)).collect();
        tree.park(last % L::COUNT);
        tree.tenants -= 1;
        if home < last {
            self.trees[home / L::COUNT]
                .state()
                .zip(state)
                .for_each(|(number, value)| number.set(home % L::COUNT, value));
            self.settle(home);
        }
    }

    fn read(&self, slot: usize, state: &mut State) {
        let home = self.homes[slot].expect("the slot was placed");
        let tree = &self.trees[home / L::COUNT];
        let lane = home % L::COUNT;
        let travelled = self.tenants[home].travelled;
        for (index, (link, joint)) in self.model.links.iter().zip(&tree.coordinates).enumerate() {
            let position =
                if index < self.model.travelling { travelled[index] } else { joint.position.get(lane) };
            if let Some(at) = link.position_index {
                state.qpos[at] = position + link.reference;
            }
            state.qvel[index] = joint.velocity.get(lane);
        }
        for (joint, orientation) in self.model.free_joints.iter().zip(&tree.orientations) {
            let turn = orientation.get(lane) * joint.rest;
            state.qpos[joint.quaternion_index..][..4].copy_from_slice(&[turn.w, turn.i, turn.j, turn.k]);
            let spin = &mut state.qvel[joint.link + 3..][..3];
            let in_body = joint.rest.inverse() * Vector3::from_row_slice(spin);
            spin.copy_from_slice(in_body.as_slice());
        }
        let own = |vector: &Vector<L>| vector.0.each_ref().map(|part| part.get(lane));
        let in_world = |[x, y, z]: [f64; 3]| [travelled[0] + x, travelled[1] + y, z];
        state.root = in_world(own(&tree.summary.root));
        state.centre = in_world(own(&tree.summary.centre));
        state.centre_velocity = own(&tree.summary.centre_velocity);
        state.touching.clear();
        state.touching.extend(tree.summary.gaps.iter().map(|gap| gap.get(lane) < 0.0));
    }

    fn unconverged(&self) -> u64 {
        self.stepper.solver.unconverged
    }
}
