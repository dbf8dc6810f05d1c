//! `<compiler>` and `<option>`: what holds for the whole file.

use nalgebra::Vector3;

use super::element::Element;
use super::orientation::Angles;
use super::source::Tag;
use crate::Error;
use crate::robot::{Fluid, Integrator, Robot};

const COMPILER: &str = "angle eulerseq settotalmass inertiafromgeom coordinate autolimits boundmass boundinertia \
    balanceinertia alignfree fusestatic inertiagrouprange";
/// Attributes of `<compiler>` that concern files, pictures and MuJoCo's own speed.
const COMPILER_IDLE: &str = "meshdir texturedir assetdir strippath discardvisual convexhull usethread \
    fitaabb exactmeshinertia saveinertial";
const OPTION: &str =
    "timestep gravity integrator cone impratio density viscosity wind noslip_iterations collision";
/// Attributes of `<option>` that say how exactly MuJoCo solves its problem, and not what it is.
const OPTION_IDLE: &str = "solver jacobian iterations tolerance ls_iterations ls_tolerance noslip_tolerance \
    ccd_iterations ccd_tolerance mpr_iterations mpr_tolerance magnetic apirate";
/// Attributes of `<option>` that act only under a flag that is refused, or only in MuJoCo 1.
const OPTION_DORMANT: &str = "o_margin o_solref o_solimp o_friction impedance reference expdist";
/// With these, Newton's method in MuJoCo reaches its answer. Its other solvers need more iterations.
const ENOUGH_ITERATIONS: f64 = 10.0;
const FINE_TOLERANCE: f64 = 1e-6;
const FLAGS: [&str; 8] =
    ["gravity", "contact", "limit", "frictionloss", "constraint", "filterparent", "eulerdamp", "multiccd"];
/// Flags that are supported only as they are by default.
const FLAGS_FIXED: [(&str, &str); 7] = [
    ("passive", "enable"),
    ("spring", "enable"),
    ("damper", "enable"),
    ("actuation", "enable"),
    ("clampctrl", "enable"),
    ("refsafe", "enable"),
    ("override", "disable"),
];
const FLAGS_IDLE: &str = "energy fwdinv warmstart sensor sensornoise solverstat midphase island nativeccd \
    autoreset equality invdiscrete";
