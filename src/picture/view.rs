//! One moment of an episode: from the side or, for a robot that can leave its plane, from above at a slant.

use quickpaw_envs::{Bearing, Scene, Target};

pub(super) const WIDTH: f64 = 400.0;
pub(super) const HEIGHT: f64 = 230.0;
/// The ground's distance from the top, in a side view.
const GROUND: f64 = 196.0;
/// In a slanted view: that of the point under the root, and that of the horizon.
const FOOTING: f64 = 172.0;
const HORIZON: f64 = 52.0;
/// The angle from which a slanted view looks down, in radians.
const ELEVATION: f64 = 0.55;
const PIXELS_PER_METRE: f64 = 105.0;
/// The side of the map, and the least distance from its middle to its edge in metres.
const MAP: f64 = 72.0;
const MAP_REACH: f64 = 2.0;

pub(super) type Colour = [u8; 3];
pub(super) const INK: Colour = [0x22; 3];
pub(super) const SOIL: Colour = [0xe8, 0xe4, 0xdc];
pub(super) const SHADE: Colour = [0xc9, 0xc3, 0xb6];
pub(super) const GOAL: Colour = [0x00, 0x72, 0xb2];

fn hex([red, green, blue]: Colour) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}

/// The pixels in a metre at which the robot of a first `scene` fits.
pub(super) fn scale(scene: &Scene) -> f64 {
    let ends =
        scene.segments.iter().flat_map(|one| [0, 1].map(|at| (one.ends[at], one.depths[at], one.radius)));
    let corners =
        scene.faces.iter().flat_map(|one| [0, 1, 2, 3].map(|at| (one.corners[at], one.depths[at], 0.0)));
    let fit = |([x, z], y, radius): ([f64; 2], f64, f64)| match scene.bearing {
        None => 140.0 / (z + radius).max(0.01),
        Some(bearing) => {
            (120.0 / (z + radius).max(0.01)).min(75.0 / (x - scene.position).hypot(y - bearing.depth))
        }
    };
    ends.chain(corners).map(fit).fold(PIXELS_PER_METRE, f64::min)
}

/// A camera that follows the root.
struct Camera<'a> {
    scene: &'a Scene,
    scale: f64,
}

impl Camera<'_> {
    fn pixel(&self, [x, z]: [f64; 2], y: f64) -> [f64; 2] {
        let down = match self.scene.bearing {
            None => GROUND - z * self.scale,
            Some(bearing) => {
                FOOTING - (z * ELEVATION.cos() + (y - bearing.depth) * ELEVATION.sin()) * self.scale
            }
        };
        [WIDTH / 2.0 + (x - self.scene.position) * self.scale, down]
    }

    fn on_ground(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        self.pixel([x, 0.0], y)
    }

    /// The whole metres around `centre` that get a mark on the ground.
    fn marks(&self, centre: f64) -> impl Iterator<Item = f64> {
        let spacing = (60.0 / self.scale).ceil();
        let reach = (WIDTH / 1.5 / self.scale / spacing).ceil() as i32 + 1;
        (-reach..=reach).map(move |mark| ((centre / spacing).round() + f64::from(mark)) * spacing + 0.0)
    }

    /// The robot in the colours of its trunk and its limbs, from the far parts to the near, or else its shadow.
    fn robot(&self, colours: Option<[Colour; 2]>) -> String {
        let pixel = |[x, z]: [f64; 2], y| self.pixel([x, if colours.is_some() { z } else { 0.0 }], y);
        let colour = |body: usize| colours.map_or(SHADE, |colours| colours[body.min(1)]);
        let nearness = |points: &[[f64; 2]], depths: &[f64]| {
            let each = points.iter().zip(depths).map(|([_, z], y)| z * ELEVATION.sin() - y * ELEVATION.cos());
            self.scene.bearing.map_or(0.0, |_| crate::statistics::mean(each))
        };
        let faces = self.scene.faces.iter().rev().map(|face| {
            let corners = points((0..4).map(|at| pixel(face.corners[at], face.depths[at])));
            let polygon = format!(
                "<polygon points=\"{corners}\" fill=\"{0}\" stroke=\"{0}\"/>",
                hex(colour(face.body))
            );
            (nearness(&face.corners, &face.depths), polygon)
        });
        let capsules = self.scene.segments.iter().rev().map(|one| {
            let ends = [0, 1].map(|at| pixel(one.ends[at], one.depths[at]));
            let width = 2.0 * one.radius * self.scale;
            // An outline parts limbs that cross.
            let has_outline = colours.and(self.scene.bearing).is_some();
            let outline = if has_outline { line(ends, INK, width + 1.5) } else { String::new() };
            (nearness(&one.ends, &one.depths), outline + &line(ends, colour(one.body), width))
        });
        let mut parts: Vec<_> = faces.chain(capsules).collect();
        parts.sort_by(|a, b| a.0.total_cmp(&b.0));
        parts.into_iter().map(|(_, part)| part).collect()
    }

    /// The ground from the side, with a ruler.
    fn ruler(&self) -> String {
        let mark = |mark: f64| {
            let at = self.on_ground([mark, 0.0])[0].round();
            format!(
                "<rect x=\"{}\" y=\"{GROUND}\" width=\"2\" height=\"9\"/><text x=\"{at}\" y=\"{}\" text-anchor=\"middle\">{mark} m</text>",
                at - 1.0,
                GROUND + 24.0
            )
        };
        soil(GROUND) + &self.marks(self.scene.position).map(mark).collect::<String>()
    }

    /// The ground from above, with a grid, the shadow, and arrows for the goal and for the robot's heading.
    fn floor(&self, bearing: Bearing, trunk: Colour) -> String {
        let here = [self.scene.position, bearing.depth];
        let mut floor = soil(HORIZON);
        for [x, _] in self.marks(here[0]).map(|x| self.on_ground([x, 0.0])) {
            floor += &line([[x, HORIZON], [x, HEIGHT]], SHADE, 1.0);
        }
        for [_, y] in self.marks(here[1]).map(|y| self.on_ground([0.0, y])).filter(|[_, y]| *y > HORIZON) {
            floor += &line([[0.0, y], [WIDTH, y]], SHADE, 1.0);
        }
        floor += &self.robot(None);
        let length = 105.0 / self.scale;
        floor += &match bearing.target {
            Some(Target::Direction(angle)) => arrow(here, angle, length, GOAL, |point| self.on_ground(point)),
            Some(Target::Point(goal)) => {
                let [x, y] = self.on_ground(goal);
                let flag = points([[x, y - 40.0], [x + 18.0, y - 33.0], [x, y - 26.0]]);
                line([[x, y], [x, y - 40.0]], GOAL, 2.0)
                    + &format!(
                        "<polygon points=\"{flag}\" fill=\"{0}\"/><ellipse cx=\"{x:.1}\" cy=\"{y:.1}\" rx=\"10\" ry=\"5\" fill=\"{0}\"/>",
                        hex(GOAL)
                    )
            }
            _ => String::new(),
        };
        floor + &arrow(here, bearing.heading, 0.7 * length, trunk, |point| self.on_ground(point))
    }
}

