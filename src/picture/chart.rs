//! Draws figures as SVG.

use super::axis::Axis;
use super::figure::{Figure, Marks, Series};
use super::{escape, svg};

const WIDTH: f64 = 640.0;
/// The plot's area.
const LEFT: f64 = 72.0;
const RIGHT: f64 = WIDTH - 24.0;
const PLOT_HEIGHT: f64 = 300.0;
const LINE_HEIGHT: f64 = 19.0;
/// A generous mean width of a letter, as a share of the font's size.
const LETTER: f64 = 0.6;
/// Okabe and Ito's colours, which colour-blind readers can tell apart, and then some of Tol's.
const COLOURS: [&str; 12] = [
    "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#882255", "#999933",
    "#332288", "#44aa99", "#888888",
];

/// The figures as one picture, two to a row.
pub(crate) fn chart(figures: &[Figure]) -> String {
    let (mut body, mut top) = (String::new(), 0.0);
    for row in figures.chunks(2) {
        let drawn: Vec<_> = row.iter().map(draw).collect();
        for (column, (figure, _)) in drawn.iter().enumerate() {
            body += &format!("<g transform=\"translate({} {top})\">\n{figure}</g>\n", column as f64 * WIDTH);
        }
        top += drawn.iter().map(|drawn| drawn.1).fold(0.0, f64::max);
    }
    let Figure { title, x_label, y_label, .. } = &figures[0];
    svg(WIDTH * figures.len().min(2) as f64, top, &format!("{title}: {y_label} against {x_label}"), &body)
}

/// A figure's elements, and their height.
fn draw(figure: &Figure) -> (String, f64) {
    let (mut body, mut top) = (String::new(), 8.0);
    for line in wrap(&figure.title, RIGHT - LEFT, 14.0) {
        top += LINE_HEIGHT;
        body += &format!("<text x=\"{LEFT}\" y=\"{top}\" font-size=\"14\">{}</text>\n", escape(&line));
    }
    let frame = Frame::around(figure, top + 12.0);
    body += &frame.axes(figure);
    // Bands go under all lines.
    if matches!(figure.marks, Marks::Line | Marks::DottedLine) {
        body.extend(figure.series.iter().map(|series| frame.band(series)));
    }
    body.extend(figure.series.iter().map(|series| frame.marks(figure.marks, series)));
    let (legend, mut bottom) = legend(figure, frame.top + PLOT_HEIGHT + 52.0);
    body += &legend;
    if figure.series.iter().flat_map(|series| &series.points).any(|(_, y)| y.low < y.high) {
        bottom += LINE_HEIGHT;
        body += &format!(
            "<text x=\"{LEFT}\" y=\"{bottom}\" font-size=\"11\" fill=\"#555\">Mean and 95% interval (Student’s t) over {}</text>\n",
            figure.sample
        );
    }
    (body, bottom + 14.0)
}

struct Frame {
    x: Axis,
    y: Axis,
    top: f64,
}

impl Frame {
    fn around(figure: &Figure, top: f64) -> Self {
        let points = || figure.series.iter().flat_map(|series| &series.points);
        let [origin, floor] = figure.shows_zero.map(|is_shown| is_shown.then_some(0.0));
        let origin = origin.filter(|_| points().next().is_some());
        let (margin, least_spacing) =
            (if figure.marks == Marks::Line { 0.0 } else { 0.04 }, f64::from(figure.counts));
        Self {
            x: Axis::over(points().map(|point| point.0).chain(origin), margin, least_spacing),
            y: Axis::over(points().flat_map(|(_, y)| [y.low, y.value, y.high]).chain(floor), 0.05, 0.0),
            top,
        }
    }

    fn at(&self, x: f64, y: f64) -> (f64, f64) {
        (LEFT + self.x.place(x) * (RIGHT - LEFT), self.top + (1.0 - self.y.place(y)) * PLOT_HEIGHT)
    }

    fn path(&self, points: impl Iterator<Item = (f64, f64)>) -> String {
        let corners = points.map(|(x, y)| self.at(x, y)).map(|(x, y)| format!("{x:.1},{y:.1}"));
        corners.collect::<Vec<_>>().join(" ")
    }

    fn axes(&self, figure: &Figure) -> String {
        let (top, bottom, mut body) = (self.top, self.top + PLOT_HEIGHT, String::new());
        for (place, text) in self.y.ticks() {
            let y = bottom - place * PLOT_HEIGHT;
            body += &format!("<path d=\"M{LEFT} {y:.1}H{RIGHT}\" stroke=\"#e6e6e6\"/>");
            body += &format!(
                "<text x=\"{}\" y=\"{:.1}\" text-anchor=\"end\">{text}</text>\n",
                LEFT - 7.0,
                y + 4.0
            );
        }
        for (place, text) in self.x.ticks() {
            let x = LEFT + place * (RIGHT - LEFT);
            body += &format!("<path d=\"M{x:.1} {bottom}v5\" stroke=\"#222\"/>");
            body +=
                &format!("<text x=\"{x:.1}\" y=\"{}\" text-anchor=\"middle\">{text}</text>\n", bottom + 19.0);
        }
        let (centre, middle, x_label) =
            ((LEFT + RIGHT) / 2.0, top + PLOT_HEIGHT / 2.0, escape(&figure.x_label));
        if figure.series.iter().all(|series| series.points.is_empty()) {
            body += &format!(
                "<text x=\"{centre}\" y=\"{middle}\" text-anchor=\"middle\">no iterations yet</text>\n"
            );
        }
        format!(
            "{body}<path d=\"M{LEFT} {top}V{bottom}H{RIGHT}\" stroke=\"#222\" fill=\"none\"/>\n\
             <text x=\"{centre}\" y=\"{}\" text-anchor=\"middle\" font-size=\"13\">{x_label}</text>\n\
             <text transform=\"translate(19 {middle}) rotate(-90)\" text-anchor=\"middle\" font-size=\"13\">{}</text>\n",
            bottom + 39.0,
            escape(&figure.y_label)
        )
    }

