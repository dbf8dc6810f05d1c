//! Episodes side by side, as an animated GIF.

use std::collections::HashMap;

use quickpaw_envs::Scene;

use super::view::{self, Colour, GOAL, HEIGHT, INK, SHADE, SOIL, WIDTH};
use super::{Strips, cannot_draw, escape, rasterise, svg};
use crate::Error;

/// Browsers slow down a GIF with much shorter frames.
const LEAST_FRAME_SECONDS: f64 = 0.04;
const MAX_FRAMES: usize = 500;
/// The speed shown is a mean over this time: within a stride it swings too fast to read.
const SPEED_SECONDS: f64 = 0.5;

const WHITE: Colour = [0xff; 3];
/// The trunk and the limbs, in each panel.
const ROBOTS: [[Colour; 2]; 2] =
    [[[0x66, 0x6e, 0x78], [0x9a, 0xa2, 0xac]], [[0xd5, 0x5e, 0x00], [0xe6, 0x9f, 0x00]]];

/// Each film has a heading and at least one scene. One that ends early stays on its last.
pub(crate) fn side_by_side(films: &[(&str, Vec<Scene>); 2], strips: &Strips) -> Result<Vec<u8>, Error> {
    let (steps, step_seconds) = (films[0].1.len().max(films[1].1.len()), films[0].1[0].step_seconds);
    let stride =
        ((LEAST_FRAME_SECONDS / step_seconds - 1e-6).ceil() as usize).max(steps.div_ceil(MAX_FRAMES));
    let scale = view::scale(&films[0].1[0]);

    let (mut palette, mut bytes) = (Palette::new(), Vec::new());
    let width = 2 * WIDTH as u16;
    let height = (HEIGHT + strips.height()) as u16;
    let mut encoder =
        gif::Encoder::new(&mut bytes, width, height, palette.colours.as_flattened()).map_err(cannot_draw)?;
    encoder.set_repeat(gif::Repeat::Infinite).map_err(cannot_draw)?;
    for step in (0..steps).step_by(stride) {
        let panels = [0, 1].map(|side| panel(side, films[side].0, &films[side].1, step, scale)).concat();
        let beliefs = [0, 1].map(|side| strips.draw(side, step, HEIGHT)).concat();
        let divider = format!("<path d=\"M{WIDTH} 0V{height}\" stroke=\"#222\" stroke-width=\"2\"/>");
        let pixels = rasterise(&svg(2.0 * WIDTH, height.into(), "", &(panels + &beliefs + &divider)), 1.0)?;
        let indexes =
            pixels.pixels().iter().map(|pixel| palette.nearest([pixel.red(), pixel.green(), pixel.blue()]));
        let mut frame = gif::Frame::from_indexed_pixels(width, height, indexes.collect::<Vec<_>>(), None);
        // In hundredths of a second, rounded so that the errors do not add up.
        let clock = |step: usize| (100.0 * step as f64 * step_seconds).round();
        frame.delay = (clock(step + stride) - clock(step)) as u16;
        encoder.write_frame(&frame).map_err(cannot_draw)?;
    }
    encoder.into_inner().map_err(cannot_draw)?;
    Ok(bytes)
}

/// One panel, at the last of at least one scene.
pub(crate) fn last_frame(scenes: &[Scene]) -> Result<resvg::tiny_skia::Pixmap, Error> {
    let body = panel(1, "", scenes, scenes.len() - 1, view::scale(&scenes[0]));
    rasterise(&svg(WIDTH, HEIGHT, "", &format!("<g transform=\"translate(-{WIDTH})\">{body}</g>")), 1.0)
}

/// The camera follows the robot.
fn panel(side: usize, heading: &str, scenes: &[Scene], step: usize, scale: f64) -> String {
    let (is_over, step) = (step >= scenes.len(), step.min(scenes.len() - 1));
    let scene = &scenes[step];
    let body = view::draw(scenes, step, scale, ROBOTS[side]);
    let recent = &scenes[step.saturating_sub((SPEED_SECONDS / scene.step_seconds) as usize)..=step];
    let speed = crate::statistics::mean(
        recent.iter().map(|scene| scene.bearing.map_or(scene.velocity, |bearing| bearing.speed)),
    );
    let speed = if is_over {
        "episode over".to_owned()
    } else if scene.bearing.is_some() {
        format!("{speed:.1} m/s")
    } else {
        format!("{speed:+.1} m/s")
    };
    let (heading, goal, right) = (escape(heading), escape(&scene.goal), WIDTH - 12.0);
    format!(
        "<svg x=\"{}\" width=\"{WIDTH}\" height=\"{HEIGHT}\">{body}\
         <text x=\"12\" y=\"24\" font-size=\"15\">{heading}</text><text x=\"12\" y=\"44\">Goal: {goal}</text>\
         <text x=\"{right}\" y=\"24\" font-size=\"15\" text-anchor=\"end\">{speed}</text>\
         <text x=\"{right}\" y=\"44\" text-anchor=\"end\">{:.1} s</text></svg>",
        side as f64 * WIDTH,
        step as f64 * scene.step_seconds
    )
}

/// The drawing's colours, and the blends at their edges. One palette for all frames cannot flicker.
struct Palette {
    colours: Vec<Colour>,
    known: HashMap<Colour, u8>,
    last: (Colour, u8),
}

impl Palette {
    fn new() -> Self {
        let pairs = ROBOTS.as_flattened().iter().map(|colour| (*colour, WHITE)).chain([
            (INK, WHITE),
            (INK, SOIL),
            (SHADE, SOIL),
            (GOAL, SOIL),
            (GOAL, WHITE),
        ]);
        let blends = pairs.flat_map(|(front, back)| {
            (1..=5).map(move |fifths| {
                [0, 1, 2].map(|at| {
                    ((u16::from(front[at]) * fifths + u16::from(back[at]) * (5 - fifths)) / 5) as u8
                })
            })
        });
        Self {
            colours: [WHITE, SOIL].into_iter().chain(blends).collect(),
            known: HashMap::new(),
            last: (WHITE, 0),
        }
    }

    fn nearest(&mut self, colour: Colour) -> u8 {
        if colour != self.last.0 {
            let distance = |other: Colour| {
                (0..3).map(|at| u32::from(colour[at].abs_diff(other[at])).pow(2)).sum::<u32>()
            };
            let search =
                || (0..self.colours.len()).min_by_key(|&at| distance(self.colours[at])).unwrap_or(0) as u8;
            self.last = (colour, *self.known.entry(colour).or_insert_with(search));
        }
        self.last.1
    }
}
