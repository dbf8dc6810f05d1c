//! Chairs and airplanes made of boxes, drawn from any side: the built-in data of `bayes views`.

use rand::{Rng, RngExt};

/// The elevation of the camera, in radians.
const ELEVATION: f64 = 0.35;
/// Rays across a pixel.
const RAYS: usize = 2;

pub(super) struct Solid {
    /// Each box's lowest and highest corner, with z up.
    boxes: Vec<[[f64; 3]; 2]>,
    brightness: f64,
}

impl Solid {
    pub fn chair(rng: &mut impl Rng) -> Self {
        let mut draw = |low: f64, high: f64| rng.random_range(low..high);
        let x = draw(0.3, 0.55);
        let y = draw(0.3, 0.7);
        let seat = draw(-0.4, 0.05);
        let top = draw(0.25, 0.85);
        let leg = draw(0.12, 0.25);
        let mut boxes = vec![[[-x, -y, seat - 0.15], [x, y, seat]], [[-x, -y, seat], [0.15 - x, y, top]]];
        if draw(0.0, 1.0) < 0.3 {
            boxes.push([[-x, -y, -0.75], [x, y, seat]]);
        } else {
            boxes.extend(
                [[-x, -y], [-x, y - leg], [x - leg, -y], [x - leg, y - leg]]
                    .map(|[x, y]| [[x, y, -0.75], [x + leg, y + leg, seat]]),
            );
        }
        if draw(0.0, 1.0) < 0.4 {
            boxes.extend([-y, y - 0.14].map(|y| [[-x, y, seat], [x, y + 0.14, seat + 0.25]]));
        }
        Self { boxes, brightness: draw(0.5, 1.0) }
    }

    /// A fuselage along x, with wings, a tailplane and a fin, and perhaps engines.
    pub fn airplane(rng: &mut impl Rng) -> Self {
        let mut draw = |low: f64, high: f64| rng.random_range(low..high);
        let length = draw(0.65, 0.95);
        let girth = draw(0.08, 0.17);
        let span = draw(0.55, 0.95);
        let front = draw(0.1, 0.4);
        let back = front - draw(0.25, 0.5);
        let wing = draw(-girth, girth - 0.06);
        let tail = 0.22 - length;
        let mut boxes = vec![
            [[-length, -girth, -girth], [length, girth, girth]],
            [[back, -span, wing], [front, span, wing + 0.06]],
            [[-length, -0.4 * span, 0.0], [tail, 0.4 * span, 0.06]],
            [[-length, -0.04, 0.0], [tail, 0.04, girth + draw(0.2, 0.45)]],
        ];
        if draw(0.0, 1.0) < 0.5 {
            boxes.extend(
                [-0.5 * span, 0.5 * span]
                    .map(|y| [[back, y - 0.07, wing - 0.15], [front + 0.1, y + 0.07, wing]]),
            );
        }
        Self { boxes, brightness: draw(0.5, 1.0) }
    }

    /// `size` rows of `size` pixels, seen from `angle` about the vertical.
    pub fn view(&self, angle: f64, size: usize) -> Vec<u8> {
        let (sin, cos) = angle.sin_cos();
        let (rise, run) = ELEVATION.sin_cos();
        let toward = [cos * run, sin * run, rise];
        let right = [-sin, cos, 0.0];
        let up = [-cos * rise, -sin * rise, run];
        let shade = |across: f64, down: f64| {
            let start = [0, 1, 2].map(|axis| across * right[axis] - down * up[axis]);
            // Along the line toward the camera, the face that is left last is the one that is seen.
            let exit = |[low, high]: &[[f64; 3]; 2]| {
                let spans = [0, 1, 2]
                    .map(|axis| [low, high].map(|corner| (corner[axis] - start[axis]) / toward[axis]))
                    .map(|[a, b]| (a.min(b), a.max(b)));
                let axis = (0..3).min_by(|&a, &b| spans[a].1.total_cmp(&spans[b].1)).unwrap_or(0);
                spans.iter().all(|span| span.0 < spans[axis].1).then_some((spans[axis].1, axis))
            };
            self.boxes
                .iter()
                .filter_map(exit)
                .max_by(|a, b| a.0.total_cmp(&b.0))
                .map_or(0.0, |(_, axis)| self.brightness * [0.75, 0.55, 1.0][axis])
        };
        let place = |pixel: usize, ray: usize| {
            2.1 * (((pixel * RAYS + ray) as f64 + 0.5) / (size * RAYS) as f64 - 0.5)
        };
        let pixel = |at: usize| {
            (0..RAYS * RAYS)
                .map(|ray| shade(place(at % size, ray % RAYS), place(at / size, ray / RAYS)))
                .sum::<f64>()
        };
        (0..size * size).map(|at| (255.0 * pixel(at) / (RAYS * RAYS) as f64) as u8).collect()
    }
}
