//! How well a posterior holds the truth.

use std::collections::BTreeMap;

use quickpaw_agents::Draws;
use quickpaw_envs::Task;
use serde::Serialize;

use crate::statistics::mean;

/// The draws that stand for a posterior.
pub(crate) const DRAWS: usize = 400;
/// The ends and the middle of the 90% interval.
pub(crate) const INTERVAL: [f64; 3] = [0.05, 0.5, 0.95];

/// The posterior of one value as episodes end, in the mean over them.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PosteriorFit {
    /// How often the 90% interval holds the truth. For one of a few choices, how often the likeliest is right.
    pub coverage: f64,
    /// The width of that interval, in the value's own units.
    pub width: f64,
    /// The distance from the median to the truth.
    pub error: f64,
    /// For a choice, the probability that the agent gives the likeliest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claimed: Option<f64>,
}

pub(super) type Fits = BTreeMap<String, PosteriorFit>;

impl PosteriorFit {
    /// That of each value of a `posterior` that the `task` has.
    pub(super) fn of(posterior: &[Draws], task: &Task) -> Fits {
        let fit = |draws: &Draws| {
            let truth = *task.values.get(&draws.name)?;
            let [low, median, high] = draws.quantiles(INTERVAL);
            let likeliest = draws.is_choice.then(|| draws.likeliest());
            let is_covered = likeliest.map_or((low..=high).contains(&truth), |(value, _)| value == truth);
            let claimed = likeliest.map(|(_, share)| share);
            Some((
                draws.name.clone(),
                Self {
                    coverage: is_covered.into(),
                    width: high - low,
                    error: (median - truth).abs(),
                    claimed,
                },
            ))
        };
        posterior.iter().filter_map(fit).collect()
    }

    pub(super) fn means(all: &[Fits]) -> Fits {
        let of_value = |(name, first): (&String, &Self)| {
            let mean =
                |part: fn(&Self) -> Option<f64>| mean(all.iter().filter_map(|fits| part(fits.get(name)?)));
            let fit = Self {
                coverage: mean(|fit| Some(fit.coverage)),
                width: mean(|fit| Some(fit.width)),
                error: mean(|fit| Some(fit.error)),
                claimed: first.claimed.map(|_| mean(|fit| fit.claimed)),
            };
            (name.clone(), fit)
        };
        all.first().into_iter().flatten().map(of_value).collect()
    }
}
