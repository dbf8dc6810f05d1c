//! A learning curve from another program: a CSV file with `env_steps`, `return` and perhaps `seed`.

use std::collections::BTreeMap;
use std::path::Path;

use quickpaw_envs::suggestion;

use super::lines::thinned;
use crate::spreadsheet::dialect::{Record, SEPARATORS, number, records, sample};
use crate::spreadsheet::marks::Marks;
use crate::statistics::Estimate;
use crate::{Error, files};

const MAX_BYTES: u64 = 64 << 20;
const STEPS: &str = "env_steps";
const RETURN: &str = "return";
const SEED: &str = "seed";
const THOUSANDS: [char; 7] = [',', '.', ' ', '\u{a0}', '\u{202f}', '\'', '_'];

/// For each seed, its steps and returns in rising order of the steps.
#[derive(Debug, PartialEq)]
pub(super) struct Curve(Vec<Vec<[f64; 2]>>);

/// The cells of a row that matter.
struct Row {
    line: u64,
    steps: String,
    value: String,
    seed: String,
}

impl Curve {
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::parse(&files::read_text(path, MAX_BYTES)?).map_err(files::bad_input(path))
    }

    fn parse(text: &str) -> Result<Self, String> {
        // The CSV reader counts lines rightly only with these ends.
        let text = &text.replace("\r\n", "\n").replace('\r', "\n");
        let (separator, header) = find_header(text)?;
        let rows = rows(text, separator, &header)?;
        let thousands = thousands_mark(&rows, separator);
        let has_decimal_commas = separator != b',';
        let mut marks = Marks::default();
        let mut seeds = BTreeMap::<&str, Vec<[f64; 2]>>::new();
        for Row { line, steps, value, seed } in &rows {
            let plain =
                |cell: &str| thousands.and_then(|mark| ungrouped(cell, mark)).unwrap_or(cell.to_owned());
            let wrong = |cell: &str, name: &str| {
                let expected = if name == STEPS { "a number from 0 up" } else { "a number" };
                format!("line {line} has `{cell:.40}` under `{name}`: expected {expected}")
            };
            let x = number(&plain(steps), has_decimal_commas).filter(|x| *x >= 0.0);
            let y = number(&plain(value), has_decimal_commas);
            seeds
                .entry(seed)
                .or_default()
                .push([x.ok_or_else(|| wrong(steps, STEPS))?, y.ok_or_else(|| wrong(value, RETURN))?]);
            marks.add(&plain(value));
        }
        if let Some(cell) =
            marks.doubt(std::slice::from_ref(&marks), separator).filter(|_| thousands.is_none())
        {
            return Err(format!(
                "`{cell}` under `{RETURN}` may have a separator of thousands or a decimal mark: write thousands without separators"
            ));
        }
        for (seed, points) in &mut seeds {
            points.sort_by(|a, b| a[0].total_cmp(&b[0]));
            points.dedup();
            if let Some(pair) = points.windows(2).find(|pair| pair[0][0] == pair[1][0]) {
                let advice = match *seed {
                    "" => format!(": a column `{SEED}` tells runs apart"),
                    seed => format!(" for seed {seed:.40}: expected one"),
                };
                return Err(format!("it has two returns at {} steps{advice}", pair[0][0]));
            }
        }
        let curve = Self(seeds.into_values().collect());
        match curve.common_range() {
            _ if curve.0.is_empty() => Err(format!("it has no row with a `{RETURN}`")),
            [first, last] if first > last => Err("its seeds have no range of steps in common".into()),
            _ => Ok(curve),
        }
    }

    pub fn seeds(&self) -> usize {
        self.0.len()
    }

    /// The steps that every seed spans.
    fn common_range(&self) -> [f64; 2] {
        let first = self.0.iter().map(|points| points[0][0]).fold(0.0, f64::max);
        let last = self.0.iter().map(|points| points[points.len() - 1][0]).fold(f64::INFINITY, f64::min);
        [first, last]
    }

    /// The mean over seeds, wherever one has a point and all others have points around it.
    pub fn points(&self) -> Vec<(f64, Estimate)> {
        let [first, last] = self.common_range();
        let mut steps: Vec<_> = self.0.iter().flatten().map(|point| point[0]).collect();
        steps.retain(|x| (first..=last).contains(x));
        steps.sort_by(f64::total_cmp);
        steps.dedup();
        let interpolated = |points: &[[f64; 2]], x: f64| {
            let after = points.partition_point(|point| point[0] < x);
            if points[after][0] == x {
                return points[after][1];
            }
            let share = (x - points[after - 1][0]) / (points[after][0] - points[after - 1][0]);
            (1.0 - share) * points[after - 1][1] + share * points[after][1]
        };
        let point = |at: usize| {
            let sample: Vec<_> = self.0.iter().map(|points| interpolated(points, steps[at])).collect();
            (steps[at], Estimate::student(&sample))
        };
        thinned(steps.len()).map(point).collect()
    }
}

/// A header's names, as this file spells them.
fn names(record: &Record) -> Vec<String> {
    let plain =
        |cell: &String| cell.trim_start_matches(['#', ' ']).to_lowercase().replace([' ', '-', '\u{a0}'], "_");
    record.cells.iter().map(plain).collect()
}

