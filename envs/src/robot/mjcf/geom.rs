//! `<geom>`: a shape, its mass, and what it can touch.

use nalgebra::{Isometry3, UnitQuaternion, Vector3};

use super::contact::ContactParameters;
use super::element::Element;
use super::orientation::{Angles, ORIENTATIONS, turn_z_to};
use super::source::Tag;
use crate::Error;
use crate::robot::{Inertia, Shape};

pub(super) const KNOWN: &[&str] = &[
    "name class type pos fromto size mass density contype conaffinity condim priority friction solmix solref \
     solimp margin shellinertia",
    "gap group material rgba user mesh hfield fitscale fluidshape fluidcoef",
    ORIENTATIONS,
];
const TYPES: [&str; 9] =
    ["sphere", "capsule", "box", "plane", "cylinder", "ellipsoid", "mesh", "hfield", "sdf"];
const DENSITY: f64 = 1000.0;

/// A geom in the world, with the robot at rest.
pub(super) struct Solid<'a> {
    pub tag: &'a Tag,
    /// What messages call it.
    pub name: String,
    /// The index of the body that it belongs to.
    pub body: usize,
    pub form: Form,
    pub orientation: UnitQuaternion<f64>,
    /// Absent if it has mass that cannot be computed, which matters only if its body uses it.
    pub inertia: Option<Inertia>,
    pub contact: ContactParameters,
}

pub(super) enum Form {
    Shape(Shape),
    /// A level plane at this height.
    Ground(f64),
    /// The `<mesh>` or the `<hfield>` of this name, at this pose. It is read only if it can touch something.
    Mesh(String, Isometry3<f64>),
    HeightField(String, Isometry3<f64>),
    /// A kind of geom that must touch nothing, and is not drawn.
    Unsupported(&'static str),
}

impl<'a> Solid<'a> {
    /// Reads a geom of `body`. `frame` is the pose in the world of the element that it stands in.
    pub fn read(
        geom: &Element<'a>,
        body: usize,
        contact: ContactParameters,
        frame: &Isometry3<f64>,
        angles: Angles,
    ) -> Result<Self, Error> {
        let kind = geom.word("type", &TYPES);

        let is_meshed = geom.text("mesh").is_some() || ["mesh", "hfield", "sdf"].contains(&kind);
        let Placement { pose, size } = placement(geom, kind, angles)?;
        let pose = frame * pose;
        let half_axis = pose * Vector3::z() * size.y;
        let centre = pose.translation.vector;
        let form = match kind {
            "mesh" => Form::Mesh(geom.text("mesh").unwrap_or_default().into(), pose),
            "hfield" => Form::HeightField(geom.text("hfield").unwrap_or_default().into(), pose),
            _ if is_meshed => Form::Unsupported("shape that is fitted to a mesh, or an SDF,"),
            "plane" if (pose * Vector3::z()).z > 1.0 - 1e-9 => Form::Ground(centre.z),
            "sphere" => Form::Shape(Shape::Capsule { ends: [centre; 2], radius: size.x }),
            "capsule" => {
                Form::Shape(Shape::Capsule { ends: [centre - half_axis, centre + half_axis], radius: size.x })
            }
            "box" => Form::Shape(Shape::Box { pose, half_sizes: size }),
            "cylinder" => Form::Shape(Shape::Cylinder { pose, half_sizes: size.xxy() }),
            "ellipsoid" => Form::Shape(Shape::Ellipsoid { pose, half_sizes: size }),
            _ => Form::Unsupported("tilted plane"),
        };
        let needed = match kind {
            _ if is_meshed => 0,
            "sphere" => 1,
            "capsule" | "cylinder" => 2,
            "box" | "ellipsoid" => 3,
            _ => 0,
        };
        if size.iter().take(needed).any(|&side| side <= 0.0) {
            return Err(geom.error(&format!("the `size` of a {kind} needs {needed} positive number(s)")));
        }
        geom.require_off("shellinertia");
        let mass = geom.text("mass").map(|_| geom.amount("mass", 0.0)).transpose()?;
        let density = geom.amount("density", DENSITY)?;
        let inertia = match unit_inertia(kind, size) {
            _ if mass.unwrap_or(density) == 0.0 || kind == "plane" => Some(Inertia::default()),
            _ if is_meshed => None,
            solid => Some(solid.scaled(mass.map_or(density, |mass| mass / solid.mass)).placed(&pose)),
        };
        let name =
            geom.text("name").map_or_else(|| format!("at {}", geom.tag().place), |name| format!("`{name}`"));
        Ok(Self { tag: geom.tag(), name, body, form, orientation: pose.rotation, inertia, contact })
    }
}

/// The inertia of a primitive geom at a density of 1, in its own frame.
fn unit_inertia(kind: &str, size: Vector3<f64>) -> Inertia {
    match kind {
        "sphere" => Inertia::capsule(size.x, 0.0),
        "capsule" => Inertia::capsule(size.x, size.y),
        "box" => Inertia::cuboid(size),
        "cylinder" => Inertia::cylinder(size.x, size.y),
        "ellipsoid" => Inertia::ellipsoid(size),
        _ => Inertia::default(),
    }
}

/// Where a geom is in its frame, and its three `size` numbers.
struct Placement {
    pose: Isometry3<f64>,
    size: Vector3<f64>,
}

/// Reads a geom's pose and sizes, of which `fromto` decides the length.
fn placement(geom: &Element, kind: &str, angles: Angles) -> Result<Placement, Error> {
    let size: Vector3<f64> = geom.leading("size", 1, [0.0; 3])?.into();
    let Some(ends) = geom.numbers::<6>("fromto")? else {
        return Ok(Placement { pose: geom.pose(angles)?, size });
    };
    let [from, to] = [&ends[..3], &ends[3..]].map(Vector3::from_row_slice);
    let turn = turn_z_to(geom.direction("fromto", from - to)?);
    let half_length = (from - to).norm() / 2.0;
    let size = match kind {
        "capsule" | "cylinder" => Vector3::new(size.x, half_length, 0.0),
        "box" | "ellipsoid" => Vector3::new(size.x, size.x, half_length),
        _ => return Err(geom.error(&format!("a {kind} cannot have `fromto`"))),
    };
    Ok(Placement { pose: Isometry3::from_parts(((from + to) / 2.0).into(), turn), size })
}
