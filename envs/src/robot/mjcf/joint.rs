//! `<joint>` and `<freejoint>`: each becomes a link.

use nalgebra::{Isometry3, Point3, Vector3};

use super::contact;
use super::element::Element;
use super::tree::{Part, Tree};
use crate::Error;
use crate::robot::{Inertia, Joint, JointKind, Link, UNBOUNDED};

const MAX_JOINTS: usize = 200;
const JOINT: &[&str] = &[
    "name class type pos axis limited range margin ref springref stiffness damping armature solreflimit solimplimit",
    "frictionloss springdamper actuatorfrcrange actuatorfrclimited actuatorgravcomp",
    "group user solreffriction solimpfriction",
];

impl<'a> Tree<'a> {
    /// Adds a joint of the body at `pose`, and returns its link.
    pub fn add_link(
        &mut self,
        part: &Part<'a>,
        pose: &Isometry3<f64>,
        parent: Option<usize>,
    ) -> Result<usize, Error> {
        let is_freejoint = part.tag.name == "freejoint";
        let element = if is_freejoint {
            Element::new(part.tag, &["name group"])
        } else {
            self.classes.element(part.tag, part.class, JOINT)?
        };
        let kind = if is_freejoint { "free" } else { element.word("type", &["hinge", "slide", "free"]) };
        let name = element.text("name").unwrap_or_default();
        if self.anchors.len() == MAX_JOINTS {
            return Err(element.error(&format!("the robot has more joints than the limit of {MAX_JOINTS}")));
        } else if !name.is_empty() && self.robot.links.iter().any(|link| link.joint.name == name) {
            return Err(element.error(&format!("there are two joints called `{name}`")));
        }
        element.require_off("springdamper");
        let kind = match kind {
            "hinge" => JointKind::Hinge,
            "slide" => JointKind::Slide,
            _ => {
                element.require_off("stiffness ref frictionloss");
                JointKind::Free(pose.rotation)
            }
        };
        let position = (part.frame * Point3::from(element.numbers("pos")?.unwrap_or_default())).coords;
        let anchor = match kind {
            JointKind::Hinge => position,
            _ => pose.translation.vector,
        };
        let unit = if kind == JointKind::Hinge { self.options.angles.unit } else { 1.0 };
        let reference = unit * element.number("ref", 0.0)?;
        let margin = element.amount("margin", 0.0)?;
        let is_limitable = !matches!(kind, JointKind::Free(_)) && self.options.has("limit");
        let range = if is_limitable { element.range("range", "limited")? } else { None };
        let axis = Vector3::from(element.numbers("axis")?.unwrap_or([0.0, 0.0, 1.0]));
        // Rounding must not tip an axis out of its plane.
        let axis =
            (part.frame * *element.direction("axis", axis)?).map(|x| if x.abs() < 1e-12 { 0.0 } else { x });
        let joint = Joint {
            name: name.to_owned(),
            kind,
            axis: element.direction("axis", axis)?,
            position_index: self.robot.nq(),
            velocity_index: self.robot.nv(),
            reference,
            range: range
                .map(|[low, high]| [unit * low + margin - reference, unit * high - margin - reference]),
            margin,
            spring_rest: unit * element.number("springref", 0.0)? - reference,
            stiffness: element.amount("stiffness", 0.0)?,
            damping: element.amount("damping", 0.0)?,
            armature: element.amount("armature", 0.0)?,
            limit_softness: contact::softness(
                &element,
                ["solreflimit", "solimplimit"],
                &mut self.robot.warnings,
            )?,
            friction_loss: if self.options.has("frictionloss") {
                element.amount("frictionloss", 0.0)?
            } else {
                0.0
            },
            friction_softness: contact::softness(
                &element,
                ["solreffriction", "solimpfriction"],
                &mut self.robot.warnings,
            )?,
            force_range: element.range("actuatorfrcrange", "actuatorfrclimited")?.unwrap_or(UNBOUNDED),
            simple_mass: None,
        };
        let origin = anchor - parent.map_or(Vector3::zeros(), |parent| self.anchors[parent]);
        self.robot.links.push(Link { parent, origin, joint, inertia: Inertia::default() });
        self.anchors.push(anchor);
        self.joint_positions.push(position);
        Ok(self.anchors.len() - 1)
    }
}
