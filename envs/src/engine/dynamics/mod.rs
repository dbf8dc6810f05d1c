//! MuJoCo's dynamics, with one episode in each SIMD lane. Both engines run on this, and differ only in their
//! [`Mechanism`]. One code serves the x–z plane and space, but for their [`Geometry`].

mod actuation;
mod algebra;
mod articulated;
mod compile;
mod cones;
mod constants;
mod dim2;
mod dim3;
mod free_joint;
mod friction_loss;
mod geometry;
mod ground_contacts;
mod ground_points;
mod gyroscopic;
mod integrator;
mod joint_rows;
mod lanes;
mod limits;
mod mechanism;
mod model;
mod newton;
mod pair_contacts;
mod row;
mod slots;
mod solver;
mod tree;

pub(super) use self::algebra::{Point, Vector, axes, point, unrolled};
pub(super) use self::dim2::Dim2;
pub(super) use self::dim3::Dim3;
pub(super) use self::free_joint::Quaternion;
pub(super) use self::geometry::{Coordinate, Geometry};
pub(super) use self::lanes::{Constant, Lanes, Wide, vectorized};
pub(super) use self::mechanism::{Contacts, Mechanism};
pub(super) use self::model::{Axis, Model};
pub(super) use self::pair_contacts::{Contact, PairContacts, Site};
pub(super) use self::slots::Slots;
pub(super) use self::tree::{Placing, Tree};
