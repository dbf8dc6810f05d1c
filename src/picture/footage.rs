//! An environment's own pictures of two episodes, side by side, as an animated GIF.

use quickpaw_envs::Image;

use super::{cannot_draw, escape, rasterise, svg};
use crate::Error;

/// The height of the strip with the headings, and the least width of a panel under it.
const STRIP: usize = 30;
const LEAST_WIDTH: usize = 240;
/// Browsers slow down a GIF with much shorter frames.
const LEAST_FRAME_SECONDS: f64 = 0.04;
const PALETTE_SIZE: usize = 256;

type Colour = [u8; 3];

/// Each film has a heading and at least one image. One that ends early stays on its last.
pub(crate) fn footage(films: &[(&str, Vec<Image>); 2]) -> Result<Vec<u8>, Error> {
    let first = &films[0].1[0];
    let images = || films.iter().flat_map(|(_, images)| images);
    if images().any(|image| image.width != first.width || image.pixels.len() != first.pixels.len()) {
        return Err(Error::Input("the environment's `render` gave pictures of different sizes".into()));
    }
    let panel = first.width.max(LEAST_WIDTH);
    let width = 2 * panel + 2;
    let height = STRIP + first.height();
    let heading = |side: usize| {
        format!(
            "<text x=\"{}\" y=\"20\" font-size=\"15\">{}</text>",
            side * panel + 12,
            escape(films[side].0)
        )
    };
    let divider = format!("<rect x=\"{panel}\" width=\"2\" height=\"{height}\"/>");
    let backdrop =
        rasterise(&svg(width as f64, height as f64, "", &(heading(0) + &heading(1) + &divider)), 1.0)?;
    let backdrop =
        Vec::from_iter(backdrop.pixels().iter().map(|pixel| [pixel.red(), pixel.green(), pixel.blue()]));
    let palette = Palette::of(images().flat_map(|image| &image.pixels).chain(&backdrop));

    let mut bytes = Vec::new();
    let mut encoder =
        gif::Encoder::new(&mut bytes, width as u16, height as u16, palette.colours.as_flattened())
            .map_err(cannot_draw)?;
    encoder.set_repeat(gif::Repeat::Infinite).map_err(cannot_draw)?;
    let stride = ((LEAST_FRAME_SECONDS / first.step_seconds - 1e-3).ceil() as usize).max(1);
    let mut canvas = backdrop.clone();
    for step in (0..films[0].1.len().max(films[1].1.len())).step_by(stride) {
        for (side, (_, images)) in films.iter().enumerate() {
            let left = side * (panel + 2) + (panel - first.width) / 2;
            let rows = images[step.min(images.len() - 1)].pixels.chunks_exact(first.width);
            for (target, row) in canvas.chunks_exact_mut(width).skip(STRIP).zip(rows) {
                target[left..][..row.len()].copy_from_slice(row);
            }
        }
        let indexes = Vec::from_iter(canvas.iter().map(|colour| palette.nearest[cell(colour)]));
        let mut frame = gif::Frame::from_indexed_pixels(width as u16, height as u16, indexes, None);
        // In hundredths of a second, rounded so that the errors do not add up.
        let clock = |step: usize| (100.0 * step as f64 * first.step_seconds).round();
        frame.delay = (clock(step + stride) - clock(step)) as u16;
        encoder.write_frame(&frame).map_err(cannot_draw)?;
    }
    encoder.into_inner().map_err(cannot_draw)?;
    Ok(bytes)
}

/// Colours that agree in the six high bits of each channel count as one.
const CELLS: usize = 1 << 18;

fn cell(colour: &Colour) -> usize {
    colour.iter().fold(0, |cell, channel| cell << 6 | usize::from(channel >> 2))
}

/// One palette for all frames, so that they cannot flicker.
struct Palette {
    colours: Vec<Colour>,
    /// For each cell that occurs, the index of its nearest colour.
    nearest: Vec<u8>,
}

impl Palette {
    /// Takes each time the colour that is worst served, weighted by the root of its count: a small
    /// bright object then gets a colour before a large surface gets one more shade.
    fn of<'a>(pixels: impl Iterator<Item = &'a Colour>) -> Self {
        let mut cells = vec![(0_u64, [0; 3]); CELLS];
        for colour in pixels {
            let (count, sample) = &mut cells[cell(colour)];
            *count += 1;
            *sample = *colour;
        }
        cells.retain(|(count, _)| *count > 0);
        let mut palette = Self { colours: vec![], nearest: vec![0; CELLS] };
        let mut distances = vec![f64::from(u32::MAX); cells.len()];
        for index in 0..PALETTE_SIZE.min(cells.len()) {
            let need = |at: usize| distances[at] * (cells[at].0 as f64).sqrt();
            let chosen = cells[(0..cells.len()).max_by(|&a, &b| need(a).total_cmp(&need(b))).unwrap_or(0)].1;
            palette.colours.push(chosen);
            for ((_, colour), distance) in cells.iter().zip(&mut distances) {
                let own: f64 = colour.iter().zip(chosen).map(|(a, b)| f64::from(a.abs_diff(b)).powi(2)).sum();
                if own < *distance {
                    *distance = own;
                    palette.nearest[cell(colour)] = index as u8;
                }
            }
        }
        palette
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_speck_keeps_its_colour_among_many_shades() {
        let shades = (0..64).flat_map(|green| (0..64).map(move |blue| [0, 4 * green, 4 * blue]));
        let pixels = Vec::from_iter(shades.cycle().take(400_000).chain([[255, 0, 0]]));
        let palette = Palette::of(pixels.iter());
        for pixel in &pixels {
            let found = palette.colours[usize::from(palette.nearest[cell(pixel)])];
            assert!(found.iter().zip(pixel).all(|(a, b)| a.abs_diff(*b) <= 16), "{pixel:?} became {found:?}");
        }
    }
}
