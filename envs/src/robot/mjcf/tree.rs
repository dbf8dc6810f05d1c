//! `<worldbody>`: the tree of bodies, and their masses.

use std::ops::Range;

use nalgebra::{Isometry3, Matrix3, Point3, Translation3, UnitQuaternion, Vector3};

use super::classes::Classes;
use super::contact::ContactParameters;
use super::element::Element;
use super::geom::{self, Solid};
use super::options::Options;
use super::orientation::ORIENTATIONS;
use super::source::Tag;
use crate::Error;
use crate::robot::{Friction, Inertia, Robot, Root, Site};

const MAX_GEOMS: usize = 1000;
const BODY: &[&str] = &["name childclass pos mocap gravcomp simple user", ORIENTATIONS];
/// Elements of a body that do nothing to the physics.
const IDLE: [&str; 2] = ["camera", "light"];

/// The robot while it is being read. Until the end, positions are the world's.
pub(super) struct Tree<'a> {
    pub classes: Classes<'a>,
    pub options: Options,
    pub robot: Robot,
    /// The position of each link's joint in the world.
    pub anchors: Vec<Vector3<f64>>,
    /// The same as the file has it, which for a slider has no effect but on whether its body is simple.
    pub joint_positions: Vec<Vector3<f64>>,
    /// The world comes first.
    pub bodies: Vec<Body<'a>>,
    pub solids: Vec<Solid<'a>>,
}

#[derive(Default)]
pub(super) struct Body<'a> {
    pub name: Option<&'a str>,
    /// The index of the body that it stands in.
    pub parent: usize,
    /// The link that it moves with, and the one that its joints hang from. A body without joints
    /// has both from its parent.
    pub link: Option<usize>,
    pub hangs_from: Option<usize>,
    pub inertia: Inertia,
    /// The principal axes that MuJoCo takes, unless they are not principal.
    pub axes: UnitQuaternion<f64>,
    /// Whether MuJoCo finds those axes from the tensor, and then orders them by falling moment.
    pub sorts_axes: bool,
    pub pose: Isometry3<f64>,
    /// The links of its own joints.
    pub joints: Range<usize>,
    pub is_mocap: bool,
    /// Whether its `simple` attribute lets it be.
    pub may_be_simple: bool,
    /// Whether it has become part of its parent.
    pub is_fused: bool,
}

/// An inertia with its principal axes, as a [`Body`] has them.
#[derive(Clone, Copy)]
struct Inertial {
    inertia: Inertia,
    axes: UnitQuaternion<f64>,
    sorts_axes: bool,
}

/// An element of a body, with the pose and the class that the frames around it give.
pub(super) struct Part<'a> {
    pub tag: &'a Tag,
    pub frame: Isometry3<f64>,
    pub class: &'a str,
}

/// The inertia of a body's geoms. A mesh's is refused if the body's mass `counts`.
fn sum_of(solids: &[&Solid], counts: bool) -> Inertia {
    let of_solid = |solid: &&Solid| {
        if counts && solid.inertia.is_none() {
            solid
                .tag
                .refuse("the mass of a mesh is not supported: give it mass=\"0\", or its body an <inertial>");
        }
        solid.inertia.unwrap_or(Inertia::capsule(1.0, 0.0))
    };
    solids.iter().map(of_solid).fold(Inertia::default(), Inertia::plus)
}

impl<'a> Tree<'a> {
    pub fn read(root: &'a Tag) -> Result<Self, Error> {
        let mut robot = Robot::default();
        let options = Options::read(root, &mut robot.warnings)?;
        let world = Body { name: Some("world"), ..Body::default() };
        let mut tree = Self {
            classes: Classes::read(root)?,
            options,
            robot,
            anchors: vec![],
            joint_positions: vec![],
            bodies: vec![world],
            solids: vec![],
        };
        for tag in root.named("worldbody") {
            for part in tree.parts(tag, Isometry3::identity(), "main")? {
                match &*part.tag.name {
                    "geom" => tree.add_solid(&part, 0)?,
                    "site" => tree.add_site(&part, None),
                    "body" => tree.add_body(&part, 0)?,
                    _ => part.tag.refuse("this element is not supported here"),
                }
            }
        }
        Ok(tree)
    }

