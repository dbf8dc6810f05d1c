//! `[policy]`'s rules for the noise of the actions.

use quickpaw_envs::{Error, Settings};
use toml::Value;

/// Where the bounds of a bounded std start, unless `initial_std` lies outside them, and the share of each that is
/// left at the end. A walker needs the noise near its cap to find its knees, and a cheetah that starts there falls on its back.
const FLOOR: f64 = 0.25;
const FLOOR_LEFT: f64 = 0.2;
const CAP: f64 = 1.0;
const CAP_LEFT: f64 = 0.1;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Noise {
    pub initial_std: f64,
    final_std: FinalStd,
    /// The weight of the entropy beside standardised advantages.
    entropy_bonus: f64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum FinalStd {
    Learned,
    /// Learned between a floor and a cap. Those and the entropy's weight fall with the schedule.
    Bounded,
    /// It falls to this in a straight line over the budget, whatever was learned.
    At(f64),
}

impl Noise {
    pub fn read(policy: &mut Settings) -> Result<Self, Error> {
        let stds = 1e-4..=100.0;
        let initial_std = policy.number("initial_std", 1.0, stds.clone())?;
        let parse = |value: &Value| match value.as_str() {
            Some("learned") => Some(FinalStd::Learned),
            Some("bounded") => Some(FinalStd::Bounded),
            _ => value.clone().try_into().ok().filter(|std| stds.contains(std)).map(FinalStd::At),
        };
        let expected = "\"bounded\", \"learned\", or a number from 0.0001 to 100";
        let given =
            policy.checked("final_std", "learned".into(), expected, |value| parse(value).is_some())?;
        Ok(Self {
            initial_std,
            final_std: parse(&given).expect("it was checked"),
            entropy_bonus: policy.number("entropy_bonus", 0.0, 0.0..=10.0)?,
        })
    }

    /// Whether it follows the budget under any schedule.
    pub fn has_own_schedule(&self) -> bool {
        matches!(self.final_std, FinalStd::At(_))
    }

    /// The entropy's weight, where the schedule has this `share` left.
    pub fn entropy_bonus(&self, share: f64) -> f32 {
        (self.entropy_bonus * if self.final_std == FinalStd::Bounded { share } else { 1.0 }) as f32
    }

    /// Holds `log_std` to the rule, once `progress` of the budget is spent.
    pub fn constrain(&self, log_std: &mut [f32], progress: f64, share: f64) {
        match self.final_std {
            FinalStd::Learned => {}
            FinalStd::At(std) => {
                log_std.fill((self.initial_std + progress * (std - self.initial_std)).ln() as f32)
            }
            FinalStd::Bounded => {
                let bound = |first: f64, left: f64| (first * (left + (1.0 - left) * share)).ln() as f32;
                let mean = log_std.iter().sum::<f32>() / log_std.len() as f32;
                let lift = (bound(FLOOR.min(self.initial_std), FLOOR_LEFT) - mean).max(0.0);
                let cap = bound(CAP.max(self.initial_std), CAP_LEFT);
                log_std.iter_mut().for_each(|own| *own = (*own + lift).min(cap));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bounded_std_is_lifted_as_a_whole_and_capped_one_by_one() {
        let noise = Noise { initial_std: 0.25, final_std: FinalStd::Bounded, entropy_bonus: 0.0 };
        for (share, stds, expected) in
            [(1.0, [0.05, 0.2], [0.125, 0.5]), (1.0, [0.3, 2.0], [0.3, 1.0]), (0.0, [0.05, 0.9], [0.05, 0.1])]
        {
            let mut log_std = stds.map(f32::ln);
            noise.constrain(&mut log_std, 1.0 - share, share);
            assert!(
                log_std.iter().zip(expected).all(|(found, expected)| (found.exp() - expected).abs() < 1e-6),
                "{log_std:?}"
            );
        }
    }
}