const GLOBAL: &str = "coordinate=\"global\" is not supported, as in MuJoCo since 2.3.4. To convert the file, write any \
    fraction such as 0.4/2 as a number, `pip install mujoco==2.3.3`, load it with `mujoco.MjModel.from_xml_path`, and save it \
    with `mujoco.mj_saveLastXML`";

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
    /// `meshdir`, or else `assetdir`: where the files of meshes and height fields are.
    pub asset_folder: String,
    is_elliptic: bool,
    impratio: f64,
    timestep: f64,
    integrator: Integrator,
    gravity: Vector3<f64>,
    pub fluid: Fluid,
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
            asset_folder: String::new(),
            is_elliptic: false,
            impratio: 1.0,
            timestep: 0.002,
            integrator: Integrator::Euler,
            gravity: Vector3::new(0.0, 0.0, -9.81),
            fluid: Fluid::default(),
            disabled: vec![],
        };
        for tag in root.named("compiler") {
            options.read_compiler(&Element::new(tag, &[COMPILER, COMPILER_IDLE]))?;
        }
        let layers: Vec<_> = root.named("option").collect();
        if !layers.is_empty() {
            options
                .read_option(&Element::layered(layers, &[OPTION, OPTION_IDLE, OPTION_DORMANT]), warnings)?;
        }
        Ok(options)
    }

    /// Whether no `<flag>` has switched off `feature`.
    pub fn has(&self, feature: &str) -> bool {
        let is_constraint = ["contact", "limit", "frictionloss"].contains(&feature);
        !self.disabled.iter().any(|&flag| flag == feature || is_constraint && flag == "constraint")
    }

    /// Gives `robot` what holds for all of it.
    pub fn apply(&self, robot: &mut Robot) {
        robot.timestep = self.timestep;
        robot.gravity = if self.has("gravity") { self.gravity } else { Vector3::zeros() };
        robot.fluid = self.fluid;
        robot.is_elliptic = self.is_elliptic;
        robot.impratio = self.impratio;
        robot.multiccd = self.has("multiccd");
        robot.integrator = match self.integrator {
            Integrator::Euler if !self.has("eulerdamp") => Integrator::ExplicitDamping,
            other => other,
        };
        if self.integrator == Integrator::ImplicitFast && self.fluid.is_present() {
            robot.warnings.push("the fluid's drag is explicit, where this integrator has it implicit".into());
        }
    }

    fn read_compiler(&mut self, compiler: &Element) -> Result<(), Error> {
        if compiler.word("coordinate", &["local", "global"]) == "global" {
            compiler.refuse("coordinate", GLOBAL);
        }
        compiler.require_off("alignfree balanceinertia");
        if compiler.text("angle").is_some() {
            let is_radian = compiler.word("angle", &["degree", "radian"]) == "radian";
            self.angles.unit = if is_radian { 1.0 } else { 1f64.to_radians() };
        }
        if let Some(letters) = compiler.text("eulerseq") {
            let sequence = <[u8; 3]>::try_from(letters.as_bytes()).ok();
            self.angles.sequence = (sequence
                .filter(|all| all.iter().all(|letter| b"xyzXYZ".contains(letter))))
            .ok_or_else(|| compiler.error("`eulerseq` must be three of the letters xyzXYZ"))?;
        }
        if compiler.text("inertiafromgeom").is_some() {
            self.inertia_from_geom = compiler.word("inertiafromgeom", &["auto", "true", "false"]);
        }
        if compiler.text("fusestatic").is_some() {
            self.fuses_static = compiler.word("fusestatic", &["false", "true"]) == "true";
        }
        if let Some(folder) = compiler.text("meshdir").or(compiler.text("assetdir")) {
            self.asset_folder = folder.into();
        }
        self.inertia_groups = compiler.leading("inertiagrouprange", 2, self.inertia_groups)?;
        self.total_mass = compiler.number("settotalmass", self.total_mass)?;
        self.bound_mass = compiler.amount("boundmass", self.bound_mass)?;
        self.bound_inertia = compiler.amount("boundinertia", self.bound_inertia)?;
        Ok(())
    }

    /// Reads all `<option>` elements as one, in which the later wins.
    fn read_option(&mut self, option: &Element, warnings: &mut Vec<String>) -> Result<(), Error> {
        self.timestep = option.number("timestep", self.timestep)?;
        if !(1e-7..=1.0).contains(&self.timestep) {
            return Err(option.source_of("timestep").error("`timestep` must be from 1e-7 to 1 second"));
        }
        self.gravity = option.leading("gravity", 3, self.gravity.into())?.into();
        self.fluid = Fluid {
            density: option.amount("density", self.fluid.density)?,
            viscosity: option.amount("viscosity", self.fluid.viscosity)?,
            wind: option.leading("wind", 3, self.fluid.wind.into())?.into(),
        };
        self.is_elliptic = option.word("cone", &["pyramidal", "elliptic"]) == "elliptic";
        self.impratio = option.number("impratio", 1.0)?;
        if !(1e-3..=1e4).contains(&self.impratio) {
            return Err(option.source_of("impratio").error("`impratio` must be from 0.001 to 10000"));
        }
        // In MuJoCo 1 and 2 this leaves only the contacts that a <pair> names.
        let is_predefined = option.word("collision", &["all", "dynamic", "predefined"]) == "predefined";

        let integrator = option.word("integrator", &["Euler", "RK4", "implicit", "implicitfast"]);
        self.integrator = match integrator {
            "Euler" => Integrator::Euler,
            "RK4" => Integrator::RungeKutta,
            _ => Integrator::ImplicitFast,
        };
        let mut warn = |name: &str, is_asked: bool, text: &str| {
            warnings.extend(is_asked.then(|| option.source_of(name).error(text).to_string()));
        };
        warn(
            "integrator",
            integrator == "implicit",
            "the implicit integrator is approximated by implicitfast",
        );
        warn(
            "noslip_iterations",
            option.number("noslip_iterations", 0.0)? != 0.0,
            "`noslip_iterations` is taken as 0",
        );
        let is_newton = option.word("solver", &["Newton", "PGS", "CG"]) == "Newton";
        let enough = if is_newton { ENOUGH_ITERATIONS } else { 5.0 * ENOUGH_ITERATIONS };
        for (name, stops_short) in [
            ("iterations", option.number("iterations", 100.0)? < enough),
            ("ls_iterations", option.number("ls_iterations", 50.0)? < ENOUGH_ITERATIONS),
            ("tolerance", option.number("tolerance", 1e-8)? > FINE_TOLERANCE),
        ] {
            warn(
                name,
                stops_short,
                &format!("`{name}` can stop MuJoCo's solver short of the answer, and ours goes on to it"),
            );
        }

        for tag in option.layers.iter().flat_map(|layer| &layer.children) {
            if tag.name != "flag" {
                tag.refuse("this element is not supported here");
                continue;
            }
            let fixed = FLAGS_FIXED.map(|(name, _)| name).join(" ");
            let flag = Element::new(tag, &[&FLAGS.join(" "), &fixed, FLAGS_IDLE]);
            for (name, usual) in FLAGS_FIXED {
                flag.word(name, &[usual]);
            }
            for name in FLAGS.into_iter().filter(|name| flag.text(name).is_some()) {
                self.disabled.retain(|other| *other != name);
                self.disabled.extend((flag.word(name, &["enable", "disable"]) == "disable").then_some(name));
            }
        }
        self.disabled.extend(is_predefined.then_some("filtered contact"));
        Ok(())
    }
}
