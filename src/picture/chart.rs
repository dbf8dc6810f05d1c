//! Lays figures out in one SVG picture.

use super::figure::Figure;
use super::frame::{Frame, Metrics};
use super::legend::{self, Rows, legend};
use super::width::{FontSize, UNITS_PER_INCH, Width};
use super::{escape, svg, text};

/// The width of a figure, where the picture's is not given.
const USUAL_WIDTH: f64 = 640.0;
/// Figures stand side by side only if each is so many times as wide as its text is high: at the usual size, two
/// across a page of 5.5 inches.
const SIDE_BY_SIDE_EMS: f64 = 27.0;
/// A narrower figure has no room between its labels.
const LEAST_EMS: f64 = 15.0;

/// How a picture is printed.
#[derive(Clone, Copy, Default)]
pub(crate) struct Print {
    pub width: Option<Width>,
    pub font_size: Option<FontSize>,
}

impl Print {
    pub fn has_room(self) -> bool {
        let width = self.width.map_or(USUAL_WIDTH, |width| width.inches * UNITS_PER_INCH);
        self.font_size.is_none_or(|size| width >= LEAST_EMS * size.em)
    }
}

/// The figures as one picture, two to a row.
pub(crate) fn chart(figures: &[Figure]) -> String {
    chart_at(figures, Print::default())
}

/// The same in print. At a given width, a row has as many as fit.
pub(crate) fn chart_at(figures: &[Figure], Print { width, font_size }: Print) -> String {
    let total =
        width.map_or(USUAL_WIDTH * figures.len().min(2) as f64, |width| width.inches * UNITS_PER_INCH);
    let total = (100.0 * total).round() / 100.0;
    let least = SIDE_BY_SIDE_EMS * font_size.map_or(10.0, |size| size.em);
    let most = if width.is_some() { (total / least) as usize } else { 2 };
    let columns = figures.len().div_ceil(figures.len().div_ceil(most.max(1)));
    let metrics = Metrics::of((total / columns as f64).floor(), font_size);
    let mut body = String::new();
    let mut top = 0.0;
    for row in figures.chunks(columns) {
        let (drawn, height) = draw_row(row, metrics);
        body += &format!("<g transform=\"translate(0 {top})\" font-size=\"{}\">\n{drawn}</g>\n", metrics.em);
        top += height;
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

/// The elements of figures side by side, and their height. What their legends and captions have in common stands once.
fn draw_row(figures: &[Figure], metrics: Metrics) -> (String, f64) {
    let mut legends = Vec::from_iter(figures.iter().map(legend::rows));
    let shared_legend = legend::take_shared(&mut legends);
    let mut captions = Vec::from_iter(figures.iter().filter_map(caption));
    captions.dedup();
    let shares_caption = captions.len() == 1;

    let frames = Vec::from_iter(figures.iter().map(|figure| Frame::around(figure, metrics)));
    let margin = |frame: &Frame| if metrics.is_narrow() { metrics.em / 2.0 } else { frame.left };
    let size = if metrics.is_narrow() { metrics.em } else { (metrics.em * 14.0 / 12.0).round() };
    let titles = figures.iter().zip(&frames).map(|(figure, frame)| {
        let mut y = 0.0;
        (paragraph(&figure.title, metrics, frame.left, size, &mut y), y)
    });
    let titles = Vec::from_iter(titles);
    let top = titles.iter().map(|title| title.1).fold(0.0, f64::max) + 0.7 * metrics.em;
    let mut body = String::new();
    let mut bottom = 0.0_f64;
    for (column, own_legend) in legends.into_iter().enumerate() {
        let (plot, height) = frames[column].draw();
        let figure = &figures[column];
        let own_caption = caption(figure).filter(|_| !shares_caption);
        let mut y = top + height + 0.3 * metrics.em;
        let below = footer(own_legend, own_caption, figure, metrics, margin(&frames[column]), &mut y);
        body += &format!(
            "<g transform=\"translate({} 0)\">\n{}<g transform=\"translate(0 {top:.1})\">\n{plot}</g>\n{below}</g>\n",
            column as f64 * metrics.width,
            titles[column].0
        );
        bottom = bottom.max(y);
    }
    let across = Metrics { width: metrics.width * figures.len() as f64, ..metrics };
    let shared_caption = captions.pop().filter(|_| shares_caption);
    body += &footer(shared_legend, shared_caption, &figures[0], across, margin(&frames[0]), &mut bottom);
    (body, (bottom + 0.8 * metrics.em).ceil())
}

/// What the figure's bands and bars are, if it has any.
fn caption(figure: &Figure) -> Option<String> {
    let usual = || format!("Mean and 95% interval (Student’s t) over {}", figure.sample);
    let has_any = figure.series.iter().flat_map(|series| &series.points).any(|(_, y)| y.low < y.high);
    has_any.then(|| figure.bands.map_or_else(usual, String::from))
}

/// A legend and a caption below `y`, which moves to their last line.
fn footer(
    rows: Rows,
    caption: Option<String>,
    figure: &Figure,
    metrics: Metrics,
    left: f64,
    y: &mut f64,
) -> String {
    let (mut body, bottom) = legend(rows, figure.marks, metrics, left, *y);
    *y = bottom;
    if let Some(caption) = caption {
        body += &format!("<g fill=\"#555\">{}</g>", paragraph(&caption, metrics, left, metrics.em, y));
    }
    body
}

fn paragraph(text: &str, metrics: Metrics, left: f64, size: f64, y: &mut f64) -> String {
    let line = |line: &str| {
        *y += metrics.line();
        format!("<text x=\"{left}\" y=\"{y:.1}\" font-size=\"{size}\">{}</text>\n", escape(line))
    };
    text::wrap(text, (metrics.width - left) / size).into_iter().map(line).collect()
}
