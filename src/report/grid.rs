//! `--grid`: evenly spaced values of one variable of the task.

use std::str::FromStr;

use super::group::Group;
use crate::evaluation::EvalSettings;
use crate::picture::Shade;

const MAX_VALUES: usize = 1000;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Grid {
    pub(super) name: String,
    values: Vec<f64>,
}

impl FromStr for Grid {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let read = || {
            let (name, range) = text.rsplit_once('=')?;
            let [low, high, count] = *range.split(':').map(str::trim).collect::<Vec<_>>() else {
                return None;
            };
            let end = |text: &str| text.parse().ok().filter(|end: &f64| (*end as f32).is_finite());
            Some((name.trim(), end(low)?..end(high)?, count.parse::<usize>().ok()?))
        };
        let (name, range, count) = read().ok_or("expected NAME=LOW:HIGH:COUNT, such as goal=0:4:17")?;
        if range.is_empty() || !(2..=MAX_VALUES).contains(&count) {
            return Err(format!("expected LOW below HIGH, and a COUNT of 2 to {MAX_VALUES}"));
        }
        let value =
            |at: usize| (range.start * (count - 1 - at) as f64 + range.end * at as f64) / (count - 1) as f64;
        Ok(Self { name: name.to_owned(), values: (0..count).map(value).collect() })
    }
}

impl Grid {
    /// `settings` with at least as many tasks, spread evenly over the grid.
    pub(super) fn applied_to(&self, settings: &EvalSettings) -> EvalSettings {
        let fixed = settings.task_values.first().cloned().unwrap_or_default();
        let with = |&value: &f64| [fixed.clone(), vec![(self.name.clone(), value)]].concat();
        EvalSettings {
            tasks: settings.tasks.next_multiple_of(self.values.len()),
            task_values: self.values.iter().map(with).collect(),
            ..settings.clone()
        }
    }

    /// The values that all `groups` were trained on, as far as the grid has them.
    pub(super) fn training_range(&self, groups: &[Group]) -> Option<Shade> {
        let ranges: Option<Vec<_>> =
            groups.iter().map(|group| group.runs[0].trained.training_range(&self.name)).collect();
        let ranges = ranges?;
        let mut ends = [self.values[0], self.values[self.values.len() - 1]];
        ranges.iter().for_each(|[low, high]| ends = [ends[0].max(*low), ends[1].min(*high)]);
        let is_shared = ranges.iter().all(|range| *range == ranges[0]);
        let label = if is_shared { "training range" } else { "training range of all" };
        (ends[0] <= ends[1]).then(|| Shade { label: label.into(), ends })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grid_has_both_ends_and_round_values() {
        let grid: Grid = " goal = -1 : 1 : 11".parse().unwrap();
        assert_eq!(grid.name, "goal");
        assert_eq!(grid.values, [-1.0, -0.8, -0.6, -0.4, -0.2, 0.0, 0.2, 0.4, 0.6, 0.8, 1.0]);
        for text in
            ["goal", "goal=0:4", "goal=4:0:3", "goal=0:4:1", "goal=0:inf:3", "goal=0:4:1001", "goal=0:4:0.5"]
        {
            assert!(text.parse::<Grid>().is_err(), "{text}");
        }
    }
}
