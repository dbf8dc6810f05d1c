//! Samples of the plane over the iterations, a row for each sampler (the DAMS paper's figures 9 to 11).

use super::convergence::Trace;
use crate::picture::{self, COLOURS, escape};

const TILE: f64 = 130.0;
const GAP: f64 = 6.0;
const LABEL: f64 = 90.0;
const HEADER: f64 = 50.0;
/// The most samples in a tile.
const SHOWN: usize = 500;

/// Each row is a sampler's name and its trace. Each of `modes` gets a ring of this `radius`.
pub(super) fn svg(title: &str, rows: &[(&str, &Trace)], modes: &[[f64; 2]], radius: f64) -> String {
    let reach = modes.as_flattened().iter().fold(0.0, |most: f64, x| most.max(x.abs())) + 2.5 * radius;
    let scale = TILE / 2.0 / reach;
    let left = |column: usize| LABEL + column as f64 * (TILE + GAP);
    let top = |row: usize| HEADER + row as f64 * (TILE + GAP);
    let mut body = format!("<text x=\"{LABEL}\" y=\"20\" font-size=\"14\">{}</text>\n", escape(title));
    for (column, (iteration, _)) in rows[0].1.snapshots.iter().enumerate() {
        body +=
            &format!("<text x=\"{}\" y=\"{}\">iteration {iteration}</text>\n", left(column), HEADER - GAP);
    }
    let ring = |[x, y]: &[f64; 2]| {
        format!("<circle cx=\"{:.1}\" cy=\"{:.1}\" r=\"{:.1}\"/>", x * scale, -y * scale, radius * scale)
    };
    let rings: String = modes.iter().map(ring).collect();
    let half = TILE / 2.0;
    for (row, (name, trace)) in rows.iter().enumerate() {
        body += &format!("<text x=\"10\" y=\"{}\">{}</text>\n", top(row) + half + 4.0, escape(name));
        for (column, (_, samples)) in trace.snapshots.iter().enumerate() {
            let inside = samples.chunks(2).take(SHOWN).filter(|point| point.iter().all(|x| x.abs() < reach));
            let dots: String =
                inside.map(|point| format!("M{:.1} {:.1}h.1", point[0] * scale, -point[1] * scale)).collect();
            body += &format!(
                "<g transform=\"translate({} {})\" fill=\"none\" stroke=\"#bbb\">\
                 <rect x=\"-{half}\" y=\"-{half}\" width=\"{TILE}\" height=\"{TILE}\"/>{rings}\
                 <path d=\"{dots}\" stroke=\"{}\" stroke-width=\"1.8\" stroke-linecap=\"round\"/></g>\n",
                left(column) + half,
                top(row) + half,
                COLOURS[row]
            );
        }
    }
    picture::svg(left(rows[0].1.snapshots.len()) + GAP, top(rows.len()) + GAP, title, &body)
}
