//! Parsers for the flags that several studies have.

/// Accepts whole numbers from 1 to `most`.
pub(super) fn up_to(most: u64) -> clap::builder::RangedU64ValueParser<usize> {
    (1..=most).into()
}

pub(super) fn parse_rate(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|rate| (1e-9..=10.0).contains(rate))
        .ok_or("expected a number from 1e-9 to 10".into())
}

pub(super) fn parse_share(text: &str) -> Result<f64, String> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("expected 0 to 1".into())
}
