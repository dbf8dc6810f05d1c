//! A CSV file of numeric features and a label with two values, as people save such files.

use std::collections::HashMap;
use std::path::Path;

use quickpaw_envs::suggestion;

use crate::{Error, files};

const MAX_BYTES: u64 = 256 << 20;
const MAX_FEATURES: usize = 1000;
const SEPARATORS: [u8; 5] = [b'\t', b';', b',', b'|', b' '];
/// Rows that the separator is judged on.
const SAMPLE: usize = 200;

/// The cells of a line, and its number.
type Record = (u64, Vec<String>);

#[derive(Debug, PartialEq)]
pub(crate) struct Table {
    /// Of the features. Without a header they are `x1`, `x2`, …
    pub names: Vec<String>,
    has_header: bool,
    /// A row for each example.
    pub features: Vec<f64>,
    /// The labels' values, in order.
    pub classes: Vec<String>,
    /// Indices into `classes`.
    pub labels: Vec<usize>,
}

impl Table {
    /// `label` is the name or the number of a column; without it, the one called "label", or else the last. A test set is read `like`
    /// its training set, whose classes and order of columns it takes.
    pub fn read(path: &Path, label: Option<&str>, like: Option<&Self>) -> Result<Self, Error> {
        Self::parse(&files::read_text(path, MAX_BYTES)?, label, like).map_err(files::bad_input(path))
    }

    fn parse(text: &str, label: Option<&str>, like: Option<&Self>) -> Result<Self, String> {
        let (separator, width) = layout(text)
            .ok_or("expected rows of two or more columns, separated by commas, semicolons or tabs")?;
        if width > MAX_FEATURES + 1 {
            return Err(format!("it has {width} columns: the limit is {MAX_FEATURES} features and a label"));
        }
        let has_decimal_commas = separator != b',';
        let has_numbers =
            |cells: &[String]| cells.iter().any(|cell| number(cell, has_decimal_commas).is_some());
        // A title, with or without empty cells after it, may stand above the header.
        let is_title = |(_, cells): &Record| {
            cells.iter().filter(|cell| !cell.is_empty()).count() < 2
                || cells.len() != width && !has_numbers(cells)
        };
        let mut rows: Vec<_> = records(text, separator).skip_while(is_title).collect();
        let headers = rows
            .iter()
            .take_while(|(_, cells)| !has_numbers(cells))
            .count()
            .max(usize::from(is_header(&rows, has_decimal_commas)));
        let header = rows.drain(..headers).next_back().map(|header| header.1);
        if rows.is_empty() {
            return Err("it has no rows of numbers".into());
        }
        let numbered = |at| format!("x{}", at + 1);
        let names: Vec<_> = (0..width)
            .map(|at| {
                header.as_ref().map_or_else(|| numbered(at), |own| own.get(at).cloned().unwrap_or_default())
            })
            .collect();
        let target = label_column(&names, label)?;
        // A first column without a name is the row numbers that pandas and R write.
        let mut columns: Vec<_> =
            (usize::from(names[0].is_empty())..width).filter(|&at| at != target).collect();
        if let Some(like) = like {
            columns = like.matching(&names, columns, header.is_some())?;
        }

        let mut table = Self {
            names: columns.iter().map(|&at| names[at].clone()).collect(),
            has_header: header.is_some(),
            features: vec![],
            classes: vec![],
            labels: vec![],
        };
        let mut values = Vec::new();
        for (line, cells) in &rows {
            if cells.len() > width {
                return Err(format!("line {line} has {} cells: expected {width}", cells.len()));
            }
            let cell = |at: usize| {
                cells
                    .get(at)
                    .filter(|cell| !cell.is_empty())
                    .ok_or_else(|| format!("line {line} has nothing under `{}`", names[at]))
            };
            for &at in &columns {
                let wrong = || {
                    format!(
                        "line {line} has `{:.40}` under `{}`: expected a number; --label names the label's column",
                        cells[at], names[at]
                    )
                };
                table.features.push(number(cell(at)?, has_decimal_commas).ok_or_else(wrong)?);
            }
            // `Yes` is `yes`, and `1.0` is `1`.
            values.push(cell(target).map(|cell| {
                number(cell, has_decimal_commas)
                    .map_or(cell.to_lowercase(), |value| (value + 0.0).to_string())
            })?);
        }
        table.classes =
            like.map_or_else(|| classes(&values, &names[target]), |like| Ok(like.classes.clone()))?;
        let index = |value: &String| {
            table
                .classes
                .iter()
                .position(|class| class == value)
                .ok_or_else(|| format!("the label `{value:.40}` is not in the training set"))
        };
        table.labels = values.iter().map(index).collect::<Result<_, _>>()?;
        Ok(table)
    }

    /// Those of `columns` that stand for this table's features, in its order.
    fn matching(
        &self,
        names: &[String],
        columns: Vec<usize>,
        has_header: bool,
    ) -> Result<Vec<usize>, String> {
        if columns.len() != self.names.len() {
            return Err(format!(
                "it has {} features: expected the training set's {}",
                columns.len(),
                self.names.len()
            ));
        }
        if !(has_header && self.has_header) {
            return Ok(columns);
        }
        let mut left = columns;
        let mut take = |name: &String| {
            let found = left.iter().position(|&at| names[at].to_lowercase() == name.to_lowercase());
            Ok(left.remove(
                found.ok_or_else(|| format!("it has no column `{name}`, which the training set has"))?,
            ))
        };
        self.names.iter().map(&mut take).collect()
    }
}

