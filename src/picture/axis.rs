//! An axis with round ticks.

use super::limits::Limits;

pub(super) struct Axis {
    low: f64,
    high: f64,
    spacing: f64,
}

impl Axis {
    /// Covers `values`, and a share `margin` more at each end that has no limit. `least_spacing` keeps counts whole, and
    /// `room` is the number of ticks that there is room for.
    pub fn over(
        values: impl Iterator<Item = f64>,
        limits: Limits,
        margin: f64,
        least_spacing: f64,
        room: f64,
    ) -> Self {
        let within =
            values.map(|value| value.max(limits.low.unwrap_or(value)).min(limits.high.unwrap_or(f64::MAX)));
        let ends =
            within.chain(limits.low).chain(limits.high).fold(None, |ends: Option<(f64, f64)>, value| {
                Some(ends.map_or((value, value), |(low, high)| (low.min(value), high.max(value))))
            });
        let (mut low, mut high) = ends.unwrap_or((0.0, 1.0));
        // Ticks that close together would need too many digits.
        let is_free = limits.low.is_none() || limits.high.is_none();
        if is_free && (high - low <= 1e-4 * high.abs().max(low.abs()) || high - low < 1e-12) {
            let reach = if high.abs() < 1e-9 { 1.0 } else { high.abs() / 10.0 };
            (low, high) = (low - reach, high + reach);
        }
        let rough = (high - low) / room.clamp(5.0, 7.0);
        let power = 10_f64.powf(rough.log10().floor());
        let spacing =
            [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|spacing| *spacing >= rough);
        let margin = margin * (high - low);
        Self {
            low: limits.low.unwrap_or(low - margin),
            high: limits.high.unwrap_or(high + margin),
            spacing: spacing.unwrap_or(10.0 * power).max(least_spacing),
        }
    }

    /// From 0 at the low end to 1 at the high end.
    pub fn place(&self, value: f64) -> f64 {
        (value - self.low) / (self.high - self.low)
    }

    /// Each tick's place and text.
    pub fn ticks(&self) -> Vec<(f64, String)> {
        let (first, last) = (
            (self.low / self.spacing - 1e-9).ceil() as i64,
            (self.high / self.spacing + 1e-9).floor() as i64,
        );
        let largest = self.low.abs().max(self.high.abs());
        let units = [(1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k")];
        let (_, unit, suffix) = units.into_iter().find(|unit| largest >= unit.0).unwrap_or((0.0, 1.0, ""));
        let decimals = (-(self.spacing / unit).log10() - 1e-9).ceil().max(0.0) as usize;
        let text = |value: f64| match value {
            0.0 => "0".to_owned(),
            _ if !(1e-4..1e12).contains(&largest) => format!("{:e}", value as f32),
            _ => format!("{:.decimals$}{suffix}", value / unit),
        };
        let values = (first..=last).map(|tick| tick as f64 * self.spacing);
        values.map(|value| (self.place(value), text(value).replace('-', "\u{2212}"))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticks(values: &[f64], least_spacing: f64) -> String {
        let ticks = Axis::over(values.iter().copied(), Limits::default(), 0.0, least_spacing, 7.0).ticks();
        ticks.into_iter().map(|tick| tick.1).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round_and_distinct_at_any_scale() {
        assert_eq!(ticks(&[0.0, 2.4e6], 0.0), "0 0.5M 1.0M 1.5M 2.0M");
        assert_eq!(ticks(&[-130.0, 290.0], 0.0), "\u{2212}100 0 100 200");
        assert_eq!(ticks(&[0.0061, 0.0099], 0.0), "0.007 0.008 0.009");
        assert_eq!(ticks(&[0.0, 3.0], 1.0), "0 1 2 3");
        assert_eq!(ticks(&[5.0], 0.0), "4.6 4.8 5.0 5.2 5.4");
        assert_eq!(ticks(&[], 0.0), "0 0.2 0.4 0.6 0.8 1.0");
        assert_eq!(ticks(&[0.0, 3e30], 0.0), "0 5e29 1e30 1.5e30 2e30 2.5e30 3e30");
    }
}
