//! Says what a figure's colours, strokes and shade mean.

use super::figure::{Figure, Marks, Series};
use super::frame::{Metrics, SHADE};
use super::style::{Stroke, colour};
use super::{escape, text};

#[derive(Clone, PartialEq)]
pub(super) struct Entry {
    text: String,
    colour: &'static str,
    /// `None` stands for the shade.
    stroke: Option<Stroke>,
}

/// The groups' colours, and then the strokes that tell a group's quantities apart.
pub(super) type Rows = [Vec<Entry>; 2];

pub(super) fn rows(figure: &Figure) -> Rows {
    let groups: Vec<_> = figure.series.chunk_by(|a, b| a.group == b.group && a.label == b.label).collect();
    let entry = |text, colour, series: &Series| Entry { text, colour, stroke: Some(series.stroke) };
    let name = |series: &Series| match series.runs {
        0 | 1 => series.label.clone(),
        runs => format!("{} ({runs} seeds)", series.label),
    };
    let [colours, mut strokes]: [Vec<_>; 2] = match *groups {
        [only @ [_, _, ..]] => {
            let of = |one: &Series| entry(format!("{}, {}", name(one), one.quantity), colour(one.group), one);
            [only.iter().rev().map(of).collect(), vec![]]
        }
        _ => {
            let of = |one: &Series| entry(name(one), colour(one.group), one);
            let several = groups.iter().find(|group| group.len() > 1).copied().unwrap_or_default();
            [
                groups.iter().map(|group| of(&group[group.len() - 1])).collect(),
                several.iter().rev().map(|one| entry(one.quantity.clone(), "#555", one)).collect(),
            ]
        }
    };
    strokes.extend(figure.shade.iter().map(|shade| Entry {
        text: shade.label.clone(),
        colour: SHADE,
        stroke: None,
    }));
    [colours, strokes]
}

/// Takes the entries that all `legends` have out of each, and returns them.
pub(super) fn take_shared(legends: &mut [Rows]) -> Rows {
    [0, 1].map(|row| {
        let mut shared = legends[0][row].clone();
        shared.retain(|entry| legends.iter().all(|own| own[row].contains(entry)));
        legends.iter_mut().for_each(|own| own[row].retain(|entry| !shared.contains(entry)));
        shared
    })
}

/// Draws the legend in lines that start at `left`, below `top`. Also returns the last line's place.
pub(super) fn legend(rows: Rows, marks: Marks, metrics: Metrics, left: f64, top: f64) -> (String, f64) {
    let em = metrics.em;
    let key_width = 1.8 * em;
    let indent = key_width + 0.5 * em;
    let mut body = String::new();
    let mut y = top;
    for row in rows {
        let mut x = f64::INFINITY;
        for Entry { text, colour, stroke } in row {
            let width = indent + text::width(&text) * em;
            if x + width > metrics.width {
                x = left;
                y += metrics.line();
            }
            let middle = y - em / 3.0;
            body += &match (stroke, marks) {
                (None, _) => format!(
                    "<path d=\"M{x:.1} {middle:.1}h{key_width:.1}\" stroke=\"{colour}\" stroke-width=\"{em}\"/>"
                ),
                (Some(stroke @ (Stroke::Solid | Stroke::Dashed)), Marks::Dots | Marks::Cloud) => {
                    stroke.dot((x + key_width / 2.0, middle), colour, em)
                }
                (Some(stroke), _) => {
                    stroke.line(&format!("{x:.1},{middle:.1} {:.1},{middle:.1}", x + key_width), colour, em)
                }
            };
            for (number, part) in text::wrap(&text, (metrics.width - left - indent) / em).iter().enumerate() {
                y += if number > 0 { metrics.line() } else { 0.0 };
                body += &format!("<text x=\"{:.1}\" y=\"{y:.1}\">{}</text>\n", x + indent, escape(part));
            }
            x += width + 1.2 * em;
        }
    }
    (body, y)
}
