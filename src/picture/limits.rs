//! Where an axis starts and ends.

use std::str::FromStr;

use crate::spreadsheet::dialect::number;

/// An end that is not given follows the points.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Limits {
    pub(super) low: Option<f64>,
    pub(super) high: Option<f64>,
}

impl Limits {
    /// From 0 to 1, with room for the marks at both.
    pub const RATE: Self = Self { low: Some(-0.03), high: Some(1.03) };

    pub(super) fn contains(self, value: f64) -> bool {
        self.low.is_none_or(|low| low <= value) && self.high.is_none_or(|high| value <= high)
    }

    /// These ends, and where there is none that of `other`.
    pub fn or(self, other: Self) -> Self {
        let both = Self { low: self.low.or(other.low), high: self.high.or(other.high) };
        if both.is_ordered() { both } else { self }
    }

    fn is_ordered(self) -> bool {
        self.low.zip(self.high).is_none_or(|(low, high)| high - low > 1e-9 * low.abs().max(1e-3))
    }
}

impl FromStr for Limits {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let end = |text: &str| match text.trim() {
            "" => Some(None),
            text => number(text, false).map(Some),
        };
        let limits =
            text.split_once(':').and_then(|(low, high)| Some(Self { low: end(low)?, high: end(high)? }));
        limits
            .filter(|limits| limits.is_ordered())
            .ok_or("expected LOW:HIGH in rising order, such as -100:0 or 0:2e6; either may be left out")
    }
}