    fn parts(&self, parent: &'a Tag, frame: Isometry3<f64>, class: &'a str) -> Result<Vec<Part<'a>>, Error> {
        let mut parts = Vec::new();
        let class = parent.attribute("childclass").unwrap_or(class);
        for tag in parent.children.iter().filter(|tag| !IDLE.contains(&&*tag.name)) {
            if tag.name == "frame" {
                let pose =
                    Element::new(tag, &["name childclass pos", ORIENTATIONS]).pose(self.options.angles)?;
                parts.extend(self.parts(tag, frame * pose, class)?);
            } else {
                parts.push(Part { tag, frame, class });
            }
        }
        Ok(parts)
    }

    fn add_body(&mut self, part: &Part<'a>, parent: usize) -> Result<(), Error> {
        let element = Element::new(part.tag, BODY);
        element.require_off("gravcomp");
        let in_parent = element.pose(self.options.angles)?;
        let pose = part.frame * in_parent;
        let parts = self.parts(part.tag, pose, part.class)?;
        let index = self.bodies.len();
        let first_link = self.anchors.len();
        let above = self.bodies[parent].link;

        let mut link = above;
        let first_solid = self.solids.len();
        let mut stated = None;
        for part in &parts {
            match &*part.tag.name {
                "joint" | "freejoint" => link = Some(self.add_link(part, &pose, link)?),
                "geom" => self.add_solid(part, index)?,
                "inertial" => stated = Some(self.inertial(part)?),
                "body" | "site" => {}
                _ => part.tag.refuse("this element is not supported here"),
            }
        }
        parts.iter().filter(|part| part.tag.name == "site").for_each(|site| self.add_site(site, link));
        // A mocap body stays where it is, since nothing here moves it.
        let is_mocap = element.word("mocap", &["false", "true"]) == "true";
        if is_mocap && link.is_some() {
            return Err(element.error("a mocap body must be fixed in <worldbody>"));
        }
        let is_heavy = |solid: &&Solid| solid.inertia.is_none_or(|own| own.mass > 0.0);
        let heavy: Vec<_> = self.solids[first_solid..].iter().filter(is_heavy).collect();
        let mass_counts = link.is_some() || self.options.total_mass > 0.0 && !self.options.fuses_static;
        let uses_geoms = self.options.inertia_from_geom != "false" && !heavy.is_empty();
        let Inertial { inertia, axes, sorts_axes } = match stated {
            Some(stated) if !uses_geoms || self.options.inertia_from_geom == "auto" => stated,
            _ if uses_geoms => Inertial {
                inertia: sum_of(&heavy, mass_counts),
                axes: if let [only] = heavy[..] { only.orientation } else { pose.rotation },
                sorts_axes: heavy.len() > 1,
            },
            // MuJoCo gives a body with no mass its pose in the parent as its inertial frame, and reads that in its own.
            _ => {
                let frame = pose * in_parent;
                Inertial {
                    inertia: Inertia::default().placed(&frame),
                    axes: frame.rotation,
                    sorts_axes: false,
                }
            }
        };
        let hangs_from = if link == above { self.bodies[parent].hangs_from } else { above };
        self.bodies.push(Body {
            name: element.text("name"),
            parent,
            link,
            hangs_from,
            inertia: self.floored(inertia),
            axes,
            sorts_axes,
            pose,
            joints: first_link..self.anchors.len(),
            is_mocap,
            may_be_simple: element.word("simple", &["auto", "false"]) == "auto",
            is_fused: false,
        });
        if let (0, Some(link)) = (first_link, link) {
            self.robot.root = Root {
                link,
                origin: pose.translation.vector - self.anchors[link],
                orientation: pose.rotation,
            };
        }

        let own = &self.robot.links[first_link..];
        if own.iter().any(|link| link.joint.is_free()) && (own.len() > 1 || above.is_some()) {
            return Err(element.error("a free joint must be the only joint of a body in <worldbody>"));
        }
        parts
            .iter()
            .filter(|part| part.tag.name == "body")
            .try_for_each(|child| self.add_body(child, index))?;
        if link != above
            && !self.bodies[index..].iter().any(|body| body.link == link && body.inertia.mass > 1e-12)
        {
            return Err(element.error("a body that moves needs mass: give it a geom or an <inertial>"));
        }
        Ok(())
    }

    fn floored(&self, inertia: Inertia) -> Inertia {
        let mass = self.options.bound_mass;
        let moment = self.options.bound_inertia;
        if mass == 0.0 && moment == 0.0 {
            return inertia;
        }
        let mut principal = inertia.tensor.symmetric_eigen();
        principal.eigenvalues.apply(|value| *value = value.max(moment));
        Inertia { mass: inertia.mass.max(mass), tensor: principal.recompose(), ..inertia }
    }

    /// Reads an `<inertial>`.
    fn inertial(&self, part: &Part) -> Result<Inertial, Error> {
        let element = Element::new(part.tag, &["pos mass diaginertia fullinertia", ORIENTATIONS]);
        let [xx, yy, zz] = element.numbers("diaginertia")?.unwrap_or_default();
        let [xx, yy, zz, xy, xz, yz] = element.numbers("fullinertia")?.unwrap_or([xx, yy, zz, 0.0, 0.0, 0.0]);
        let tensor = Matrix3::new(xx, xy, xz, xy, yy, yz, xz, yz, zz);
        if element.text("mass").is_none() || tensor.symmetric_eigenvalues().min() < 0.0 {
            return Err(element.error("expected a `mass`, and an inertia with no negative principal moment"));
        }
        let inertia = Inertia { mass: element.amount("mass", 0.0)?, centre: Vector3::zeros(), tensor };
        let pose = part.frame * element.pose(self.options.angles)?;
        let sorts_axes = element.text("fullinertia").is_some();
        Ok(Inertial { inertia: inertia.placed(&pose), axes: pose.rotation, sorts_axes })
    }

    /// Adds a site that has a name. Sites change no physics, so one that cannot be read is left out.
    fn add_site(&mut self, part: &Part<'a>, link: Option<usize>) {
        let place = || {
            let site = self.classes.unchecked(part.tag, part.class).ok()?;
            let ends = site.numbers::<6>("fromto").ok()?;
            let middle = ends.map(|ends| [0, 1, 2].map(|axis| ends[axis].midpoint(ends[3 + axis])));
            Some(Point3::from(middle.or(site.numbers("pos").ok()?).unwrap_or_default()))
        };
        if let Some((name, place)) = part.tag.attribute("name").zip(place()) {
            let position = (self.to_link(link) * part.frame * place).coords;
            self.robot.sites.push(Site { name: name.into(), link, position });
        }
    }

    /// Adds a geom to `body`.
    fn add_solid(&mut self, part: &Part<'a>, body: usize) -> Result<(), Error> {
        let element = self.classes.element(part.tag, part.class, geom::KNOWN)?;
        if self.solids.len() == MAX_GEOMS {
            return Err(element.error(&format!("the robot has more geoms than the limit of {MAX_GEOMS}")));
        }
        let index = self.solids.len();
        let contact = ContactParameters::read(&element, index, &mut self.robot.warnings)?;
        let mut solid = Solid::read(&element, body, contact, &part.frame, self.options.angles)?;
        let [lowest, highest] = self.options.inertia_groups;
        if !(lowest..=highest).contains(&element.number("group", 0.0)?) {
            solid.inertia = Some(Inertia::default());
        }
        if self.options.fluid.is_present() {
            element.word("fluidshape", &["none"]);
        }
        let geom = element.text("name").map_or_else(|| format!("geom{index}"), String::from);
        self.robot.frictions.push(Friction { geom, value: contact.friction });
        self.solids.push(solid);
        Ok(())
    }

    /// Gives each link the inertia of the bodies that move with it.
    pub fn add_masses(&mut self) {
        let total: f64 = self.bodies.iter().map(|body| body.inertia.mass).sum();
        let factor = if self.options.total_mass > 0.0 { self.options.total_mass / total } else { 1.0 };
        for (index, body) in self.bodies.iter().enumerate() {
            if let Some(link) = body.link {
                let own = body.inertia.scaled(factor).placed(&self.to_link(body.link));
                self.robot.links[link].inertia = self.robot.links[link].inertia.plus(own);
                let name = body.name.map_or_else(|| format!("body{index}"), String::from);
                self.robot
                    .bodies
                    .extend((own.mass > 0.0).then(|| crate::robot::Body::new(name, link, own, body.axes)));
            }
        }
    }

    /// The map from the world at rest to the frame of `link`.
    pub fn to_link(&self, link: Option<usize>) -> Isometry3<f64> {
        link.map_or(Isometry3::identity(), |link| Translation3::from(-self.anchors[link]).into())
    }
}
