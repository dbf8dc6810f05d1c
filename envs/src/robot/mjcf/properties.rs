//! Seeded properties of the MJCF reader.

use std::f64::consts::PI;
use std::panic::catch_unwind;

use nalgebra::Vector3;
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use super::asides::survey;
use super::source::Source;
use crate::robot::Robot;
use crate::{Error, Stream};

fn parse(text: &str) -> Result<Robot, Error> {
    Ok(Source::of_text(text)?.robot()?.0)
}

/// A body with a hinge and a ball, which hangs from the one before it.
struct Bead {
    offset: [f64; 2],
    /// About y, in degrees.
    pitch: f64,
    radius: f64,
    density: f64,
}

impl Bead {
    fn draw(rng: &mut impl Rng) -> Self {
        Self {
            offset: [(); 2].map(|()| rng.random_range(-1.0..1.0)),
            pitch: rng.random_range(-180.0..180.0),
            radius: rng.random_range(0.01..0.3),
            density: rng.random_range(10.0..2000.0),
        }
    }

    fn mass(&self) -> f64 {
        self.density * 4.0 / 3.0 * PI * self.radius.powi(3)
    }
}

/// Writes a chain of beads, with a random choice among the ways in which MJCF can say each thing.
fn write_chain(beads: &[Bead], rng: &mut impl Rng) -> String {
    let is_radian = rng.random_bool(0.5);
    let mut classes = String::new();
    let mut bodies = String::new();
    for (index, bead) in beads.iter().enumerate() {
        let Bead { offset: [x, z], pitch, radius, density } = *bead;
        let angle = if is_radian { pitch.to_radians() } else { pitch };
        let (sin, cos) = (pitch.to_radians() / 2.0).sin_cos();
        let orientation = match rng.random_range(0..3) {
            0 => format!("euler='0 {angle} 0'"),
            1 => format!("axisangle='0 -3 0 {}'", -angle),
            _ => format!("quat='{cos} 0 {sin} 0'"),
        };
        classes +=
            &format!("<default class='c{index}'><geom size='{radius}' density='{density}'/></default>");
        let geom = match rng.random_range(0..3) {
            0 => format!("class='c{index}'"),
            1 => format!("size='{radius}' mass='{}'", bead.mass()),
            _ => format!("size='{radius}' density='{density}'"),
        };
        bodies += &format!(
            "<body pos='{x} 0 {z}' {orientation}><joint name='j{index}' axis='0 1 0'/><geom {geom}/>"
        );
    }
    format!(
        "<mujoco><compiler angle='{}'/><default>{classes}</default><worldbody>{bodies}{}</worldbody>\
         <actuator><motor joint='j0'/></actuator></mujoco>",
        if is_radian { "radian" } else { "degree" },
        "</body>".repeat(beads.len())
    )
}

#[test]
fn a_chain_has_the_masses_and_positions_that_were_written() {
    for seed in 0..200 {
        let mut rng = Stream::new(seed).rng();
        let beads: Vec<_> = (0..rng.random_range(1..8)).map(|_| Bead::draw(&mut rng)).collect();
        let text = write_chain(&beads, &mut rng);
        let robot = parse(&text).unwrap();
        assert_eq!(robot.links.len(), beads.len(), "{text}");
        let qpos: Vec<f64> = beads.iter().map(|_| rng.random_range(-3.0..3.0)).collect();
        let poses = robot.poses(&qpos);

        let mut position = Vector3::zeros();
        let mut pitch = 0.0_f64;
        for (index, bead) in beads.iter().enumerate() {
            let [x, z] = bead.offset;
            position +=
                Vector3::new(x * pitch.cos() + z * pitch.sin(), 0.0, z * pitch.cos() - x * pitch.sin());
            pitch += bead.pitch.to_radians() + qpos[index];
            assert!((poses[index].translation.vector - position).norm() < 1e-9, "{text}");
            let inertia = robot.links[index].inertia;
            assert!((inertia.mass / bead.mass() - 1.0).abs() < 1e-9, "{text}");
            assert!(
                (inertia.tensor.m22 / (0.4 * bead.mass() * bead.radius.powi(2)) - 1.0).abs() < 1e-9,
                "{text}"
            );
        }
    }
}

