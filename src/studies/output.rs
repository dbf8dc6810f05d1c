//! What a study gives back.

use crate::statistics::Estimate;

/// What an experiment found.
pub(crate) struct Output {
    pub summary: serde_json::Value,
    /// The summary in short, as rows under a header.
    pub table: Vec<Vec<String>>,
    /// SVG pictures, each with its file's stem.
    pub pictures: Vec<(String, String)>,
    /// The rows of `samples.csv`, under a header.
    pub samples: Vec<Vec<String>>,
    /// Any other files, each with its name.
    pub files: Vec<(&'static str, Vec<u8>)>,
}

/// A row of anything that can be shown.
macro_rules! row {
    ($($cell:expr),* $(,)?) => { vec![$($cell.to_string()),*] };
}
pub(super) use row;

/// The mean and half its interval, times `factor`.
pub(super) fn with_margin(estimate: Estimate, factor: f64, decimals: usize) -> String {
    let value = factor * estimate.value;
    let margin = factor * (estimate.high - estimate.value);
    if margin > 0.0 {
        format!("{value:.decimals$} ± {margin:.decimals$}")
    } else {
        format!("{value:.decimals$}")
    }
}
