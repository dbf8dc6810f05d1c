//! What differs between the x–z plane and space.
//!
//! Motions and forces are spatial vectors (Featherstone 2008) of `N` numbers, all in the world's axes
//! and about one common origin, so that nothing is transformed between links.

use super::algebra::{Point, Symmetric, Vector};
use super::constants::LaneConstants;
use super::free_joint::Quaternion;
use super::lanes::Lanes;
use super::model::Model;

/// One degree of freedom.
#[derive(Clone, Copy)]
pub(crate) struct Coordinate<L> {
    pub position: L,
    pub velocity: L,
}

impl<L: Lanes> Coordinate<L> {
    /// The first three of `coordinates`, which are half of a free joint.
    #[inline(always)]
    pub fn triple(coordinates: &[Self]) -> Coordinate<Vector<L>> {
        let [x, y, z] = [&coordinates[0], &coordinates[1], &coordinates[2]];
        Coordinate {
            position: Vector([x.position, y.position, z.position]),
            velocity: Vector([x.velocity, y.velocity, z.velocity]),
        }
    }
}

/// Where a link is, how it moves, and what acts on it.
#[derive(Clone, Copy)]
pub(crate) struct Frame<L, G, const N: usize> {
    pub pose: G,
    /// The motion that a unit velocity of the link's joint gives it.
    pub axis: Vector<L, N>,
    pub velocity: Vector<L, N>,
    /// Gravity and the inertial forces, if no joint accelerates.
    pub force: Vector<L, N>,
}

/// The first tangent of a friction pyramid on the ground, as its x and y times the friction.
pub(crate) type Tangent<L> = [L; 2];

/// A link's pose and inertia, and the algebra that goes with them.
pub(crate) trait Geometry<L: Lanes, const N: usize>: Copy + Send + 'static {
    /// For each row of a contact with the ground, how many of the pyramid's four edges it stands for.
    const EDGES: &[f64];

    /// The world's own pose.
    fn world(zero: L) -> Self;

    /// Brings the `frames` of the links up to date, and that of the `world`, which moves if the origin does.
    /// `place` gets a link's index and the pose above it, and writes the link's own.
    fn fill_frames(
        model: &Model,
        coordinates: &[Coordinate<L>],
        constants: &LaneConstants<L>,
        world: &mut Frame<L, Self, N>,
        frames: &mut [Frame<L, Self, N>],
        place: impl FnMut(usize, &Self, &mut Self),
    );

    /// Puts the link at `origin`, turned by an `angle` about a `local` axis of the one `above`.
    fn turn(&mut self, origin: Vector<L>, above: &Self, local: &Point, angle: L);

    /// Puts the link at `origin`, with the axes of the one `above`.
    fn shift(&mut self, origin: Vector<L>, above: &Self);

    /// Puts the link at `origin`, with an `orientation` in the world.
    fn orient(&mut self, origin: Vector<L>, orientation: Quaternion<L>);

    fn origin(&self) -> Vector<L>;

    /// A vector of the link in the world's axes.
    fn rotate(&self, local: Vector<L>) -> Vector<L>;

    /// The link's spatial inertia.
    fn inertia(&self) -> Symmetric<L, N>;

    /// A force that acts at `point`.
    fn force_at(point: Vector<L>, force: Vector<L>) -> Vector<L, N>;

    /// A moment with no force.
    fn couple(moment: Vector<L>) -> Vector<L, N>;

    /// The linear part of a `motion` at `point`.
    fn at(motion: Vector<L, N>, point: Vector<L>) -> Vector<L>;

    /// The angular part of a `motion`.
    fn spin(motion: Vector<L, N>) -> Vector<L>;

    /// A pyramid's tangent for a capsule with this `axis`, or for any other shape.
    fn tangent(&self, axis: Option<&Point>, friction: L) -> Tangent<L>;

    /// Projects a vector onto the edges of a pyramid.
    fn along_edges(vector: Vector<L>, tangent: Tangent<L>) -> [L; 4];

    /// The sum of forces along the edges.
    fn resultant(forces: [L; 4], tangent: Tangent<L>) -> Vector<L>;

    /// The spatial inertia of a point that has a mass along each edge.
    fn point_inertia(point: Vector<L>, masses: [L; 4], tangent: Tangent<L>) -> Symmetric<L, N>;

    /// A direction of the link in the world's axes.
    #[inline(always)]
    fn direction(&self, local: &Point) -> Vector<L> {
        self.rotate(Vector::splat(self.origin()[0], local))
    }

    /// Three directions of the link in the world's axes.
    #[inline(always)]
    fn directions(&self, local: &[Point; 3]) -> [Vector<L>; 3] {
        [self.direction(&local[0]), self.direction(&local[1]), self.direction(&local[2])]
    }

    /// A point of the link, from the common origin.
    #[inline(always)]
    fn point(&self, local: &Point) -> Vector<L> {
        self.origin() + self.direction(local)
    }
}
