//! `progress.csv`: a row for each iteration.

use std::path::Path;

use super::layout::PROGRESS;
use crate::trainer::{FIXED_COLUMNS as FIXED, Progress};
use crate::{Error, files};

const MAX_BYTES: u64 = 4 << 30;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct History {
    /// The names of the columns after the fixed ones.
    diagnostics: Vec<String>,
    /// In order. None is left out, unless the curve was thinned for shipping or the file lost rows.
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

    /// Whether it was cut down to every so many iterations, and then the last, which is `iterations`.
    pub fn is_thinned(&self, iterations: usize) -> bool {
        let [first, _, _, ..] = &self.rows[..] else { return false };
        let stride = first.iteration;
        let kept = (1..=iterations.div_ceil(stride)).map(|row| iterations.min(row * stride));
        stride > 1 && self.rows.iter().map(|row| row.iteration).eq(kept)
    }

    /// Says how many rows of the first `iterations` are lost, if any are.
    pub fn gap(&self, iterations: usize) -> Option<String> {
        let lost = iterations - self.rows.len();
        (lost > 0 && !self.is_thinned(iterations))
            .then(|| format!("{PROGRESS} lacks {lost} of the first {iterations} iterations"))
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
    /// crash may have left it in any state. A copy of a live run may lack the last rows, or the file.
    pub fn read(path: &Path, iterations: usize) -> Result<Self, Error> {
        if !path.try_exists().map_err(files::bad_input(path))? {
            return Ok(Self::new());
        }
        Self::parse(&files::read(path, MAX_BYTES)?, iterations).map_err(|cause| {
            files::bad_input(path)(format!("{cause}; mend it, or remove it to go on without its rows"))
        })
    }

    fn parse(bytes: &[u8], iterations: usize) -> Result<Self, String> {
        if FIXED.join(",").as_bytes().starts_with(bytes) {
            return Ok(Self::new());
        }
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
        let mut done = 0;
        while done < iterations
            && let Some(record) = records.next()
        {
            let row = match record
                .map_err(|cause| format!("is unreadable: {cause}"))
                .and_then(|record| parse_row(&names, &record))
            {
                Ok(row) if row.iteration > iterations => break,
                Ok(row) if row.iteration > done => row,
                Ok(row) => return Err(format!("has iteration {} after iteration {done}", row.iteration)),
                // The file was cut within its last line.
                Err(_) if records.peek().is_none() && !bytes.ends_with(b"\n") => break,
                Err(cause) => return Err(format!("the row after iteration {done} {cause}")),
            };
            done = row.iteration;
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
    }

    #[test]
    fn a_file_that_was_cut_anywhere_gives_its_whole_rows() {
        let whole = History::parse(CLEAN.as_bytes(), 2).unwrap().rows;
        for end in 0..CLEAN.len() {
            let rows = History::parse(&CLEAN.as_bytes()[..end], 2).unwrap().rows;
            assert!(rows.len() >= CLEAN[..end].matches('\n').count().saturating_sub(1), "{end}");
            assert!(rows.iter().zip(&whole).all(|(row, whole)| row.return_post == whole.return_post));
        }
    }

    #[test]
    fn a_thinned_curve_is_told_from_one_with_a_gap() {
        for (kept, is_thinned) in
            [(&[3, 6, 9, 10][..], true), (&[9, 10], false), (&[1, 2, 9, 10], false), (&[3, 6, 9], false)]
        {
            let rows: String = kept.iter().map(|iteration| format!("{iteration},1,1,1,1\n")).collect();
            let history = History::parse(format!("{}\n{rows}", FIXED.join(",")).as_bytes(), 10).unwrap();
            assert!(history.rows.iter().map(|row| &row.iteration).eq(kept));
            assert_eq!([history.is_thinned(10), history.gap(10).is_none()], [is_thinned; 2]);
        }
    }

    #[test]
    fn what_cannot_be_trusted_is_named() {
        for (text, part) in [
            (CLEAN.replace(',', ";"), "found `iteration;env_steps"),
            (CLEAN.replace("\n2,", "\n1,"), "has iteration 1 after iteration 1"),
            (CLEAN.replace("160", "many"), "`many` under `env_steps`"),
            (CLEAN.replace("0.5", "0,5"), "has 8 cells"),
        ] {
            let message = History::parse(text.as_bytes(), 2).unwrap_err();
            assert!(message.contains(part), "{message}");
        }
    }
}