/// Replaces a word or a number of `text`, adds an attribute, or drops or repeats a line.
fn mutate(text: &str, rng: &mut impl Rng) -> String {
    const WORDS: [&str; 12] =
        ["", "0", "-1", "1e-200", "1e12", "1e99", "nan", "1 1", "box", "free", "é", "<"];
    const ATTRIBUTES: [&str; 6] = ["mass", "density", "size", "margin", "contype", "armature"];
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    let at = rng.random_range(0..lines.len());
    let word = WORDS.choose(rng).unwrap();
    match rng.random_range(0..6) {
        0 => drop(lines.remove(at)),
        1 => lines.insert(at, lines[at].clone()),
        2 => {
            lines[at] =
                lines[at].replacen("/>", &format!(" {}=\"{word}\"/>", ATTRIBUTES.choose(rng).unwrap()), 1)
        }
        _ => {
            let mut pieces: Vec<_> = lines[at].split_inclusive(['"', ' ']).map(str::to_owned).collect();
            if !pieces.is_empty() {
                let index = rng.random_range(0..pieces.len());
                let end = pieces[index].trim_end_matches(['"', ' ']).len();
                pieces[index].replace_range(..end, word);
            }
            lines[at] = pieces.concat();
        }
    }
    lines.join("\n")
}

/// Whether the robot has all that the engines take for granted.
fn is_sound(robot: &Robot) -> bool {
    let links_are_sound = robot.links.iter().enumerate().all(|(index, link)| {
        let mut numbers = link.origin.iter().chain(&link.inertia.centre).chain(&link.inertia.tensor);
        link.parent.is_none_or(|parent| parent < index) && numbers.all(|number| number.is_finite())
    });
    links_are_sound
        && robot.mass() > 0.0
        && robot.mass().is_finite()
        && robot.timestep > 0.0
        && robot.qpos0().len() == robot.nq()
        && robot.motors.iter().all(|motor| motor.link < robot.links.len())
        && robot.pairs.iter().all(|pair| pair.geoms[0] < pair.geoms[1] && pair.geoms[1] < robot.geoms.len())
}

#[test]
fn a_mutated_file_gives_a_sound_robot_or_an_error_that_names_the_file() {
    let files = [
        include_str!("../../../robots/cheetah.xml"),
        include_str!("../../../robots/ant.xml"),
        include_str!("../../../robots/walker.xml"),
    ];
    let cases = 3000;
    let mut accepted = 0;
    for seed in 0..cases {
        let mut rng = Stream::new(seed).rng();
        let mut text = files.choose(&mut rng).unwrap().to_string();
        for _ in 0..rng.random_range(1..4) {
            text = mutate(&text, &mut rng);
        }
        match catch_unwind(|| parse(&text)).unwrap_or_else(|_| panic!("seed {seed} panics:\n{text}")) {
            Ok(robot) => {
                assert!(is_sound(&robot), "seed {seed}:\n{text}");
                accepted += 1;
            }
            Err(error) => {
                assert!(
                    matches!(&error, Error::Input(message) if message.starts_with("robot.xml")),
                    "{error}"
                )
            }
        }
    }
    assert!((cases / 20..cases / 2).contains(&accepted), "{accepted}");
}

#[test]
fn nesting_is_the_depth_of_the_open_elements_whatever_the_text_holds() {
    const NAMES: [&str; 5] = ["\"a\"", "\"a>b\"", "\"a/>\"", "'\"/>'", "\"it's\""];
    const ASIDES: [&str; 6] =
        ["", "a > b", "<!-- > </a> -->", "<!--> <a> -->", "<![CDATA[ > </a> ]]>", "<?note > </a> ?>"];
    for seed in 0..300 {
        let mut rng = Stream::new(seed).rng();
        let depth = rng.random_range(1..8);
        let mut text = String::new();
        for _ in 0..depth {
            let [open, leaf] = [(); 2].map(|()| NAMES.choose(&mut rng).unwrap());
            text += &format!("<a name={open}>{}<b name={leaf}/>", ASIDES.choose(&mut rng).unwrap());
        }
        text += &"</a>".repeat(depth);
        roxmltree::Document::parse(&text).unwrap();
        roxmltree::Document::parse(&survey(&text).text).unwrap();
        assert_eq!(survey(&text).nesting, depth, "{text}");
    }
}
