//! The rapier engine: rapier3d's multibody joints carry each robot, and parry3d finds its contacts.
//!
//! Those work on one robot at a time, so all else is done for a register at once: the poses are chained there, and
//! parry3d is asked only about the lanes in which two shapes are near.

mod colliders;
mod convert;
mod joints;
mod pairs;
mod terrain;

use std::ops::Range;
use std::sync::Arc;

use rapier3d::math::Pose;

use self::colliders::{Collider, NarrowPhase, Touch};
use self::convert::{Poses, get_vector, set_vector};
use self::joints::Joints;
pub(super) use self::pairs::shortfall;
use self::terrain::{Ball, TerrainContacts};
use super::dynamics::{
    Contact, Contacts, Geometry, Lanes, Mechanism, Model, Placing, Quaternion, Tree, Vector, vectorized,
};
use super::probes::{LINE_ENDS, Probes, Test};
use crate::robot::{Robot, Shape, Terrain};

pub(super) struct Rapier<L> {
    registers: Vec<Register<L>>,
    /// Each link's pose in its parent, for the register that was last displaced.
    local_poses: Vec<Poses<L>>,
    grounded: Vec<Grounded>,
    probes: Probes<L>,
    collisions: Collisions<L>,
}

struct Register<L> {
    joints: Joints,
    /// Each link's pose, about the tree's common origin.
    poses: Vec<Poses<L>>,
}

/// A geom that can touch the ground.
struct Grounded {
    geom: usize,
    link: usize,
    /// Its points in the model, whose places its contacts take.
    points: Range<usize>,
    margin: f32,
    radius: f32,
    /// Whether those points stand in place of parry3d's. A cylinder that stands has three in MuJoCo, and four there.
    keeps_points: bool,
}

/// Asks parry3d, lane by lane, and gathers its answers in registers.
struct Collisions<L> {
    /// One for each geom.
    colliders: Vec<Collider>,
    /// One for each pair: its margin, unless the probes find its contacts.
    margins: Vec<Option<f32>>,
    ground: f32,
    terrain: Option<Arc<Terrain>>,
    terrain_contacts: TerrainContacts,
    multiccd: bool,
    narrow_phase: NarrowPhase,
    /// The first contact of each lane, then the second, and so on.
    found: Vec<Contact<L>>,
    no_contact: Contact<L>,
}

impl<L: Lanes> Rapier<L> {
    pub fn new(robot: &Robot, model: &Model, slots: usize, zero: L) -> Self {
        let poses = Poses { translation: Vector::all(zero), rotation: Quaternion(Vector::all(zero)) };
        let poses = vec![poses; model.links.len()];
        let register = |_| Register { joints: Joints::new(robot, L::COUNT), poses: poses.clone() };
        let mut grounded = Vec::<Grounded>::new();
        for points in model.points.chunk_by(|a, b| a.geom == b.geom) {
            let first = grounded.last().map_or(0, |last| last.points.end);
            let geom = &robot.geoms[points[0].geom];
            grounded.push(Grounded {
                geom: points[0].geom,
                link: points[0].link,
                points: first..first + points.len(),
                margin: geom.on_ground.map_or(0.0, |surface| surface.margin as f32),
                radius: geom.shape.radius() as f32,
                keeps_points: matches!(geom.shape, Shape::Cylinder { .. }),
            });
        }
        let margins = robot.pairs.iter().map(|pair| {
            (!pairs::is_probed(pair.geoms.map(|geom| &robot.geoms[geom])))
                .then_some(pair.surface.margin as f32)
        });
        let collisions = Collisions {
            colliders: robot.geoms.iter().map(Collider::new).collect(),
            margins: margins.collect(),
            ground: robot.ground.unwrap_or(0.0) as f32,
            terrain: robot.terrain.clone(),
            terrain_contacts: TerrainContacts::default(),
            multiccd: robot.multiccd,
            narrow_phase: NarrowPhase::default(),
            found: vec![],
            no_contact: Contact { point: Vector::all(zero), normal: Vector::all(zero), distance: zero },
        };
        Self {
            registers: (0..slots.div_ceil(L::COUNT)).map(register).collect(),
            local_poses: poses,
            grounded,
            probes: Probes::new(robot, zero, |geoms| pairs::plan(robot, geoms)),
            collisions,
        }
    }
}

