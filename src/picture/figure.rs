//! What a chart shows.

use super::limits::Limits;
use super::style::Stroke;
use crate::statistics::Estimate;

pub(crate) struct Figure {
    pub title: String,
    pub x_label: String,
    pub y_label: String,
    pub marks: Marks,
    /// Whether the x axis, and the y axis, must reach 0.
    pub shows_zero: [bool; 2],
    /// Of the x axis and the y axis.
    pub limits: [Limits; 2],
    /// Whether x takes only whole numbers.
    pub counts: bool,
    /// What the intervals are over, such as "seeds".
    pub sample: &'static str,
    /// What the bands are, if not such intervals.
    pub bands: Option<&'static str>,
    pub series: Vec<Series>,
    pub shade: Option<Shade>,
}

/// A stretch of the x axis that stands out.
pub(crate) struct Shade {
    pub label: String,
    pub ends: [f64; 2],
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Marks {
    /// With a band for the interval.
    Line,
    DottedLine,
    /// With a bar for each interval.
    Dots,
    /// Small dots, for many samples.
    Cloud,
}

pub(crate) struct Series {
    /// Decides the colour. Series of one group stand together, and differ in their quantity.
    pub group: usize,
    pub label: String,
    /// The number of runs that it sums up.
    pub runs: usize,
    /// What is measured, such as "before adaptation".
    pub quantity: String,
    pub stroke: Stroke,
    pub points: Vec<(f64, Estimate)>,
}

impl Figure {
    /// Of lines that start at x = 0.
    pub fn new(title: &str, x_label: &str, y_label: &str, series: Vec<Series>) -> Self {
        let [title, x_label, y_label] = [title, x_label, y_label].map(String::from);
        Self {
            title,
            x_label,
            y_label,
            marks: Marks::Line,
            shows_zero: [true, false],
            limits: Default::default(),
            counts: false,
            sample: "repeats",
            bands: None,
            series,
            shade: None,
        }
    }
}

impl Series {
    pub fn new(group: usize, label: &str, points: Vec<(f64, Estimate)>) -> Self {
        Self {
            group,
            label: label.to_owned(),
            runs: 1,
            quantity: String::new(),
            stroke: Stroke::Solid,
            points,
        }
    }
}