fn soil(top: f64) -> String {
    format!("<rect y=\"{top}\" width=\"{WIDTH}\" height=\"{HEIGHT}\" fill=\"{}\"/>", hex(SOIL))
}

fn points(all: impl IntoIterator<Item = [f64; 2]>) -> String {
    all.into_iter().map(|[x, y]| format!("{x:.1},{y:.1} ")).collect()
}

fn line(through: impl IntoIterator<Item = [f64; 2]>, colour: Colour, width: f64) -> String {
    format!(
        "<path d=\"M{}\" fill=\"none\" stroke=\"{}\" stroke-width=\"{width:.1}\" stroke-linecap=\"round\" stroke-linejoin=\"round\"/>",
        points(through),
        hex(colour)
    )
}

/// An arrow on the ground, in metres, which `pixel` projects.
fn arrow(
    from: [f64; 2],
    angle: f64,
    length: f64,
    colour: Colour,
    pixel: impl Fn([f64; 2]) -> [f64; 2],
) -> String {
    let toward = |turn: f64, share: f64| {
        let (sin, cos) = (angle + turn).sin_cos();
        pixel([from[0] + share * length * cos, from[1] + share * length * sin])
    };
    let tip = toward(0.0, 1.0);
    line([pixel(from), tip, toward(0.14, 0.83), tip, toward(-0.14, 0.83)], colour, 2.5)
}

/// The path so far and the goal, from straight above, with the start in the middle.
fn map(scenes: &[Scene], step: usize, target: Option<Target>, colour: Colour) -> String {
    let path = scenes.iter().filter_map(|scene| Some([scene.position, scene.bearing?.depth]));
    let goal = if let Some(Target::Point(goal)) = target { Some(goal) } else { None };
    let reach = 1.15 * path.clone().chain(goal).flatten().fold(MAP_REACH, |most, part| most.max(part.abs()));
    let corner = [WIDTH - MAP - 6.0, HEIGHT - MAP - 6.0];
    let pixel = |[x, y]: [f64; 2]| {
        [corner[0] + MAP / 2.0 * (1.0 + x / reach), corner[1] + MAP / 2.0 * (1.0 - y / reach)]
    };
    let goal = match target {
        Some(Target::Direction(angle)) => arrow([0.0; 2], angle, 0.9 * reach, GOAL, pixel),
        _ => goal.map(|goal| line([pixel(goal); 2], GOAL, 7.0)).unwrap_or_default(),
    };
    format!(
        "<rect x=\"{}\" y=\"{}\" width=\"{MAP}\" height=\"{MAP}\" fill=\"#fff\" stroke=\"#222\"/>{goal}{}\
         <text x=\"{}\" y=\"{}\" font-size=\"10\">{:.0} m</text>",
        corner[0],
        corner[1],
        line(path.take(step + 1).map(pixel), colour, 1.5),
        corner[0] + 3.0,
        corner[1] + MAP - 4.0,
        2.0 * reach
    )
}

/// The scene at `step` of an episode, as SVG elements. `colours` are those of the trunk and the limbs.
pub(super) fn draw(scenes: &[Scene], step: usize, scale: f64, colours: [Colour; 2]) -> String {
    let camera = Camera { scene: &scenes[step], scale };
    match camera.scene.bearing {
        None => camera.ruler() + &camera.robot(Some(colours)),
        Some(bearing) => {
            camera.floor(bearing, colours[0])
                + &camera.robot(Some(colours))
                + &map(scenes, step, bearing.target, colours[0])
        }
    }
}