impl<L: Lanes, G: Geometry<L, N>, const N: usize> Mechanism<L, G, N> for Rapier<L> {
    fn clear(&mut self, register: usize, lane: usize) {
        self.registers[register].joints.clear(lane);
    }

    fn forward_kinematics(&mut self, model: &Model, tree: &mut Tree<L, G, N>) {
        let Register { joints, poses } = &mut self.registers[tree.register];
        joints.displace(model, tree);
        joints.write_poses(tree.tenants, &mut self.local_poses);
        tree.fill_frames(
            model,
            #[inline(always)]
            |Placing { link, above, .. }, pose| {
                let Poses { translation, mut rotation } = self.local_poses[link];
                let translation = above.origin() + above.rotate(translation);
                if let Some(parent) = model.links[link].parent.filter(|_| !model.links[link].is_free()) {
                    rotation = poses[parent].rotation.times(rotation);
                }
                poses[link] = Poses { translation, rotation };
                pose.orient(translation, rotation);
            },
        );
    }

    fn find_contacts(&mut self, model: &Model, tree: &Tree<L, G, N>, contacts: &mut Contacts<L, N>) {
        let Self { registers, grounded, probes, collisions, .. } = self;
        let poses = &registers[tree.register].poses[..];
        let world = tree.world.pose.origin();
        let is_flat = N != 6 || collisions.terrain.is_none();
        if !is_flat {
            grounded
                .iter()
                .for_each(|geom| collisions.on_terrain(model, tree, geom, &poses[geom.link], contacts));
        }
        vectorized!(tree.zero, {
            for geom in if is_flat { &grounded[..] } else { &[] } {
                if geom.keeps_points {
                    for index in geom.points.clone() {
                        contacts.ground.test(model, tree, index);
                    }
                    continue;
                }
                let mut headroom = model.points[geom.points.start].headroom(tree);
                for point in &model.points[geom.points.start + 1..geom.points.end] {
                    headroom = headroom.min(point.headroom(tree));
                }
                if headroom.any_negative() {
                    let found = collisions.against_ground(geom, &poses[geom.link], &world[2], &headroom);
                    for (index, contact) in geom.points.clone().zip(found) {
                        contacts.ground.add(model, tree, index, contact.point, contact.distance);
                    }
                }
            }
        });
        if model.pairs.is_empty() {
            return;
        }
        vectorized!(
            tree.zero,
            probes.run(
                model,
                tree,
                &mut contacts.pairs,
                #[inline(always)]
                |test, nearest, pairs| {
                    for (number, contact) in
                        collisions.between(test, poses, &world, nearest).iter().enumerate()
                    {
                        pairs.add(model, tree, &test.site, LINE_ENDS + number, contact);
                    }
                },
            )
        );
    }
}

/// The lanes in which `sign` is negative.
fn negative_lanes<L: Lanes>(sign: &L) -> impl Iterator<Item = usize> {
    (0..L::COUNT).filter(|&lane| sign.get(lane) < 0.0)
}

impl<L: Lanes> Collisions<L> {
    /// The contacts of a `geom` on a `link` with the ground, in the lanes where it has no `headroom`. The world's
    /// origin is at the height `lift`. Only the points' x and y count.
    #[inline(never)]
    fn against_ground(&mut self, geom: &Grounded, link: &Poses<L>, lift: &L, headroom: &L) -> &[Contact<L>] {
        let collider = &self.colliders[geom.geom];
        self.found.clear();
        for lane in negative_lanes(headroom) {
            let mut pose = collider.pose(link.get(lane));
            pose.translation.z -= lift.get(lane) as f32 + self.ground;
            let touches = self.narrow_phase.against_ground(collider, &pose, geom.margin);
            for (number, touch) in touches.iter().enumerate() {
                record(&mut self.found, &self.no_contact, number, lane, touch, geom.margin);
            }
        }
        &self.found
    }

