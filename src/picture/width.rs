//! The printed width of a picture, and the size of its text.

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

/// The size of a picture's text in print.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct FontSize {
    /// In units of the picture.
    pub(super) em: f64,
}

impl FromStr for FontSize {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_lowercase().replace(',', ".");
        let points = text.trim_end_matches("pt").trim().parse::<f64>().ok();
        let points = points.filter(|points| (5.0..=48.0).contains(points));
        // It is rounded up, so that it is never under a publisher's least.
        let size = points.map(|points| Self { em: (points * UNITS_PER_INCH / 0.72).ceil() / 100.0 });
        size.ok_or("expected 5pt to 48pt")
    }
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
