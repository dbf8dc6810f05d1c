//! What a study gives back.

use crate::statistics::Estimate;

/// What an experiment found.
pub(crate) struct Output {
    pub summary: serde_json::Value,
    /// The same in short, with a header.
    pub table: Vec<Vec<String>>,
    /// SVG, by the file's stem.
    pub pictures: Vec<(&'static str, String)>,
    /// With a header.
    pub samples: Vec<Vec<String>>,
    /// Any others, by name.
    pub files: Vec<(&'static str, Vec<u8>)>,
}

/// A row of anything that can be shown.
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}
pub(super) use row;

/// The mean and half its interval, times `factor`.
pub(super) fn with_margin(estimate: Estimate, factor: f64, decimals: usize) -> String {
    let (value, margin) = (factor * estimate.value, factor * (estimate.high - estimate.value));
    if margin > 0.0 {
        format!("{value:.decimals$} ± {margin:.decimals$}")
    } else {
        format!("{value:.decimals$}")
    }
}
