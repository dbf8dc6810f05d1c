//! A figure's axes, and the marks between them.

use super::axis::Axis;
use super::figure::{Figure, Marks, Series};
use super::limits::Limits;
use super::style::{Stroke, colour};
use super::width::FontSize;
use super::{escape, text};

pub(super) const SHADE: &str = "#ececec";
/// A figure that is narrower has a smaller font, and no margin beside its legend.
const NARROW: f64 = 480.0;

/// The sizes of one figure, in units of the picture.
#[derive(Clone, Copy)]
pub(super) struct Metrics {
    pub width: f64,
    /// The size of the font. In print the small one has 7.2 points.
    pub em: f64,
}

impl Metrics {
    pub fn of(width: f64, size: Option<FontSize>) -> Self {
        Self { width, em: size.map_or(if width < NARROW { 10.0 } else { 12.0 }, |size| size.em) }
    }

    /// The height of a line of text.
    pub fn line(self) -> f64 {
        1.4 * self.em
    }

    pub fn is_narrow(self) -> bool {
        self.width < NARROW / 12.0 * self.em.max(12.0)
    }
}

pub(super) struct Frame<'a> {
    figure: &'a Figure,
    metrics: Metrics,
    x: Axis,
    y: Axis,
    y_label: Vec<&'a str>,
    /// The edges and the height of the plot's area, whose top is at 0.
    pub left: f64,
    right: f64,
    height: f64,
}

impl<'a> Frame<'a> {
    pub fn around(figure: &'a Figure, metrics: Metrics) -> Self {
        let em = metrics.em;
        let points = || figure.series.iter().flat_map(|series| &series.points);
        let [origin, floor] = figure.shows_zero.map(|is_shown| is_shown.then_some(0.0));
        let origin = origin.filter(|_| points().next().is_some());
        let height = (0.47 * metrics.width).max(13.0 * em).round();
        let [x_limits, y_limits] = figure.limits;
        let levels = figure.series.iter().filter(|series| series.stroke == Stroke::Level);
        let shown = points().filter(|(x, _)| x_limits.contains(*x)).chain(levels.flat_map(|one| &one.points));
        let values = shown.flat_map(|(_, y)| [y.low, y.value, y.high]).chain(floor);
        let y = Axis::over(values, y_limits, 0.05, 0.0, height / (2.0 * em));
        let y_label = text::wrap(&figure.y_label, height / em);
        let widest_tick = y.ticks().iter().map(|tick| text::width(&tick.1)).fold(0.0, f64::max);
        let left = (y_label.len() as f64 * metrics.line() + (widest_tick + 1.0) * em).round();
        let right = metrics.width - 1.8 * em;
        let margin = if figure.marks == Marks::Line { 0.0 } else { 0.04 };
        let values = points().map(|point| point.0).chain(origin);
        let x = Axis::over(values, x_limits, margin, f64::from(figure.counts), (right - left) / (3.8 * em));
        Self { figure, metrics, x, y, y_label, left, right, height }
    }

    /// Draws all of it, and returns the place of its last line of text too.
    pub fn draw(&self) -> (String, f64) {
        let (axes, bottom) = self.axes();
        let mut body = String::new();
        // Bands go under all lines.
        if matches!(self.figure.marks, Marks::Line | Marks::DottedLine) {
            body.extend(self.figure.series.iter().map(|series| self.band(series)));
        }
        body.extend(self.figure.series.iter().map(|series| self.marks(series)));
        if self.figure.limits != [Limits::default(); 2] {
            let Self { left, right, height, .. } = *self;
            // Pictures on one page share their ids, so an id says all about its shape.
            let id = format!("plot-{left}-{right:.1}-{height}");
            body = format!(
                "<clipPath id=\"{id}\"><path d=\"M{left} 0V{height}H{right:.1}V0z\"/></clipPath>\
                 <g clip-path=\"url(#{id})\">\n{body}</g>\n"
            );
        }
        (self.shade() + &axes + &body, bottom)
    }

    fn at(&self, x: f64, y: f64) -> (f64, f64) {
        (self.left + self.x.place(x) * (self.right - self.left), (1.0 - self.y.place(y)) * self.height)
    }

    fn path(&self, points: impl Iterator<Item = (f64, f64)>) -> String {
        let corners = points.map(|(x, y)| self.at(x, y)).map(|(x, y)| format!("{x:.1},{y:.1}"));
        corners.collect::<Vec<_>>().join(" ")
    }

