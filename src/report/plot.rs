//! The kinds of plot.

use std::convert::Infallible;
use std::str::FromStr;

use quickpaw_agents::is_success;
use quickpaw_envs::suggestion;

use super::group::{Group, Section};
use crate::Error;
use crate::trainer::FIXED_COLUMNS;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Plot {
    Returns,
    Time,
    Adaptation,
    AdaptedSuccess,
    Episodes,
    Experience,
    Goal,
    Test,
    Belief,
    Particles,
    Posterior,
    Calibration,
    /// Of `progress.csv`.
    Column(String),
}

const NAMED: [(&str, Plot); 12] = [
    ("returns", Plot::Returns),
    ("time", Plot::Time),
    ("adaptation", Plot::Adaptation),
    ("adapted_success", Plot::AdaptedSuccess),
    ("episodes", Plot::Episodes),
    ("experience", Plot::Experience),
    ("goal", Plot::Goal),
    ("test", Plot::Test),
    ("belief", Plot::Belief),
    ("particles", Plot::Particles),
    ("posterior", Plot::Posterior),
    ("calibration", Plot::Calibration),
];
/// Every agent of ours logs these columns.
const USUAL_COLUMNS: [&str; 2] = ["kl", "entropy"];

impl FromStr for Plot {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let name = text.trim().to_lowercase();
        Ok(NAMED.into_iter().find(|named| named.0 == name).map_or(Self::Column(name), |named| named.1))
    }
}

impl Plot {
    pub(super) fn name(&self) -> &str {
        match self {
            Self::Column(name) => name,
            _ => NAMED.iter().find(|named| named.1 == *self).map_or("", |named| named.0),
        }
    }

    pub(super) fn is_against_env_steps(&self) -> bool {
        matches!(self, Self::Returns | Self::Test | Self::Column(_))
    }

    /// Whether it is drawn from the logs, and needs no evaluation.
    pub(super) fn is_of_training(&self) -> bool {
        self.is_against_env_steps() || *self == Self::Time
    }

    pub(super) fn shows_returns(&self) -> bool {
        match self {
            Self::Column(name) => name.starts_with("return_"),
            Self::AdaptedSuccess | Self::Belief | Self::Particles | Self::Posterior | Self::Calibration => {
                false
            }
            _ => true,
        }
    }

    /// The plots of a whole report.
    pub(super) fn all(sections: &[Section]) -> Vec<Self> {
        let mut plots = vec![Self::Returns, Self::Time, Self::Adaptation, Self::Experience, Self::Goal];
        let successes = columns(sections).into_iter().filter(|name| is_success(name));
        plots.extend(USUAL_COLUMNS.into_iter().chain(successes).map(|name| Self::Column(name.into())));
        plots.extend([Self::AdaptedSuccess, Self::Test, Self::Posterior, Self::Calibration, Self::Belief]);
        let is_one_shot = |group: &Group| group.runs[0].config.learner.episodes() == 1;
        if sections.iter().flat_map(|section| &section.groups).any(is_one_shot) {
            plots.extend([Self::Episodes, Self::Particles]);
        }
        plots
    }

    /// Refuses a column that no run has. A number of the environment's may go without its `info_`.
    pub(super) fn found_in(self, sections: &[Section]) -> Result<Self, Error> {
        let Self::Column(name) = &self else { return Ok(self) };
        let columns = columns(sections);
        let spellings = [name.clone(), format!("info_{name}"), format!("info_is_{name}")];
        let found = spellings.into_iter().find(|spelling| columns.contains(&&**spelling));
        found.map(Self::Column).ok_or_else(|| {
            let plots = NAMED.map(|named| named.0);
            Error::Input(format!(
                "--plot is `{name:.80}`: expected one of {}, or a column of progress.csv: {}{}",
                plots.join(", "),
                columns.join(", "),
                suggestion(name, &[&plots[..], &columns].concat())
            ))
        })
    }
}

/// The columns that the runs have, each once.
fn columns<'a>(sections: &'a [Section]) -> Vec<&'a str> {
    let mut columns = [&FIXED_COLUMNS[..], &USUAL_COLUMNS].concat();
    let histories = sections.iter().flat_map(|section| &section.groups).flat_map(|group| &group.histories);
    for (name, _) in histories.flat_map(|rows| rows.iter()).flat_map(|row| &row.diagnostics) {
        if !columns.contains(&&**name) {
            columns.push(name);
        }
    }
    columns
}
