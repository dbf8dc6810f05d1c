//! `<geom>`: a shape, its mass, and what it can touch.

use nalgebra::{Isometry3, Vector3};

use super::element::{Angles, Element, ORIENTATIONS, turn_z_to};
use crate::Error;
use crate::robot::{Inertia, Shape, Softness, Surface};

pub(super) const KNOWN: &[&str] = &[
    "name class type pos fromto size mass density contype conaffinity condim priority friction solmix solref \
     solimp margin gap shellinertia",
    "group material rgba user mesh hfield fitscale fluidshape fluidcoef",
    ORIENTATIONS,
];
const TYPES: [&str; 9] =
    ["sphere", "capsule", "box", "plane", "cylinder", "ellipsoid", "mesh", "hfield", "sdf"];
const DENSITY: f64 = 1000.0;

/// A geom in the world, with the robot at rest.
pub(super) struct Solid {
    pub name: String,
    pub form: Form,
    /// An error if it has mass that cannot be computed, which matters only if its body uses it.
    pub inertia: Result<Inertia, Error>,
    pub contact: ContactParameters,
}

pub(super) enum Form {
    Shape(Shape),
    /// At this height.
    Ground(f64),
    /// It touches nothing, and is not drawn.
    Unseen,
}

#[derive(Clone, Copy)]
pub(super) struct ContactParameters {
    /// `contype` and `conaffinity`.
    filter: [u32; 2],
    priority: f64,
    friction: f64,
    has_friction: bool,
    margin: f64,
    softness: Softness,
}

impl ContactParameters {
    /// What holds between the two, by MuJoCo's rules, if their filters let them touch.
    pub fn against(&self, other: &Self) -> Option<Surface> {
        let [first, second] = match self.priority.total_cmp(&other.priority) {
            std::cmp::Ordering::Greater => [self; 2],
            std::cmp::Ordering::Less => [other; 2],
            std::cmp::Ordering::Equal => [self, other],
        };
        (self.filter[0] & other.filter[1] != 0 || other.filter[0] & self.filter[1] != 0).then(|| Surface {
            friction: (first.has_friction || second.has_friction)
                .then_some(first.friction.max(second.friction)),
            margin: self.margin + other.margin,
            softness: first.softness.mixed(&second.softness),
        })
    }

    fn read(geom: &Element, warnings: &mut Vec<String>) -> Result<Self, Error> {
        let filter = [geom.amount("contype", 1.0)? as u32, geom.amount("conaffinity", 1.0)? as u32];
        let dimensions = geom.word("condim", &["3", "1", "4", "6"])?;
        if filter != [0, 0] {
            geom.require_off("gap")?;
            if geom.amount("solmix", 1.0)? != 1.0 {
                warnings.push("`solmix` has no effect, as in MuJoCo 4.2: two geoms weigh the same".into());
            }
            let spins = ["4", "6"].contains(&dimensions);
            warnings.extend(
                spins.then(|| {
                    "`condim` 4 and 6 are taken as 3: no friction resists spinning or rolling".into()
                }),
            );
        }
        Ok(Self {
            filter,
            priority: geom.number("priority", 0.0)?,
            friction: geom.leading("friction", 1, [1.0; 3])?[0].max(0.0),
            has_friction: dimensions != "1",
            margin: geom.amount("margin", 0.0)?,
            softness: softness(geom, ["solref", "solimp"], warnings)?,
        })
    }
}

pub(super) fn softness(
    element: &Element,
    [solref, solimp]: [&str; 2],
    warnings: &mut Vec<String>,
) -> Result<Softness, Error> {
    let reference = element.leading(solref, 1, [0.02, 1.0])?;
    if (reference[0] > 0.0) != (reference[1] > 0.0) {
        return Err(element.error(&format!("the two numbers of `{solref}` must have the same sign")));
    }
    let [touching, deep, width, midpoint, power] =
        element.leading(solimp, 1, [0.9, 0.95, 0.001, 0.5, 2.0])?;
    if [midpoint, power] != [0.5, 2.0] {
        warnings.push(format!("the midpoint and power of `{solimp}` are taken as 0.5 and 2"));
    }
    let impedance = [touching, deep].map(|impedance| impedance.clamp(1e-4, 0.9999));
    let impedance = if width > 0.0 { impedance } else { [(impedance[0] + impedance[1]) / 2.0; 2] };
    Ok(Softness { solref: reference, impedance, width: width.max(1e-12) })
}