    fn band(&self, series: &Series) -> String {
        if series.points.iter().all(|(_, y)| y.low == y.high) {
            return String::new();
        }
        let upper = series.points.iter().map(|(x, y)| (*x, y.high));
        let outline = self.path(upper.chain(series.points.iter().rev().map(|(x, y)| (*x, y.low))));
        let opacity = if series.is_dashed { 0.08 } else { 0.18 };
        format!("<polygon points=\"{outline}\" fill=\"{}\" opacity=\"{opacity}\"/>\n", colour(series.group))
    }

    fn marks(&self, marks: Marks, series: &Series) -> String {
        let (colour, mut body) = (colour(series.group), String::new());
        if marks == Marks::Cloud {
            let speck = |(x, y): (f64, f64)| format!("<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"1.4\"/>");
            let specks: String = series.points.iter().map(|(x, y)| speck(self.at(*x, y.value))).collect();
            return format!("<g fill=\"{colour}\" fill-opacity=\"0.6\">{specks}</g>\n");
        }
        if marks != Marks::Dots {
            body +=
                &line(&self.path(series.points.iter().map(|(x, y)| (*x, y.value))), colour, series.is_dashed);
        }
        if marks != Marks::Line || series.points.len() == 1 {
            for (x, y) in &series.points {
                if marks == Marks::Dots && y.low < y.high {
                    let ends = self.path([(*x, y.low), (*x, y.high)].into_iter());
                    body += &format!("<polyline points=\"{ends}\" stroke=\"{colour}\" opacity=\"0.6\"/>");
                }
                body += &dot(self.at(*x, y.value), colour, series.is_dashed);
            }
        }
        body
    }
}

fn colour(group: usize) -> &'static str {
    COLOURS[group % COLOURS.len()]
}

fn line(points: &str, colour: &str, is_dashed: bool) -> String {
    let style =
        if is_dashed { "stroke-width=\"1.3\" stroke-dasharray=\"5 3\"" } else { "stroke-width=\"1.9\"" };
    format!(
        "<polyline points=\"{points}\" fill=\"none\" stroke=\"{colour}\" stroke-linejoin=\"round\" {style}/>\n"
    )
}

fn dot((x, y): (f64, f64), colour: &str, is_dashed: bool) -> String {
    let fill = if is_dashed { "#fff" } else { colour };
    format!(
        "<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"3.2\" fill=\"{fill}\" stroke=\"{colour}\" stroke-width=\"1.3\"/>\n"
    )
}

/// The groups' colours, then the line styles, flowing from `top`. Also returns the last line's place.
fn legend(figure: &Figure, top: f64) -> (String, f64) {
    let groups: Vec<_> = figure.series.chunk_by(|a, b| a.group == b.group).collect();
    let name = |series: &Series| match series.runs {
        1 => series.label.clone(),
        runs => format!("{} ({runs} seeds)", series.label),
    };
    let rows: Vec<Vec<_>> = match *groups {
        [only @ [_, _, ..]] => {
            let entry = |series: &Series| {
                (format!("{}, {}", name(series), series.quantity), colour(0), series.is_dashed)
            };
            vec![only.iter().rev().map(entry).collect()]
        }
        _ => {
            let styles = groups[0].iter().rev().filter(|_| groups[0].len() > 1);
            vec![
                groups.iter().map(|group| (name(&group[0]), colour(group[0].group), false)).collect(),
                styles.map(|series| (series.quantity.clone(), "#555", series.is_dashed)).collect(),
            ]
        }
    };
    let (mut body, mut y) = (String::new(), top - 6.0);
    for row in rows {
        let mut x = f64::INFINITY;
        for (text, colour, is_dashed) in row {
            let width = 30.0 + text.chars().count() as f64 * LETTER * 12.0;
            if x + width > RIGHT {
                (x, y) = (LEFT, y + LINE_HEIGHT);
            }
            body += &match figure.marks {
                Marks::Dots | Marks::Cloud => dot((x + 12.0, y - 4.0), colour, is_dashed),
                _ => line(&format!("{x:.1},{0} {1:.1},{0}", y - 4.0, x + 24.0), colour, is_dashed),
            };
            for (number, part) in wrap(&text, RIGHT - LEFT - 30.0, 12.0).iter().enumerate() {
                y += if number > 0 { LINE_HEIGHT } else { 0.0 };
                body += &format!("<text x=\"{:.1}\" y=\"{y}\">{}</text>\n", x + 30.0, escape(part));
            }
            x += width + 20.0;
        }
    }
    (body, y)
}

/// Lines that fit `width`, broken after a space where there is one.
fn wrap(text: &str, width: f64, font_size: f64) -> Vec<String> {
    let (most, letters) = ((width / font_size / LETTER) as usize, text.chars().collect::<Vec<_>>());
    let (mut lines, mut rest) = (Vec::new(), &letters[..]);
    while rest.len() > most {
        let end = rest[..most].iter().rposition(|letter| *letter == ' ').map_or(most, |space| space + 1);
        lines.push(rest[..end].iter().collect());
        rest = &rest[end..];
    }
    lines.push(rest.iter().collect());
    lines
}