    /// Adds the contacts of a `geom` on a `link` with the height field. It meets that as it would a plane, with a
    /// ball at each of its points.
    #[inline(never)]
    fn on_terrain<G: Geometry<L, N>, const N: usize>(
        &mut self,
        model: &Model,
        tree: &Tree<L, G, N>,
        geom: &Grounded,
        link: &Poses<L>,
        contacts: &mut Contacts<L, N>,
    ) {
        let Some(terrain) = &self.terrain else { return };
        let collider = &self.colliders[geom.geom];
        let world = tree.world.pose.origin();
        let roughness = &tree.constants.roughness;
        for (place, index) in geom.points.clone().enumerate() {
            let point = &model.points[index];
            let (headroom, position) = vectorized!(tree.zero, {
                // The corner of a mesh's box says nothing of the mesh's own.
                let headroom =
                    if collider.hull.is_some() { tree.zero.splat(-1.0) } else { point.headroom(tree) };
                (headroom - *roughness * tree.zero.splat(terrain.top), point.locate(tree))
            });
            self.found.clear();
            for lane in negative_lanes(&headroom).filter(|&lane| lane < tree.tenants) {
                let centre = match collider.hull {
                    Some(_) => collider.underside(&collider.pose(link.get(lane))).nth(place),
                    None => Some(get_vector(&position, lane)),
                };
                let Some(centre) = centre.filter(|centre| centre.is_finite()) else { continue };
                let mut in_world = [0, 1, 2].map(|axis| f64::from(centre[axis]) - world[axis].get(lane));
                in_world[2] -= f64::from(self.ground);
                let ball = Ball { centre: in_world, radius: geom.radius, margin: geom.margin };
                for (number, touch) in
                    self.terrain_contacts.find(terrain, roughness.get(lane), &ball).iter().enumerate()
                {
                    let touch = Touch { point: centre + touch.point, ..*touch };
                    record(&mut self.found, &self.no_contact, number, lane, &touch, geom.margin);
                }
            }
            for (number, &contact) in self.found.iter().enumerate() {
                contacts.ground.list(model, index, number, contact, None);
            }
        }
    }

    /// The contacts of a `test`'s geoms, in the lanes where its probe has the `nearest` one.
    #[inline(never)]
    fn between<'a>(
        &'a mut self,
        test: &Test,
        poses: &[Poses<L>],
        world: &Vector<L>,
        nearest: &'a Contact<L>,
    ) -> &'a [Contact<L>] {
        let Some(margin) = self.margins[test.site.pair] else { return std::slice::from_ref(nearest) };
        let [first, second] = test.geoms.map(|geom| &self.colliders[geom]);
        self.found.clear();
        for lane in negative_lanes(&nearest.distance) {
            let links = test.site.links.map(|link| {
                link.map_or_else(
                    || Pose::from_translation(get_vector(world, lane)),
                    |link| poses[link].get(lane),
                )
            });
            let frame = first.pose(links[0]);
            let pose = frame.inv_mul(&second.pose(links[1]));
            let touches = self.narrow_phase.between(first, second, &pose, margin, self.multiccd);
            for (number, touch) in touches.iter().enumerate() {
                let touch =
                    Touch { point: frame * touch.point, normal: frame.rotation * touch.normal, ..*touch };
                record(&mut self.found, &self.no_contact, number, lane, &touch, margin);
            }
        }
        &self.found
    }
}

/// Makes a `touch` the contact with this `number` in a `lane`.
#[inline(always)]
fn record<L: Lanes>(
    found: &mut Vec<Contact<L>>,
    none: &Contact<L>,
    number: usize,
    lane: usize,
    touch: &Touch,
    margin: f32,
) {
    if number == found.len() {
        found.push(*none);
    }
    let contact = &mut found[number];
    set_vector(&mut contact.point, lane, touch.point);
    set_vector(&mut contact.normal, lane, touch.normal);
    contact.distance.set(lane, (touch.distance - margin).into());
}