    fn shade(&self) -> String {
        let Some(shade) = &self.figure.shade else { return String::new() };
        let [from, to] = shade.ends.map(|end| self.at(end, 0.0).0.clamp(self.left, self.right));
        let width = (to - from).max(1.0);
        format!("<rect x=\"{from:.1}\" width=\"{width:.1}\" height=\"{}\" fill=\"{SHADE}\"/>\n", self.height)
    }

    fn axes(&self) -> (String, f64) {
        let Self { left, right, height, .. } = *self;
        let em = self.metrics.em;
        let centred = |x: f64, y: f64, text: &str| {
            format!("<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"middle\">{}</text>\n", escape(text))
        };
        let mut body = String::new();
        for (place, text) in self.y.ticks() {
            let y = (1.0 - place) * height;
            body += &format!(
                "<path d=\"M{left} {y:.1}H{right:.1}\" stroke=\"#ddd\" stroke-width=\"0.7\"/>\
                 <text x=\"{}\" y=\"{:.1}\" text-anchor=\"end\">{text}</text>\n",
                left - em / 2.0,
                y + em / 3.0
            );
        }
        let mut bottom = height + 1.5 * em;
        for (place, text) in self.x.ticks() {
            let x = left + place * (right - left);
            body += &format!("<path d=\"M{x:.1} {height}v4\" stroke=\"#222\"/>{}", centred(x, bottom, &text));
        }
        body += &format!("<path d=\"M{left} 0V{height}H{right:.1}\" stroke=\"#222\" fill=\"none\"/>\n");
        let centre = (left + right) / 2.0;
        if self.figure.series.iter().all(|series| series.points.is_empty()) {
            body += &centred(centre, height / 2.0, "no iterations yet");
        }
        for line in text::wrap(&self.figure.x_label, 2.0 * (self.metrics.width - centre) / em) {
            bottom += self.metrics.line();
            body += &centred(centre, bottom, line);
        }
        for (number, line) in self.y_label.iter().enumerate() {
            let across = em + number as f64 * self.metrics.line();
            body += &format!("<g transform=\"rotate(-90)\">{}</g>", centred(-height / 2.0, across, line));
        }
        (body, bottom)
    }

    fn band(&self, series: &Series) -> String {
        if series.points.iter().all(|(_, y)| y.low == y.high) {
            return String::new();
        }
        let upper = series.points.iter().map(|(x, y)| (*x, y.high));
        let outline = self.path(upper.chain(series.points.iter().rev().map(|(x, y)| (*x, y.low))));
        let opacity = if series.stroke == Stroke::Dashed { 0.08 } else { 0.18 };
        let colour = colour(series.group);
        format!("<polygon points=\"{outline}\" fill=\"{colour}\" fill-opacity=\"{opacity}\"/>\n")
    }

    fn marks(&self, series: &Series) -> String {
        let Series { stroke, points, .. } = series;
        let colour = colour(series.group);
        let em = self.metrics.em;
        let marks = self.figure.marks;
        if *stroke == Stroke::Level {
            let y = self.at(0.0, points[0].1.value).1;
            return stroke.line(&format!("{},{y:.1} {:.1},{y:.1}", self.left, self.right), colour, em);
        }
        if marks == Marks::Cloud {
            let radius = if points.len() < 200 { 2.2 } else { 1.4 };
            let speck = |(x, y): (f64, f64)| format!("<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"{radius}\"/>");
            let specks: String = points.iter().map(|(x, y)| speck(self.at(*x, y.value))).collect();
            return format!("<g fill=\"{colour}\" fill-opacity=\"0.6\">{specks}</g>\n");
        }
        let mut body = String::new();
        if marks != Marks::Dots {
            body += &stroke.line(&self.path(points.iter().map(|(x, y)| (*x, y.value))), colour, em);
        }
        // Dots that crowd would hide their line.
        let has_room = points.len() as f64 * 0.8 * em < self.right - self.left;
        if marks == Marks::Dots || marks == Marks::DottedLine && has_room || points.len() == 1 {
            for (x, y) in points {
                if (marks == Marks::Dots || points.len() == 1) && y.low < y.high {
                    let ends = self.path([(*x, y.low), (*x, y.high)].into_iter());
                    body += &format!(
                        "<polyline points=\"{ends}\" fill=\"none\" stroke=\"{colour}\" stroke-opacity=\"0.6\"/>"
                    );
                }
                body += &stroke.dot(self.at(*x, y.value), colour, em);
            }
        }
        body
    }
}
