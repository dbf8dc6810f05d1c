//! `<compiler>` and `<option>`: what holds for the whole file.

use super::element::Element;
use super::orientation::Angles;
use super::source::Tag;
use crate::Error;

const COMPILER: &str = "angle eulerseq settotalmass inertiafromgeom coordinate autolimits boundmass boundinertia \
    balanceinertia alignfree fusestatic inertiagrouprange";
/// Attributes of `<compiler>` that concern files, pictures and MuJoCo's own speed.
const COMPILER_IDLE: &str = "meshdir texturedir assetdir strippath discardvisual convexhull usethread \
    fitaabb exactmeshinertia saveinertial";
const OPTION: &str = "timestep gravity integrator cone impratio density viscosity wind noslip_iterations";
/// Attributes of `<option>` that say how exactly MuJoCo solves its problem, and not what it is.
const OPTION_IDLE: &str = "solver jacobian iterations tolerance ls_iterations ls_tolerance noslip_tolerance \
    ccd_iterations ccd_tolerance mpr_iterations mpr_tolerance magnetic apirate";
const FLAGS: [&str; 5] = ["gravity", "contact", "limit", "constraint", "filterparent"];
const FLAGS_IDLE: &str = "energy fwdinv warmstart sensor midphase island multiccd nativeccd autoreset equality \
    frictionloss invdiscrete";

pub(super) struct Options {
    pub angles: Angles,
    /// `settotalmass`: the mass that the robot is scaled to, if it is positive.
    pub total_mass: f64,
    /// The least mass of a body.
    pub bound_mass: f64,
    /// The least principal inertia of a body.
    pub bound_inertia: f64,
    /// Whether geoms give a body its inertia: "auto", "true" or "false".
    pub inertia_from_geom: &'static str,
    /// The lowest and the highest `group` of a geom that has mass.
    pub inertia_groups: [f64; 2],
    /// `fusestatic`: whether a body without a joint becomes part of its parent.
    pub fuses_static: bool,
    pub timestep: f64,
    gravity: f64,
    disabled: Vec<&'static str>,
}

impl Options {
    pub fn read(root: &Tag, warnings: &mut Vec<String>) -> Result<Self, Error> {
        let mut options = Self {
            angles: Angles { unit: 1f64.to_radians(), sequence: *b"xyz" },
            total_mass: 0.0,
            bound_mass: 0.0,
            bound_inertia: 0.0,
            inertia_from_geom: "auto",
            inertia_groups: [0.0, 5.0],
            fuses_static: false,
            timestep: 0.002,
            gravity: 9.81,
            disabled: vec![],
        };
        for tag in root.named("compiler") {
            options.read_compiler(&Element::new(tag, &[COMPILER, COMPILER_IDLE])?)?;
        }
        for tag in root.named("option") {
            options.read_option(&Element::new(tag, &[OPTION, OPTION_IDLE])?, warnings)?;
        }
        Ok(options)
    }

    /// Whether no `<flag>` has switched off `feature`.
    pub fn has(&self, feature: &str) -> bool {
        let is_constraint = ["contact", "limit"].contains(&feature);
        !self.disabled.iter().any(|&flag| flag == feature || is_constraint && flag == "constraint")
    }

    /// The downward acceleration, m/s².
    pub fn gravity(&self) -> f64 {
        if self.has("gravity") { self.gravity } else { 0.0 }
    }

    fn read_compiler(&mut self, compiler: &Element) -> Result<(), Error> {
        compiler.word("coordinate", &["local"])?;
        compiler.require_off("alignfree balanceinertia")?;
        if compiler.text("angle").is_some() {
            let is_radian = compiler.word("angle", &["degree", "radian"])? == "radian";
            self.angles.unit = if is_radian { 1.0 } else { 1f64.to_radians() };
        }
        if let Some(letters) = compiler.text("eulerseq") {
            let sequence = <[u8; 3]>::try_from(letters.as_bytes()).ok();
            self.angles.sequence = (sequence
                .filter(|all| all.iter().all(|letter| b"xyzXYZ".contains(letter))))
            .ok_or_else(|| compiler.error("`eulerseq` must be three of the letters xyzXYZ"))?;
        }
        if compiler.text("inertiafromgeom").is_some() {
            self.inertia_from_geom = compiler.word("inertiafromgeom", &["auto", "true", "false"])?;
        }
        if compiler.text("fusestatic").is_some() {
            self.fuses_static = compiler.word("fusestatic", &["false", "true"])? == "true";
        }
        self.inertia_groups = compiler.leading("inertiagrouprange", 2, self.inertia_groups)?;
        self.total_mass = compiler.number("settotalmass", self.total_mass)?;
        self.bound_mass = compiler.amount("boundmass", self.bound_mass)?;
        self.bound_inertia = compiler.amount("boundinertia", self.bound_inertia)?;
        Ok(())
    }

    fn read_option(&mut self, option: &Element, warnings: &mut Vec<String>) -> Result<(), Error> {
        option.require_off("density viscosity")?;
        self.timestep = option.number("timestep", self.timestep)?;
        if !(1e-7..=1.0).contains(&self.timestep) {
            return Err(option.error("`timestep` must be from 1e-7 to 1 second"));
        }
        let [0.0, 0.0, upward] = option.numbers("gravity")?.unwrap_or([0.0, 0.0, -self.gravity]) else {
            return Err(option.error("`gravity` that is not along z is not supported"));
        };
        self.gravity = -upward;

        let integrator = option.word("integrator", &["Euler", "RK4", "implicit", "implicitfast"])?;
        let mut warn =
            |is_asked: bool, text: &str| warnings.extend(is_asked.then(|| option.error(text).to_string()));
        warn(
            integrator != "Euler",
            &format!("the {integrator} integrator is approximated by semi-implicit Euler"),
        );
        warn(
            option.word("cone", &["pyramidal", "elliptic"])? == "elliptic",
            "the elliptic `cone` is approximated",
        );
        warn(option.number("impratio", 1.0)? != 1.0, "`impratio` is taken as 1");
        warn(option.number("noslip_iterations", 0.0)? != 0.0, "`noslip_iterations` is taken as 0");

        for tag in &option.tag().children {
            if tag.name != "flag" {
                return Err(tag.error("this element is not supported here"));
            }
            let flag = Element::new(tag, &[&FLAGS.join(" "), FLAGS_IDLE])?;
            for name in FLAGS {
                self.disabled.extend((flag.word(name, &["enable", "disable"])? == "disable").then_some(name));
            }
        }
        Ok(())
    }
}