/// Without the empty cells at their ends, and without lines that are empty or comments.
fn records(text: &str, separator: u8) -> impl Iterator<Item = Record> {
    let reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(separator)
        .from_reader(text.as_bytes());
    reader.into_records().flatten().filter_map(move |record| {
        let mut cells: Vec<_> = record.iter().map(|cell| cell.trim().trim_matches('"').to_owned()).collect();
        cells.retain(|cell| separator != b' ' || !cell.is_empty());
        cells.truncate(cells.iter().rposition(|cell| !cell.is_empty())? + 1);
        Some((record.position()?.line(), cells)).filter(|(_, cells)| !cells[0].starts_with("sep="))
    })
}

/// The first separator that gives most rows one width of at least two, and that width.
fn layout(text: &str) -> Option<(u8, usize)> {
    SEPARATORS.into_iter().find_map(|separator| {
        let mut counts = HashMap::<usize, usize>::new();
        records(text, separator)
            .take(SAMPLE)
            .for_each(|(_, cells)| *counts.entry(cells.len()).or_default() += 1);
        let (width, _) = counts.into_iter().max_by_key(|&(width, count)| (count, width))?;
        (width > 1).then_some((separator, width))
    })
}

/// Whether the first row is a header although it has numbers: pandas calls columns 0, 1, 2, …, and
/// a header may have years for names.
fn is_header(rows: &[Record], has_decimal_commas: bool) -> bool {
    let [(_, first), (_, second), ..] = rows else { return false };
    let counts_up = first.len() > 3
        && first.iter().filter(|cell| !cell.is_empty()).zip(0..).all(|(cell, at)| *cell == at.to_string());
    let is_named = |(name, below): (&String, &String)| {
        number(name, has_decimal_commas).is_none() && number(below, has_decimal_commas).is_some()
    };
    let is_missing = |cell: &String| ["", "?", "na", "nan", "n/a", "null"].contains(&&*cell.to_lowercase());
    counts_up || first.iter().zip(second).any(|pair| is_named(pair) && !is_missing(pair.0))
}

fn number(cell: &str, has_decimal_commas: bool) -> Option<f64> {
    let cell = cell.replace('\u{2212}', "-");
    let cell = if has_decimal_commas { cell.replacen(',', ".", 1) } else { cell };
    cell.parse().ok().filter(|value: &f64| value.abs() < 1e150)
}

fn label_column(names: &[String], label: Option<&str>) -> Result<usize, String> {
    let Some(label) = label.map(str::trim) else {
        return Ok(names
            .iter()
            .position(|name| name.eq_ignore_ascii_case("label"))
            .unwrap_or(names.len() - 1));
    };
    let by_number = label
        .parse::<usize>()
        .ok()
        .filter(|number| (1..=names.len()).contains(number))
        .map(|number| number - 1);
    names.iter().position(|name| name.to_lowercase() == label.to_lowercase()).or(by_number).ok_or_else(|| {
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        format!(
            "--label: there is no column `{label}`: expected a name, or 1 to {}{}",
            names.len(),
            suggestion(label, &names)
        )
    })
}

fn classes(values: &[String], column: &str) -> Result<Vec<String>, String> {
    let classes: std::collections::BTreeSet<_> = values.iter().collect();
    if classes.len() != 2 {
        let shown: Vec<_> = classes.iter().take(5).map(|value| format!("{value:.20}")).collect();
        return Err(format!(
            "the label `{column}` has {} value(s), such as {}: expected two; --label names another column",
            classes.len(),
            shown.join(", ")
        ));
    }
    Ok(classes.into_iter().cloned().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "age,dose,label\n31,0.5,no\n45,-1.25,yes\n52,2,no\n";

    #[test]
    fn it_reads_the_same_however_it_was_saved() {
        let clean = Table::parse(CLEAN, None, None).unwrap();
        assert_eq!(
            (&clean.features[..], &clean.labels[..]),
            (&[31.0, 0.5, 45.0, -1.25, 52.0, 2.0][..], &[0, 1, 0][..])
        );
        for text in [
            format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
            CLEAN.replace('\n', "\r"),
            CLEAN.replace(',', ";").replace('.', ","),
            CLEAN.replace(',', "\t").replace("no", " NO "),
            CLEAN.replace(',', "  "),
            CLEAN.replace('\n', ",\n,,,\n\n"),
            CLEAN.replace("45", "\"45\"").replace(',', ", "),
            format!("A batch of 3 people, in spring\n\n{CLEAN}"),
            format!("TestBatch,,\n{CLEAN}"),
            format!("sep=,\n{CLEAN}"),
            ",age,dose,label\n0,31,0.5,no\n1,45,-1.25,yes\n2,52,2,no\n".to_owned(),
        ] {
            assert_eq!(Table::parse(&text, None, None).as_ref(), Ok(&clean), "{text:?}");
        }
        assert_eq!(
            Table::parse(CLEAN.split_once('\n').unwrap().1, None, None).unwrap().features,
            clean.features
        );
        let turned = Table::parse("Label,Dose,Age\nyes,7,20\n", None, Some(&clean)).unwrap();
        assert_eq!((turned.features, turned.labels), (vec![20.0, 7.0], vec![1]));
    }

    #[test]
    fn what_cannot_be_used_is_named() {
        for (text, label, part) in [
            (CLEAN.replace("-1.25", "?"), None, "line 3 has `?` under `dose`"),
            (CLEAN.replace("-1.25", ""), None, "line 3 has nothing under `dose`"),
            (CLEAN.replace("0.5", "0,5"), None, "line 2 has 4 cells"),
            (CLEAN.replace("2,no", "2,maybe"), None, "has 3 value(s)"),
            (CLEAN.to_owned(), Some("lable"), "did you mean `label`?"),
            ("age,label\n".to_owned(), None, "no rows"),
            (String::new(), None, "two or more columns"),
        ] {
            let message = Table::parse(&text, label, None).unwrap_err();
            assert!(message.contains(part), "{message}");
        }
    }
}
