//! Objects as views at known angles, and those views as the model reads them.

use std::f64::consts::{LN_2, TAU};
use std::path::Path;

use rand::{Rng, RngExt};

use super::solids::Solid;
use crate::studies::context::Context;
use crate::studies::data::{Picture, image_folders};
use crate::{Error, files};

/// Levels of grey. Bits per dimension are for images with this many.
pub(super) const LEVELS: usize = 16;
/// The sines and cosines of an angle and of its double.
pub(super) const LABEL_SIZE: usize = 4;
/// The model's observations span this.
const SPAN: f64 = 4.0;
/// The number of built-in objects, which are chairs and airplanes in turn.
const SOLIDS: usize = 4000;
/// The views of each built-in object.
const SOLID_VIEWS: usize = 12;

pub(super) struct View {
    /// In radians.
    angle: f64,
    pub pixels: Vec<u8>,
}

/// An object's views, in the order of their angles.
pub(super) type Object = Vec<View>;

pub(super) fn built_in(size: usize, context: &Context) -> Vec<Object> {
    context.workers.map(SOLIDS, |index| {
        let mut rng = context.stream.named("chair").at(index).rng();
        let solid = if index.is_multiple_of(2) { Solid::chair(&mut rng) } else { Solid::airplane(&mut rng) };
        let angles = (0..SOLID_VIEWS).map(|at| TAU * (at as f64 + 0.5) / SOLID_VIEWS as f64);
        angles.map(|angle| View { angle, pixels: solid.view(angle, size) }).collect()
    })
}

pub(super) fn read(root: &Path, size: usize) -> Result<Vec<Object>, Error> {
    let view =
        |Picture { path, pixels }| match degrees(&path.file_stem().unwrap_or_default().to_string_lossy()) {
            Some(degrees) => Ok(View { angle: degrees.to_radians(), pixels }),
            None => Err(files::bad_input(&path)(
                "expected a name that ends in the view's angle in degrees, such as chair_030.png",
            )),
        };
    let object = |pictures: Vec<Picture>| {
        let mut views = pictures.into_iter().map(view).collect::<Result<Object, Error>>()?;
        views.sort_by(|a, b| a.angle.total_cmp(&b.angle));
        Ok(views)
    };
    image_folders(root, size, false)?.into_iter().map(object).collect()
}

/// The last number in `stem`. A dash is its sign only where it cannot be a separator.
fn degrees(stem: &str) -> Option<f64> {
    let stem = stem.trim_end_matches(|letter: char| !letter.is_ascii_digit());
    let before = stem.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    let is_negative = before.strip_suffix('-').is_some_and(|rest| !rest.ends_with(char::is_alphanumeric));
    let size: f64 = stem[before.len()..].trim_start_matches('.').parse().ok()?;
    Some(if is_negative { -size } else { size })
}

/// Turns pixels into the model's continuous observations, and back.
pub(super) struct Dequantiser {
    /// The pixel that each number of an observation is. The flow's halves are then a chessboard's colours.
    order: Vec<usize>,
}

impl Dequantiser {
    pub fn new(size: usize) -> Self {
        let mut order = Vec::from_iter(0..size * size);
        order.sort_by_key(|at| (at / size + at % size) % 2);
        Self { order }
    }

    /// Observations and labels. Noise within each grey level makes the density bound the code length.
    pub fn encode(&self, views: &[&View], rng: &mut dyn Rng) -> [Vec<f64>; 2] {
        let levels = views
            .iter()
            .flat_map(|view| self.order.iter().map(|&at| usize::from(view.pixels[at]) * LEVELS / 256));
        let observations =
            levels.map(|level| SPAN * ((level as f64 + rng.random::<f64>()) / LEVELS as f64 - 0.25));
        let label = |view: &&View| [view.angle, 2.0 * view.angle].map(|angle| [angle.sin(), angle.cos()]);
        [observations.collect(), views.iter().flat_map(label).flatten().collect()]
    }

    pub fn decode(&self, observations: &[f64]) -> Vec<Vec<u8>> {
        let view = |observation: &[f64]| {
            let mut pixels = vec![0; self.order.len()];
            self.order
                .iter()
                .zip(observation)
                .for_each(|(&at, x)| pixels[at] = (256.0 * (x / SPAN + 0.25)) as u8);
            pixels
        };
        observations.chunks(self.order.len()).map(view).collect()
    }

    /// The bits per pixel that the log-density of an observation stands for.
    pub fn bits(&self, log_density: f64) -> f64 {
        -(log_density / self.order.len() as f64 + (SPAN / LEVELS as f64).ln()) / LN_2
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_give_their_angles() {
        let found = ["chair7_030", "view-90", "view_-22.5deg", "-5", "front"].map(degrees);
        assert_eq!(found, [Some(30.0), Some(90.0), Some(-22.5), Some(-5.0), None]);
    }

    #[test]
    fn pixels_keep_their_level_and_a_uniform_density_costs_all_their_bits() {
        let dequantiser = Dequantiser::new(2);
        let view = View { angle: 0.0, pixels: vec![0, 100, 200, 255] };
        let decoded =
            dequantiser.decode(&dequantiser.encode(&[&view], &mut quickpaw_envs::Stream::new(0).rng())[0]);
        assert!(decoded[0].iter().zip(&view.pixels).all(|(a, b)| a / 16 == b / 16));
        assert!((dequantiser.bits(-4.0 * SPAN.ln()) - 4.0).abs() < 1e-12);
    }
}