impl Solid {
    /// `frame` is the pose in the world of what it stands in.
    pub fn read(
        geom: &Element,
        frame: &Isometry3<f64>,
        angles: Angles,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let (kind, contact) = (geom.word("type", &TYPES)?, ContactParameters::read(geom, warnings)?);
        let is_meshed = geom.text("mesh").is_some() || ["mesh", "hfield", "sdf"].contains(&kind);
        let (pose, size) = placement(geom, kind, angles)?;
        let (pose, half_axis) = (frame * pose, frame * pose * Vector3::z() * size.y);
        let centre = pose.translation.vector;
        let (needed, solid, form) = match kind {
            _ if is_meshed => (0, None, Form::Unseen),
            "plane" if (pose * Vector3::z()).z > 1.0 - 1e-9 => {
                (0, Some(Inertia::default()), Form::Ground(centre.z))
            }
            "sphere" => {
                let shape = Shape::Capsule { ends: [centre; 2], radius: size.x };
                (1, Some(Inertia::capsule(size.x, 0.0)), Form::Shape(shape))
            }
            "capsule" => {
                let shape = Shape::Capsule { ends: [centre - half_axis, centre + half_axis], radius: size.x };
                (2, Some(Inertia::capsule(size.x, size.y)), Form::Shape(shape))
            }
            "box" => (3, Some(Inertia::cuboid(size)), Form::Shape(Shape::Box { pose, half_sizes: size })),
            "cylinder" => (2, Some(Inertia::cylinder(size.x, size.y)), Form::Unseen),
            "ellipsoid" => (3, Some(Inertia::ellipsoid(size)), Form::Unseen),
            _ => (0, Some(Inertia::default()), Form::Unseen),
        };
        if size.iter().take(needed).any(|&side| side <= 0.0) {
            return Err(geom.error(&format!("the `size` of a {kind} needs {needed} positive number(s)")));
        }
        let what = if is_meshed {
            "mesh or height field"
        } else if kind == "plane" {
            "tilted plane"
        } else {
            kind
        };
        if matches!(form, Form::Unseen) && contact.filter != [0, 0] {
            return Err(geom.error(&format!(
                "contact with a {what} is not supported: use capsules, spheres and boxes, or set contype and conaffinity to 0"
            )));
        }
        geom.require_off("shellinertia")?;
        let (mass, density) = (
            geom.text("mass").map(|_| geom.amount("mass", 0.0)).transpose()?,
            geom.amount("density", DENSITY)?,
        );
        let inertia = match solid {
            _ if mass.unwrap_or(density) == 0.0 || kind == "plane" => Ok(Inertia::default()),
            Some(solid) => Ok(solid.scaled(mass.map_or(density, |mass| mass / solid.mass)).placed(&pose)),
            None => Err(geom
                .error("the mass of a mesh is not supported: give it mass=\"0\", or its body an <inertial>")),
        };
        let name =
            geom.text("name").map_or_else(|| format!("at {}", geom.tag().place), |name| format!("`{name}`"));
        Ok(Self { name, form, inertia, contact })
    }
}

/// Its pose and its sizes, of which `fromto` decides the length.
fn placement(geom: &Element, kind: &str, angles: Angles) -> Result<(Isometry3<f64>, Vector3<f64>), Error> {
    let size: Vector3<f64> = geom.leading("size", 1, [0.0; 3])?.into();
    let Some(ends) = geom.numbers::<6>("fromto")? else { return Ok((geom.pose(angles)?, size)) };
    let [from, to] = [&ends[..3], &ends[3..]].map(Vector3::from_row_slice);
    let (turn, half_length) = (turn_z_to(geom.direction("fromto", from - to)?), (from - to).norm() / 2.0);
    let size = match kind {
        "capsule" | "cylinder" => Vector3::new(size.x, half_length, 0.0),
        "box" | "ellipsoid" => Vector3::new(size.x, size.x, half_length),
        _ => return Err(geom.error(&format!("a {kind} cannot have `fromto`"))),
    };
    Ok((Isometry3::from_parts(((from + to) / 2.0).into(), turn), size))
}
