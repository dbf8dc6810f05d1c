//! Reads the runs in another program's log, which is a CSV file.

use std::collections::{BTreeMap, HashSet};

use super::curve_header::{Header, names};
use crate::spreadsheet::dialect::{Record, number, records};
use crate::spreadsheet::marks::Marks;

const THOUSANDS: [char; 7] = [',', '.', ' ', '\u{a0}', '\u{202f}', '\'', '_'];
const MISSING: [&str; 7] = ["", "na", "nan", "n/a", "#n/a", "null", "none"];

/// For each run by its name, its steps and returns in rising order of the steps.
pub(super) type Runs = BTreeMap<String, Vec<[f64; 2]>>;

/// One return, as the file has it.
struct Row {
    line: u64,
    steps: String,
    value: String,
    column: usize,
    run: String,
}

/// A return, and where it stands.
struct Point {
    line: u64,
    steps: f64,
    value: f64,
}

pub(super) fn runs(text: &str, header: &Header) -> Result<Runs, String> {
    let rows = rows(text, header)?;
    let thousands = thousands_mark(&rows, header.separator);
    let plain = |cell: &str| thousands.and_then(|mark| ungrouped(cell, mark)).unwrap_or(cell.to_owned());
    let read = |cell: &str| number(&plain(cell), header.separator != b',');
    let mut marks = Marks::default();
    let mut runs = BTreeMap::<&str, Vec<Point>>::new();
    for Row { line, steps, value, column, run } in &rows {
        let wrong = |cell: &str, column: usize, expected: &str| {
            format!("line {line} has `{cell:.40}` under `{:.80}`: expected {expected}", header.name(column))
        };
        let points = runs.entry(run).or_default();
        let before = points.last().filter(|_| header.has_lengths).map_or(0.0, |last| last.steps);
        let own = read(steps).filter(|steps| *steps >= 0.0);
        points.push(Point {
            line: *line,
            steps: before + own.ok_or_else(|| wrong(steps, header.steps, "a number from 0 up"))?,
            value: read(value).ok_or_else(|| wrong(value, *column, "a number"))?,
        });
        marks.add(&plain(value));
    }
    let name = header.name(header.returns[0]);
    match marks.doubt(std::slice::from_ref(&marks), header.separator).filter(|_| thousands.is_none()) {
        Some(cell) => Err(format!(
            "`{cell}` under `{name:.80}` may have a separator of thousands or a decimal mark: write thousands without separators"
        )),
        None if runs.is_empty() => Err(format!("it has no row with a `{name:.80}`")),
        None => runs.into_iter().map(|(run, points)| Ok((run.to_owned(), in_order(points, run)?))).collect(),
    }
}

/// Rows that come twice count once, and a run may be written from its end to its start.
fn in_order(mut points: Vec<Point>, run: &str) -> Result<Vec<[f64; 2]>, String> {
    let mut seen = HashSet::new();
    points.retain(|point| seen.insert([point.steps, point.value].map(f64::to_bits)));
    if points.is_sorted_by(|a, b| a.steps > b.steps) {
        points.reverse();
    }
    let Some([before, after]) = points.array_windows().find(|[a, b]| a.steps >= b.steps) else {
        return Ok(points.iter().map(|point| [point.steps, point.value]).collect());
    };
    let fault = match before.steps == after.steps {
        true => format!("line {} has a second return at {} steps", after.line, after.steps),
        false => {
            format!("the steps go back at line {}, from {} to {}", after.line, before.steps, after.steps)
        }
    };
    Err(match run {
        "" => format!("{fault}: if it holds several runs, a column `seed` tells runs apart"),
        run => format!("{fault}, within the run `{run:.80}`"),
    })
}

/// The returns below the header. A log often has rows without, between its tests.
fn rows(text: &str, header: &Header) -> Result<Vec<Row>, String> {
    let columns = names(&header.record);
    let mut rows = Vec::new();
    for record in records(text, header.separator) {
        let record = record?;
        let Record { line, cells } = &record;
        let is_header = cells[0] == header.record.cells[0] && names(&record) == columns;
        if *line <= header.record.line || cells[0].starts_with("# ") || is_header {
            continue;
        }
        if cells.len() > columns.len() || header.separator == b' ' && cells.len() < columns.len() {
            return Err(format!("line {line} has {} cells: expected {}", cells.len(), columns.len()));
        }
        let cell = |column: usize| cells.get(column).cloned().unwrap_or_default();
        for &column in header.returns.iter().take_while(|&&column| column < cells.len()) {
            if MISSING.iter().any(|word| cells[column].eq_ignore_ascii_case(word)) {
                continue;
            }
            let run = match header.run {
                _ if header.returns.len() > 1 => header.name(column).to_owned(),
                Some(at) if cell(at).is_empty() => {
                    return Err(format!("line {line} has nothing under `{:.80}`", header.name(at)));
                }
                // `1.0` is seed `1`.
                Some(at) => (number(&cell(at), true).filter(|seed| seed.abs() < 1e15))
                    .map_or(cell(at), |seed| seed.to_string()),
                None => String::new(),
            };
            rows.push(Row { line: *line, steps: cell(header.steps), value: cell(column), column, run });
        }
    }
    Ok(rows)
}

/// What separates thousands. Steps are whole, so it is a mark that they have only between groups of three.
fn thousands_mark(rows: &[Row], separator: u8) -> Option<char> {
    let separates = |&mark: &char| {
        let mut marked = rows.iter().filter(|row| row.steps.contains(mark)).peekable();
        marked.peek().is_some() && marked.all(|row| ungrouped(&row.steps, mark).is_some())
    };
    THOUSANDS.into_iter().filter(|&mark| mark != '.' || separator != b',').find(separates)
}

/// `cell` without `mark`, if that stands between groups of three digits and nowhere else.
fn ungrouped(cell: &str, mark: char) -> Option<String> {
    let whole = cell.split(|letter| letter != mark && matches!(letter, ',' | '.')).next()?;
    let mut groups = whole.trim_start_matches(['+', '-', '\u{2212}']).split(mark);
    let first = groups.next()?;
    let is_grouped =
        (1..=3).contains(&first.len()) && !first.starts_with('0') && groups.all(|group| group.len() == 3);
    (is_grouped && !cell[whole.len()..].contains(mark)).then(|| cell.replace(mark, ""))
}
