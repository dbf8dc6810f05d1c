//! The printed width of a picture.

use std::ops::RangeInclusive;
use std::str::FromStr;

/// Units of a picture to the inch.
pub(super) const UNITS_PER_INCH: f64 = 100.0;
/// How many of each make an inch. A point is TeX's, as `\the\columnwidth` prints it, and `bp` is PDF's.
const LENGTHS: [(&str, f64); 5] = [("in", 1.0), ("cm", 2.54), ("mm", 25.4), ("pt", 72.27), ("bp", 72.0)];
const INCHES: RangeInclusive<f64> = 1.5..=40.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Width {
    pub(super) inches: f64,
}

impl FromStr for Width {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase().replace(',', ".");
        let inches = LENGTHS.into_iter().find_map(|(unit, per_inch)| {
            Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? / per_inch)
        });
        match inches {
            Some(inches) if INCHES.contains(&inches) => Ok(Self { inches }),
            Some(_) => Err(format!("expected {}in to {}in", INCHES.start(), INCHES.end())),
            None => Err("expected a number and one of the units in, cm, mm, pt and bp, such as 3.3in".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_width_needs_a_unit_and_has_limits() {
        for text in ["2in", " 5,08 CM", "50.8mm", "144.54pt", "144bp"] {
            assert!((text.parse::<Width>().unwrap().inches - 2.0).abs() < 1e-12, "{text}");
        }
        for text in ["3.3", "in", "1in", "-3in", "nanin", "41in", "3px"] {
            assert!(text.parse::<Width>().is_err(), "{text}");
        }
    }
}
