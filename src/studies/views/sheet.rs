//! Rows of small images, as a picture and as a table.

use crate::picture::{self, escape};
use crate::studies::output::row;

const TILE: usize = 48;
const GAP: usize = 3;
const LABEL: usize = 100;
/// Room for the views that are given, and a space.
const GIVEN: usize = 3 * (TILE + GAP) + 14;

pub(super) struct Strip {
    pub name: String,
    pub given: Vec<Vec<u8>>,
    pub views: Vec<Vec<u8>>,
    pub starts_block: bool,
}

pub(super) fn svg(strips: &[Strip], size: usize) -> String {
    let mut body = format!(
        "<text x=\"{LABEL}\" y=\"22\">given</text><text x=\"{}\" y=\"22\">by angle</text>\n",
        LABEL + GIVEN
    );
    let mut top = 20;
    for Strip { name, given, views, starts_block } in strips {
        top += if *starts_block { 12 } else { 0 };
        body += &format!("<text x=\"10\" y=\"{}\">{}</text>\n", top + TILE / 2 + 4, escape(name));
        for (images, left) in [(given, LABEL), (views, LABEL + GIVEN)] {
            for (index, pixels) in images.iter().enumerate() {
                let cell = |(at, grey): (usize, &u8)| {
                    format!(
                        "<path d=\"M{} {}h1v1h-1z\" fill=\"#{grey:02x}{grey:02x}{grey:02x}\"/>",
                        at % size,
                        at / size
                    )
                };
                let cells: String = pixels.iter().enumerate().map(cell).collect();
                let x = left + index * (TILE + GAP);
                let scale = TILE as f64 / size as f64;
                body += &format!(
                    "<g transform=\"translate({x} {top}) scale({scale})\" shape-rendering=\"crispEdges\">{cells}</g>\n"
                );
            }
        }
        top += TILE + GAP;
    }
    let width =
        LABEL + GIVEN + strips.iter().map(|strip| strip.views.len()).max().unwrap_or(0) * (TILE + GAP) + 10;
    picture::svg(width as f64, top as f64 + 10.0, "True and predicted views of held-out objects", &body)
}

/// A row for each view, with its pixels from 0 to 255.
pub(super) fn rows(strips: &[Strip]) -> Vec<Vec<String>> {
    let mut rows = vec![
        row!["row", "kind", "view"]
            .into_iter()
            .chain((0..strips[0].views[0].len()).map(|at| format!("pixel{at}")))
            .collect(),
    ];
    for (index, strip) in strips.iter().enumerate() {
        let of_view = |(view, pixels): (usize, &Vec<u8>)| {
            row![index, strip.name, view].into_iter().chain(pixels.iter().map(u8::to_string)).collect()
        };
        rows.extend(strip.views.iter().enumerate().map(of_view));
    }
    rows
}
