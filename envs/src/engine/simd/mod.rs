//! The simd engine: poses and contacts by closed forms, for a register of robots at once.

mod pairs;

pub(super) use self::pairs::shortfall;
use super::dynamics::{
    Axis, Contacts, Coordinate, Geometry, Lanes, Mechanism, Model, Placing, Tree, vectorized,
};
use super::probes::{LINE_ENDS, Probes};
use crate::robot::Robot;

pub(super) struct Simd<L> {
    probes: Probes<L>,
}

impl<L: Lanes> Simd<L> {
    pub fn new(robot: &Robot, zero: L) -> Self {
        Self { probes: Probes::new(robot, zero, |geoms| pairs::plan(robot, geoms)) }
    }
}

#[inline(always)]
fn place<L: Lanes, G: Geometry<L, N>, const N: usize>(model: &Model, placing: Placing<L, G>, pose: &mut G) {
    let Placing { link, above, coordinates, orientations } = placing;
    let origin = &model.links[link].origin;
    let position = coordinates[link].position;
    match &model.links[link].axis {
        Axis::Hinge(axis) => pose.turn(above.point(origin), above, axis, position),
        Axis::Slide(axis) => {
            pose.shift(above.point(origin).plus_scaled(position, above.direction(axis)), above)
        }
        &Axis::Free(joint) => {
            let slide = Coordinate::triple(&coordinates[link - 5..]).position;
            let turn = Coordinate::triple(&coordinates[link - 2..]).position;
            pose.orient(slide + above.origin(), orientations[joint].turned(turn));
        }
        Axis::PartOfFree => {}
    }
}

impl<L: Lanes, G: Geometry<L, N>, const N: usize> Mechanism<L, G, N> for Simd<L> {
    fn forward_kinematics(&mut self, model: &Model, tree: &mut Tree<L, G, N>) {
        tree.fill_frames(
            model,
            #[inline(always)]
            |placing, pose| place(model, placing, pose),
        );
    }

    fn find_contacts(&mut self, model: &Model, tree: &Tree<L, G, N>, contacts: &mut Contacts<L, N>) {
        vectorized!(tree.zero, {
            for index in 0..model.points.len() {
                contacts.ground.test(model, tree, index);
            }
        });
        if !model.pairs.is_empty() {
            vectorized!(
                tree.zero,
                self.probes.run(
                    model,
                    tree,
                    &mut contacts.pairs,
                    #[inline(always)]
                    |test, contact, pairs| pairs.add(model, tree, &test.site, LINE_ENDS, contact),
                )
            );
        }
    }
}
