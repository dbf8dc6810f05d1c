//! Finds how a CSV file was written: its separator, its header and its decimal mark.

use std::collections::HashMap;
use std::io::Read;

pub(crate) const SEPARATORS: [u8; 5] = [b'\t', b';', b',', b'|', b' '];
/// Rows that the separator is judged on.
const SAMPLE: usize = 200;
/// They come from no more than this many bytes.
const SAMPLE_BYTES: usize = 4 << 20;
/// About the most bytes in a row.
const MAX_ROW: u64 = 1 << 20;

/// A line of the file, cut into cells.
pub(crate) struct Record {
    /// The number of the line, from 1.
    pub line: u64,
    pub cells: Vec<String>,
}

/// Cuts `text` into records, without the empty cells at their ends, and without lines that are empty or
/// only name the separator. A row that is too long ends them with an error.
pub(crate) fn records(text: &str, separator: u8) -> impl Iterator<Item = Result<Record, String>> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text.as_bytes().take(MAX_ROW));
    let mut record = csv::StringRecord::new();
    let mut is_too_long = false;
    std::iter::from_fn(move || {
        while !reader.is_done() && !is_too_long {
            reader.get_mut().set_limit(MAX_ROW);
            let outcome = reader.read_record(&mut record);
            let line = record.position()?.line();
            is_too_long = reader.get_ref().limit() == 0;
            if is_too_long {
                return Some(Err(format!(
                    "line {line} has too many columns, or a quote that is not closed: the limit of a row is {MAX_ROW} bytes"
                )));
            }
            if let Err(cause) = outcome {
                return Some(Err(cause.to_string()));
            }
            let cells = record.iter().map(|cell| cell.trim().trim_matches('"'));
            let mut cells: Vec<_> =
                cells.filter(|cell| separator != b' ' || !cell.is_empty()).map(String::from).collect();
            cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
            if cells.first().is_some_and(|first| !first.starts_with("sep=")) {
                return Some(Ok(Record { line, cells }));
            }
        }
        None
    })
}

/// The first records of `text`.
pub(crate) fn sample(text: &str, separator: u8) -> impl Iterator<Item = Result<Record, String>> {
    records(&text[..text.floor_char_boundary(SAMPLE_BYTES)], separator).take(SAMPLE)
}

/// How lines are cut into cells.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub separator: u8,
    /// The number of cells that most lines have.
    pub width: usize,
}

/// Finds the first separator that gives most rows one width of at least two.
pub(crate) fn layout(text: &str) -> Option<Layout> {
    SEPARATORS.into_iter().find_map(|separator| layout_by(text, separator))
}

/// Finds a separator that [`layout`] ranks below the comma, and by which every comma is a decimal mark.
pub(crate) fn layout_with_decimal_commas(text: &str) -> Option<Layout> {
    let is_plausible =
        |cell: &String| !cell.contains(',') || !cell.ends_with(',') && number(cell, true).is_some();
    let fits = |layout: &Layout| {
        sample(text, layout.separator).flatten().all(|record| record.cells.iter().all(is_plausible))
    };
    let below_comma = SEPARATORS.into_iter().skip_while(|&separator| separator != b',').skip(1);
    below_comma.filter_map(|separator| layout_by(text, separator)).find(fits)
}

fn layout_by(text: &str, separator: u8) -> Option<Layout> {
    let mut counts = HashMap::<usize, usize>::new();
    sample(text, separator).flatten().for_each(|record| *counts.entry(record.cells.len()).or_default() += 1);
    let (width, _) = counts.into_iter().max_by_key(|&(width, count)| (count, width))?;
    (width > 1).then_some(Layout { separator, width })
}

/// Whether the first row is a header although it has numbers: pandas calls columns 0, 1, 2, …, and
/// a header may have years for names.
pub(crate) fn is_header(rows: &[Record], has_decimal_commas: bool) -> bool {
    let [Record { cells: first, .. }, Record { cells: second, .. }, ..] = rows else { return false };
    let counts_up = first.len() > 3
        && first.iter().filter(|cell| !cell.is_empty()).zip(0..).all(|(cell, at)| *cell == at.to_string());
    let is_named = |(name, below): (&String, &String)| {
        number(name, has_decimal_commas).is_none() && number(below, has_decimal_commas).is_some()
    };
    let is_missing = |cell: &String| ["", "?", "na", "nan", "n/a", "null"].contains(&&*cell.to_lowercase());
    counts_up || first.iter().zip(second).any(|pair| is_named(pair) && !is_missing(pair.0))
}

pub(crate) fn number(cell: &str, has_decimal_commas: bool) -> Option<f64> {
    let respelt = || {
        let cell = cell.replace('\u{2212}', "-");
        if has_decimal_commas { cell.replacen(',', ".", 1) } else { cell }
    };
    cell.parse().or_else(|_| respelt().parse()).ok().filter(|value: &f64| value.abs() < 1e150)
}
