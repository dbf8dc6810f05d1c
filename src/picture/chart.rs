//! Lays figures out in one SVG picture.

use super::figure::Figure;
use super::frame::{Frame, Metrics};
use super::legend::legend;
use super::width::{UNITS_PER_INCH, Width};
use super::{escape, svg, text};

/// The width of a figure, where the picture's is not given.
const USUAL_WIDTH: f64 = 640.0;
/// Figures stand side by side only if each is this wide: two across a page of 5.5 inches.
const LEAST_WIDTH: f64 = 270.0;

/// The figures as one picture, two to a row.
pub(crate) fn chart(figures: &[Figure]) -> String {
    chart_at(figures, None)
}

/// The same at a `width` in print, with as many in a row as fit.
pub(crate) fn chart_at(figures: &[Figure], width: Option<Width>) -> String {
    let total =
        width.map_or(USUAL_WIDTH * figures.len().min(2) as f64, |width| width.inches * UNITS_PER_INCH);
    let total = (100.0 * total).round() / 100.0;
    let most = if width.is_some() { (total / LEAST_WIDTH) as usize } else { 2 };
    let columns = figures.len().div_ceil(figures.len().div_ceil(most.max(1)));
    let metrics = Metrics::of((total / columns as f64).floor());
    let mut body = String::new();
    let mut top = 0.0;
    for row in figures.chunks(columns) {
        let drawn: Vec<_> = row.iter().map(|figure| draw(figure, metrics)).collect();
        for (column, (figure, _)) in drawn.iter().enumerate() {
            let left = column as f64 * metrics.width;
            body += &format!(
                "<g transform=\"translate({left} {top})\" font-size=\"{}\">\n{figure}</g>\n",
                metrics.em
            );
        }
        top += drawn.iter().map(|drawn| drawn.1).fold(0.0, f64::max);
    }
    let Figure { title, x_label, y_label, .. } = &figures[0];
    let picture = svg(total, top, &format!("{title}: {y_label} against {x_label}"), &body);
    if width.is_none() {
        return picture;
    }
    let [across, down] = [total, top].map(|units| units / UNITS_PER_INCH);
    let size = format!("width=\"{total}\" height=\"{top}\"");
    picture.replacen(&size, &format!("width=\"{across}in\" height=\"{down}in\""), 1)
}

/// A figure's elements, and their height.
fn draw(figure: &Figure, metrics: Metrics) -> (String, f64) {
    let em = metrics.em;
    let frame = Frame::around(figure, metrics);
    let paragraph = |text: &str, left: f64, size: f64, y: &mut f64| -> String {
        let line = |line: &str| {
            *y += metrics.line();
            format!("<text x=\"{left}\" y=\"{y:.1}\" font-size=\"{size}\">{}</text>\n", escape(line))
        };
        text::wrap(text, (metrics.width - left) / size).into_iter().map(line).collect()
    };
    let mut y = 0.0;
    let mut body = paragraph(&figure.title, frame.left, if metrics.is_narrow() { em } else { 14.0 }, &mut y);
    y += 0.7 * em;
    let (plot, height) = frame.draw();
    body += &format!("<g transform=\"translate(0 {y:.1})\">\n{plot}</g>\n");
    let left = if metrics.is_narrow() { em / 2.0 } else { frame.left };
    let (legend, mut y) = legend(figure, metrics, left, y + height + 0.3 * em);
    body += &legend;
    if figure.series.iter().flat_map(|series| &series.points).any(|(_, y)| y.low < y.high) {
        let note = figure
            .bands
            .map_or(format!("Mean and 95% interval (Student’s t) over {}", figure.sample), String::from);
        body += &format!("<g fill=\"#555\">{}</g>", paragraph(&note, left, em, &mut y));
    }
    (body, (y + 0.8 * em).ceil())
}
