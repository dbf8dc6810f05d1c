//! Numbers and tables as plain text.

/// Rows in columns. The first `left` columns are set flush left, and the others flush right.
pub(crate) fn table(rows: &[Vec<String>], left: usize) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate();
        let padded = cells.map(
            |(at, (cell, &width))| {
                if at < left { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
            },
        );
        padded.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub(crate) fn duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        whole @ 0..60 => format!("{whole}s"),
        whole @ 60..3600 => format!("{}m{:02}s", whole / 60, whole % 60),
        whole => format!("{}h{:02}m", whole / 3600, whole / 60 % 60),
    }
}

/// "1 run", "2 runs".
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The decimals for some returns: one, or as many as give the largest three digits.
pub(crate) fn decimals(returns: impl IntoIterator<Item = f64>) -> usize {
    let largest = returns.into_iter().map(f64::abs).fold(0.0, f64::max);
    if largest > 0.0 { (2.0 - largest.log10().floor()).clamp(1.0, 20.0) as usize } else { 1 }
}

/// Returns that stand together, to the same decimal.
pub(crate) fn returns<const N: usize>(values: [f64; N]) -> [String; N] {
    let decimals = decimals(values);
    values.map(|value| format!("{value:.decimals$}"))
}

/// A size, to two significant digits.
pub(crate) fn significant(size: f64) -> String {
    format!("{size:.*}", if size > 0.0 { (1.99 - size.log10()).clamp(0.0, 9.0) as usize } else { 0 })
}
