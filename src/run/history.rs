//! `progress.csv`: a row for each iteration.

use std::path::Path;

use crate::trainer::{FIXED_COLUMNS as FIXED, Progress};
use crate::{Error, files};

const MAX_BYTES: u64 = 4 << 30;
/// Iterations in the smoothed return that chooses the best checkpoint.
const WINDOW: usize = 10;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct History {
    /// The names of the columns after the fixed ones.
    diagnostics: Vec<String>,
    /// Iteration 1 comes first, and none is left out, unless the curve was thinned for shipping.
    pub rows: Vec<Progress>,
}

impl History {
    pub fn new() -> Self {
        Self { diagnostics: vec!["kl".to_owned()], rows: vec![] }
    }

    /// Adds a row, and says whether it brought new columns.
    pub fn push(&mut self, row: Progress) -> bool {
        let before = self.diagnostics.len();
        for (name, _) in &row.diagnostics {
            if !self.diagnostics.contains(name) {
                self.diagnostics.push(name.clone());
            }
        }
        self.rows.push(row);
        self.diagnostics.len() > before
    }

    /// The mean of `value` over the last few of the first `iterations` rows.
    pub fn smoothed(&self, iterations: usize, value: fn(&Progress) -> f64) -> f64 {
        crate::statistics::mean(self.rows[iterations.saturating_sub(WINDOW)..iterations].iter().map(value))
    }

    /// Numbers are written so that they read back exactly.
    pub fn line(&self, row: &Progress) -> String {
        let Progress { iteration, env_steps, wall_s, return_pre, return_post, .. } = row;
        let cell = |name: &String| row.diagnostic(name).map_or(",".to_owned(), |value| format!(",{value}"));
        let rest: String = self.diagnostics.iter().map(cell).collect();
        format!("{iteration},{env_steps},{wall_s:.4},{return_pre},{return_post}{rest}\n")
    }

    pub fn text(&self) -> String {
        let header = format!("{},{}\n", FIXED.join(","), self.diagnostics.join(","));
        std::iter::once(header).chain(self.rows.iter().map(|row| self.line(row))).collect()
    }

    /// The rows up to iteration `iterations`. Whatever follows them was written after the checkpoint, and a
    /// crash may have left it in any state.
    pub fn read(path: &Path, iterations: usize) -> Result<Self, Error> {
        Self::parse(&files::read(path, MAX_BYTES)?, iterations).map_err(files::bad_input(path))
    }

    fn parse(bytes: &[u8], iterations: usize) -> Result<Self, String> {
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .trim(csv::Trim::All)
            .from_reader(bytes);
        let records = reader
            .records()
            .filter(|record| !record.as_ref().is_ok_and(|cells| cells.iter().all(str::is_empty)));
        let mut records = records.peekable();
        let header = records.next().transpose().map_err(|cause| cause.to_string())?.unwrap_or_default();
        let names: Vec<_> = header.iter().map(str::to_lowercase).collect();
        if !names.iter().take(FIXED.len()).eq(FIXED)
            || names.iter().any(|name| name.contains([',', '"', '\n']))
        {
            let found = header.iter().collect::<Vec<_>>().join(",");
            return Err(format!(
                "expected a header that starts with `{}`, found `{found:.80}`",
                FIXED.join(",")
            ));
        }
        let mut history = Self { diagnostics: names[FIXED.len()..].to_vec(), rows: vec![] };
        // A thinned curve has every so many iterations, as its first row says, and then the last.
        let first = records.peek().and_then(|record| record.as_ref().ok()?.get(0)?.parse().ok());
        let stride = first.filter(|stride| (1..iterations).contains(stride)).unwrap_or(1);
        for iteration in (1..=iterations.div_ceil(stride)).map(|row| iterations.min(row * stride)) {
            let missing =
                || format!("has no row for iteration {iteration}, though the checkpoint is at {iterations}");
            let record = records.next().ok_or_else(missing)?.map_err(|cause| cause.to_string())?;
            let row = parse_row(&names, &record)
                .map_err(|cause| format!("the row of iteration {iteration} {cause}"))?;
            if row.iteration != iteration {
                return Err(missing());
            }
            history.rows.push(row);
        }
        Ok(history)
    }
}

fn parse_row(names: &[String], record: &csv::StringRecord) -> Result<Progress, String> {
    if record.len() != names.len() {
        return Err(format!("has {} cells: expected {}", record.len(), names.len()));
    }
    let number = |at: usize| {
        let value = record[at].parse::<f64>().ok().filter(|value| at >= FIXED.len() || value.is_finite());
        value.ok_or_else(|| format!("has `{:.40}` under `{}`: expected a number", &record[at], names[at]))
    };
    let filled = (FIXED.len()..names.len()).filter(|&at| !record[at].is_empty());
    Ok(Progress {
        iteration: number(0)? as usize,
        env_steps: number(1)? as u64,
        wall_s: number(2)?,
        return_pre: number(3)?,
        return_post: number(4)?,
        diagnostics: filled.map(|at| Ok((names[at].clone(), number(at)?))).collect::<Result<_, String>>()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "iteration,env_steps,wall_s,return_pre,return_post,kl,later\n\
                         1,80,0.5000,-0.30000000000000004,2,0.01,\n2,160,1.0000,1,4,0,7\n";

    #[test]
    fn a_table_reads_back_exactly_however_it_was_saved() {
        let retyped = format!("\u{feff}{}", CLEAN.replace("kl", " KL ").replace('\n', "\r\n,,\r\n\r\n"));
        for text in [CLEAN, &retyped, &format!("{CLEAN}3,24\0\0")] {
            assert_eq!(History::parse(text.as_bytes(), 2).unwrap().text(), CLEAN);
        }
        assert_eq!(History::parse(CLEAN.as_bytes(), 2).unwrap().smoothed(2, |row| row.return_post), 3.0);
    }

    #[test]
    fn what_cannot_be_trusted_is_named() {
        for (text, part) in [
            (CLEAN.replace(',', ";"), "found `iteration;env_steps"),
            (CLEAN.replace("\n2,", "\n3,"), "has no row for iteration 2"),
            (CLEAN.replace("160", "many"), "`many` under `env_steps`"),
            (CLEAN.replace("0.5", "0,5"), "has 8 cells"),
        ] {
            let message = History::parse(text.as_bytes(), 2).unwrap_err();
            assert!(message.contains(part), "{message}");
        }
    }
}
