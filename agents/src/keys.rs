//! Kinds of value that several tables of a config have.

use std::ops::RangeInclusive;

use quickpaw_envs::{Error, Settings};
use toml::Value;

/// Reads a number within `range`, or `word` for `None`.
pub(crate) fn number_or(
    table: &mut Settings,
    key: &str,
    word: &str,
    default: Option<f64>,
    range: RangeInclusive<f64>,
) -> Result<Option<f64>, Error> {
    let number = |value: &Value| value.as_float().or(value.as_integer().map(|whole| whole as f64));
    let is_valid =
        |value: &Value| number(value).map_or(value.as_str() == Some(word), |own| range.contains(&own));
    let expected = format!("\"{word}\", or a number from {} to {}", range.start(), range.end());
    Ok(number(&table.checked(key, default.map_or(word.into(), Value::from), &expected, is_valid)?))
}