/// The separator, and the first record that names both columns. Whatever stands above it is a title.
fn find_header(text: &str) -> Result<(u8, Record), String> {
    let candidates = || {
        SEPARATORS
            .into_iter()
            .flat_map(|separator| sample(text, separator).flatten().map(move |row| (separator, row)))
    };
    let has = |record: &Record, name: &str| names(record).iter().any(|own| own == name);
    candidates().find(|(_, record)| has(record, STEPS) && has(record, RETURN)).ok_or_else(|| {
        let expected = format!("expected a header with the columns `{STEPS}` and `{RETURN}`");
        let is_near = |(_, record): &(u8, Record)| has(record, STEPS) || has(record, RETURN);
        let nearest =
            candidates().find(is_near).or_else(|| candidates().find(|(_, row)| row.cells.len() > 1));
        let Some((_, record)) = nearest else { return expected };
        let missing = if has(&record, STEPS) { RETURN } else { STEPS };
        let found: Vec<_> = record.cells.iter().map(String::as_str).collect();
        format!("{expected}, found [{:.200}]{}", found.join(", "), suggestion(missing, &found))
    })
}

/// The rows below `header` that have a return. A log often has rows without, between its tests.
fn rows(text: &str, separator: u8, header: &Record) -> Result<Vec<Row>, String> {
    let columns = names(header);
    if let Some(name) =
        [STEPS, RETURN, SEED].iter().find(|name| columns.iter().filter(|own| own == name).count() > 1)
    {
        return Err(format!("it has two columns called `{name}`"));
    }
    let mut rows = Vec::new();
    for record in records(text, separator) {
        let record = record?;
        let Record { line, cells } = &record;
        if *line <= header.line || cells[0].starts_with("# ") || names(&record) == columns {
            continue;
        }
        if cells.len() > columns.len() || separator == b' ' && cells.len() < columns.len() {
            return Err(format!("line {line} has {} cells: expected {}", cells.len(), columns.len()));
        }
        let cell = |name: &str| {
            columns.iter().zip(cells).find(|(own, _)| *own == name).map(|(_, cell)| cell.clone())
        };
        let [steps, value, seed] = [STEPS, RETURN, SEED].map(|name| cell(name).unwrap_or_default());
        if ["", "na", "nan", "n/a", "#n/a", "null", "none"].contains(&&*value.to_lowercase()) {
            continue;
        }
        if seed.is_empty() && columns.iter().any(|name| name == SEED) {
            return Err(format!("line {line} has nothing under `{SEED}`"));
        }
        // `1.0` is seed `1`.
        let seed = number(&seed, true).filter(|seed| seed.abs() < 1e15).map_or(seed, |seed| seed.to_string());
        rows.push(Row { line: *line, steps, value, seed });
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

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "env_steps,return,seed\n1000,-1.5,0\n2000000,1250.25,0\n1000,3,1\n2000000,4,1\n";

    #[test]
    fn a_curve_reads_the_same_however_it_was_saved() {
        let clean = Curve(vec![vec![[1e3, -1.5], [2e6, 1250.25]], vec![[1e3, 3.0], [2e6, 4.0]]]);
        for text in [
            CLEAN,
            &CLEAN.replace('\n', "\r\n"),
            &CLEAN.replace('\n', "\r"),
            &format!("\u{feff}PEARL, as we ran it\r\n\r\n{},,\r\n", CLEAN.replace('\n', "\r\n")),
            &CLEAN.replace(',', ";").replace('.', ",").replace("env_steps;return", " Env steps ;RETURN"),
            &CLEAN
                .replace(',', "\t")
                .replace("2000000", "2,000,000")
                .replace("1000\t", "1,000\t")
                .replace("1250", "1,250"),
            "seed;return;env_steps\n0;1.250,25;2.000.000\n0;\u{2212}1,5;1.000\n1;3;1.000\n1;4;2.000.000\n",
            ",seed,env_steps,loss,return\n0,0,1e3,7,-1.5\n1,0,5e3,7,\n2,0.0,2e6,,1250.25\n3,1,1000.000,7,3\n4,1,2e6,7,4\n",
            &format!("{CLEAN}# again\n{CLEAN}"),
        ] {
            assert_eq!(Curve::parse(text).as_ref(), Ok(&clean), "{text}");
        }
    }

    #[test]
    fn what_cannot_be_trusted_is_named() {
        for (text, part) in [
            ("", "expected a header with the columns `env_steps` and `return`"),
            ("env_steps,returns\n1,2", "did you mean `returns`?"),
            ("Step,Value\n1,2", "found [Step, Value]"),
            ("env_steps,return\n", "no row"),
            ("env_steps,return\n1,2\n1,3", "a column `seed` tells runs apart"),
            ("env_steps,return\n1,2\n2,inf", "line 3 has `inf` under `return`"),
            ("env_steps,return\n1M,2", "`1M` under `env_steps`"),
            ("env_steps,return\n1,2,5", "line 2 has 3 cells"),
            ("env_steps,return,Return\n1,2,5", "two columns"),
            ("env_steps\treturn\n1\t950\n2\t1,050", "separator of thousands"),
            ("env_steps,return,seed\n1,2,0\n2,3,1", "no range of steps in common"),
            ("env_steps,return,seed\n1,2,0\n2,3,", "line 3 has nothing under `seed`"),
        ] {
            let message = Curve::parse(text).unwrap_err();
            assert!(message.contains(part), "{text}: {message}");
        }
    }

    #[test]
    fn seeds_with_other_steps_are_interpolated_and_never_extrapolated() {
        let curve = Curve::parse("env_steps,return,seed\n0,0,a\n40,8,a\n10,10,b\n20,0,b\n60,20,b").unwrap();
        let means = Vec::from_iter(curve.points().iter().map(|(x, y)| [*x, y.value]));
        assert_eq!(means, [[10.0, 6.0], [20.0, 2.0], [40.0, 9.0]]);
    }
}
