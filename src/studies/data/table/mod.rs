//! A CSV file of numeric features and a label with two values, as people save such files.

#[cfg(test)]
mod tests;

use std::path::Path;

use quickpaw_envs::suggestion;

use crate::spreadsheet::dialect::{
    Layout, Record, is_header, layout, layout_with_decimal_commas, number, records, sample,
};
use crate::spreadsheet::marks::Marks;
use crate::{Error, files, machine};

const MAX_BYTES: u64 = 256 << 20;
const MAX_FEATURES: usize = 1000;
/// Values of a label that are counted before it is refused.
const MAX_CLASSES: usize = 100;
/// Bytes for the program itself, and for the row that is being read.
const SCRATCH: usize = 32 << 20;

#[derive(Debug, PartialEq)]
pub(crate) struct Table {
    /// The names of the features. Without a header they are `x1`, `x2`, …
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
    /// Reads a CSV file. `label` is the name or the number of a column; without it, the one called
    /// "label", or else the last. A test set is read `like` its training set, whose classes and order of
    /// columns it takes.
    pub fn read(path: &Path, label: Option<&str>, like: Option<&Self>) -> Result<Self, Error> {
        Self::parse(&files::read_text(path, MAX_BYTES)?, label, like).map_err(files::bad_input(path))
    }

    fn parse(text: &str, label: Option<&str>, like: Option<&Self>) -> Result<Self, String> {
        let usual = layout(text).ok_or_else(|| {
            let expected = "expected rows of two or more columns, separated by commas, semicolons or tabs";
            sample(text, b',').find_map(Result::err).unwrap_or(expected.into())
        })?;
        Self::parse_as(usual, text, label, like).or_else(|cause| {
            let other = layout_with_decimal_commas(text).filter(|_| usual.separator == b',');
            Self::parse_as(other.ok_or(cause)?, text, label, like)
        })
    }

    fn parse_as(
        Layout { separator, width }: Layout,
        text: &str,
        label: Option<&str>,
        like: Option<&Self>,
    ) -> Result<Self, String> {
        if width > MAX_FEATURES + 1 {
            return Err(format!("it has {width} columns: the limit is {MAX_FEATURES} features and a label"));
        }
        let has_decimal_commas = separator != b',';
        let has_numbers =
            |cells: &[String]| cells.iter().any(|cell| number(cell, has_decimal_commas).is_some());
        // A title, with or without empty cells after it, may stand above the header.
        let is_title = |Record { cells, .. }: &Record| {
            cells.iter().filter(|cell| !cell.is_empty()).count() < 2
                || cells.len() < width && !has_numbers(cells)
        };
        let rows = || records(text, separator).skip_while(|row| row.as_ref().is_ok_and(is_title));
        let first_two = rows().take(2).collect::<Result<Vec<_>, _>>()?;
        let mut rows = rows().peekable();
        let mut header = rows.next_if(|_| is_header(&first_two, has_decimal_commas));
        if first_two.first().is_some_and(|first| !has_numbers(&first.cells)) {
            while let Some(row) = rows.next_if(|row| row.as_ref().is_ok_and(|row| !has_numbers(&row.cells))) {
                header = Some(row);
            }
        }
        let header = header.transpose()?.map(|header| header.cells);
        if rows.peek().is_none() {
            return Err("it has no rows of numbers".into());
        }
        let numbered = |at| format!("x{}", at + 1);
        // The header may go on over columns that are empty. One of those cannot be the label.
        let names: Vec<_> = (0..width.max(header.as_ref().map_or(0, Vec::len)))
            .map(|at| {
                header.as_ref().map_or_else(|| numbered(at), |own| own.get(at).cloned().unwrap_or_default())
            })
            .collect();
        let target = label_column(&names, label)?;
        if target >= width {
            return Err(format!(
                "the label's column `{:.40}` is empty; --label names another",
                names[target]
            ));
        }
        // A first column without a name is the row numbers that pandas and R write.
        let mut columns: Vec<_> =
            (usize::from(names[0].is_empty())..width).filter(|&at| at != target).collect();
        if let Some(like) = like {
            columns = like.matching(&names, columns, header.is_some())?;
        }

        let most_rows = most_rows(text, width);
        let bytes = text.len() + 8 * most_rows * (columns.len() + 1) + SCRATCH;
        machine::require_memory(bytes as f64, "the number of rows").map_err(|cause| cause.to_string())?;
        let mut table = Self {
            names: columns.iter().map(|&at| names[at].clone()).collect(),
            has_header: header.is_some(),
            features: Vec::with_capacity(most_rows * columns.len()),
            classes: vec![],
            labels: Vec::with_capacity(most_rows),
        };
        let mut marks = vec![Marks::default(); width];
        // The label's values, in the order in which they first come.
        let mut values = Vec::new();
        for row in rows {
            let Record { line, cells } = row?;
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
                marks[at].add(&cells[at]);
            }
            // `Yes` is `yes`, and `1.0` is `1`.
            let value = cell(target).map(|cell| {
                number(cell, has_decimal_commas)
                    .map_or(cell.to_lowercase(), |value| (value + 0.0).to_string())
            })?;
            table.labels.push(values.iter().position(|known| *known == value).unwrap_or_else(|| {
                values.push(value);
                values.len() - 1
            }));
            if values.len() > MAX_CLASSES {
                break;
            }
        }
        if let Some((cell, name)) =
            marks.iter().zip(&names).find_map(|(own, name)| Some((own.doubt(&marks, separator)?, name)))
        {
            return Err(format!(
                "`{cell}` under `{name}` may have a separator of thousands or a decimal mark: write thousands without \
                 separators, or give the column's decimals a point and a fourth digit"
            ));
        }
        table.name_classes(&values, &names[target], like)?;
        Ok(table)
    }

    /// Sets the classes, and makes the labels, which are indices into `values`, indices into those.
    fn name_classes(&mut self, values: &[String], column: &str, like: Option<&Self>) -> Result<(), String> {
        self.classes = like.map_or_else(|| classes(values, column), |like| Ok(like.classes.clone()))?;
        let index = |value: &String| {
            let index = self.classes.iter().position(|class| class == value);
            index.ok_or_else(|| format!("the label `{value:.40}` is not in the training set"))
        };
        let indices = values.iter().map(index).collect::<Result<Vec<_>, _>>()?;
        self.labels.iter_mut().for_each(|label| *label = indices[*label]);
        Ok(())
    }

    /// The bytes that it takes.
    pub fn memory(&self) -> usize {
        8 * (self.features.capacity() + self.labels.capacity())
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

/// No fewer than the rows of `text` that have `width` cells.
fn most_rows(text: &str, width: usize) -> usize {
    let lines = text.split(['\n', '\r']).filter(|line| !line.is_empty()).count();
    lines.min(text.len() / (2 * width - 1))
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
            "the label `{column}` has {}{} value(s), such as {}: expected two; --label names another column",
            classes.len(),
            if classes.len() > MAX_CLASSES { " or more" } else { "" },
            shown.join(", ")
        ));
    }
    Ok(classes.into_iter().cloned().collect())
}
