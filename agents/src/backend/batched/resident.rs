//! The batches of several tasks on a device, padded to one shape.

use std::sync::{Arc, Weak};

use quickpaw_nn::{Device, Stored};

use crate::backend::TaskBatch;
use crate::data::Samples;
use crate::policy::{ActionKind, Network};

/// Each stack is `[task, row, …]`. Every episode is padded to the longest, and every task to the
/// most episodes. The padding has no weight.
pub(super) struct Resident {
    pub device: Device,
    /// The identities of the samples that it holds.
    owners: Vec<Weak<()>>,
    pub episodes: usize,
    pub steps: usize,
    pub observations: Stored,
    /// A discrete action is a row of zeros with a single 1.
    pub actions: Stored,
    /// The outputs and the log-std of the policy that acted. The log-std has one row.
    pub means: Stored,
    pub log_std: Option<Stored>,
    /// What each row counts in its task's mean, and that times its advantage.
    pub shares: Stored,
    pub advantages: Stored,
}

impl Resident {
    pub fn new(device: &Device, network: &Network, batches: &[TaskBatch]) -> Self {
        let all = || batches.iter().map(|batch| batch.samples);
        let episodes = all().map(|samples| samples.episodes.len()).max().unwrap_or(1);
        let steps = all().flat_map(|samples| &samples.episodes).map(|rows| rows.len()).max().unwrap_or(1);
        let store = |width: usize, cell: &dyn Fn(&Samples, usize, usize) -> f64| {
            let mut values = vec![0.0; batches.len() * episodes * steps * width];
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
            device.store(values, [batches.len(), episodes * steps, width])
        };
        let input_size = network.input_size();
        let output_size = network.output_size();
        let log_std: Vec<_> = all().flat_map(|samples| &samples.log_std).copied().collect();
        Self {
            device: device.clone(),
            owners: all().map(|samples| Arc::downgrade(&samples.identity)).collect(),
            episodes,
            steps,
            observations: store(input_size, &|samples, row, column| {
                samples.inputs[row * input_size + column].into()
            }),
            actions: store(
                output_size,
                &|samples, row, column| match network.actions == ActionKind::Discrete {
                    true => f64::from(samples.actions[row] as usize == column),
                    false => samples.actions[row * output_size + column].into(),
                },
            ),
            means: store(output_size, &|samples, row, column| {
                samples.outputs[row * output_size + column].into()
            }),
            log_std: (network.actions == ActionKind::Continuous)
                .then(|| device.store(log_std, [batches.len(), 1, output_size])),
            shares: store(1, &|samples, _, _| 1.0 / samples.rows() as f64),
            advantages: store(1, &|samples, row, _| {
                f64::from(samples.advantages[row]) / samples.rows() as f64
            }),
        }
    }

    pub fn holds(&self, batches: &[TaskBatch]) -> bool {
        self.owners
            .iter()
            .map(Weak::as_ptr)
            .eq(batches.iter().map(|batch| Arc::as_ptr(&batch.samples.identity)))
    }

    /// Whether its samples still exist.
    pub fn is_alive(&self) -> bool {
        self.owners.iter().all(|owner| owner.strong_count() > 0)
    }
}
