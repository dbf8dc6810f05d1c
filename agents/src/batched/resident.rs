//! The batches of several tasks on a device, padded to one shape.

use std::sync::{Arc, Weak};

use quickpaw_bayes::{Device, Stored};

use crate::Samples;
use crate::backend::Job;
use crate::network::Network;

/// Each stack is `[task, row, …]`. Every episode is padded to the longest, and every task to the
/// most episodes. The padding has no weight.
pub(super) struct Resident {
    pub device: Device,
    /// Of the samples that it holds.
    owners: Vec<Weak<()>>,
    pub episodes: usize,
    pub steps: usize,
    pub observations: Stored,
    /// A discrete action is a row of zeros with a single 1.
    pub actions: Stored,
    /// Of the policy that acted. The log-std has one row.
    pub means: Stored,
    pub log_std: Option<Stored>,
    /// 1, or 0 in the padding.
    pub mask: Stored,
    /// What each row counts in its task's mean, and that times its advantage.
    pub shares: Stored,
    pub advantages: Stored,
}

impl Resident {
    pub fn new(device: &Device, network: &Network, jobs: &[Job]) -> Self {
        let all = || jobs.iter().map(|job| job.samples);
        let episodes = all().map(|samples| samples.episodes.len()).max().unwrap_or(1);
        let steps = all().flat_map(|samples| &samples.episodes).map(|rows| rows.len()).max().unwrap_or(1);
        let store = |width: usize, cell: &dyn Fn(&Samples, usize, usize) -> f64| {
            let mut values = vec![0.0; jobs.len() * episodes * steps * width];
            for (samples, values) in all().zip(values.chunks_exact_mut(episodes * steps * width)) {
                for (rows, values) in samples.episodes.iter().zip(values.chunks_exact_mut(steps * width)) {
                    for (row, values) in rows.clone().zip(values.chunks_exact_mut(width)) {
                        values
                            .iter_mut()
                            .enumerate()
                            .for_each(|(column, value)| *value = cell(samples, row, column));
                    }
                }
            }
            device.store(&values, [jobs.len(), episodes * steps, width])
        };
        let seen = network.observation_size();
        let taken = network.action_size();
        let log_std: Vec<_> = all().flat_map(|samples| &samples.log_std).copied().collect();
        Self {
            device: device.clone(),
            owners: all().map(|samples| Arc::downgrade(&samples.identity)).collect(),
            episodes,
            steps,
            observations: store(seen, &|samples, row, column| {
                samples.observations[row * seen + column].into()
            }),
            actions: store(taken, &|samples, row, column| match network.is_categorical {
                true => f64::from(samples.actions[row] as usize == column),
                false => samples.actions[row * taken + column].into(),
            }),
            means: store(taken, &|samples, row, column| samples.means[row * taken + column].into()),
            log_std: (!network.is_categorical).then(|| device.store(&log_std, [jobs.len(), 1, taken])),
            mask: store(1, &|_, _, _| 1.0),
            shares: store(1, &|samples, _, _| 1.0 / samples.rows() as f64),
            advantages: store(1, &|samples, row, _| {
                f64::from(samples.advantages[row]) / samples.rows() as f64
            }),
        }
    }

    pub fn holds(&self, jobs: &[Job]) -> bool {
        self.owners.iter().map(Weak::as_ptr).eq(jobs.iter().map(|job| Arc::as_ptr(&job.samples.identity)))
    }

    /// Whether its samples still exist.
    pub fn is_alive(&self) -> bool {
        self.owners.iter().all(|owner| owner.strong_count() > 0)
    }
}
