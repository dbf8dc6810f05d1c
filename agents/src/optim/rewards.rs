//! The units of rewards, which no result should depend on.

use quickpaw_envs::Error;

use crate::rollout::{ColumnSums, Episode, Standardiser};
use crate::tensors::{Loader, Saver};

/// The statistics of all rewards so far, and of the lengths of their episodes.
pub(super) struct RewardStatistics {
    rewards: Standardiser,
    lengths: Standardiser,
}

impl RewardStatistics {
    pub fn new() -> Self {
        Self { rewards: Standardiser::new(1), lengths: Standardiser::new(1) }
    }

    pub fn update<'a>(&mut self, episodes: impl IntoIterator<Item = &'a Episode>) {
        let [mut rewards, mut lengths] = [(); 2].map(|()| ColumnSums::default());
        for episode in episodes {
            rewards.add_rows(&episode.rewards, 1);
            lengths.add_rows(&[episode.rewards.len() as f32], 1);
        }
        self.rewards.update(&rewards, 0.0);
        self.lengths.update(&lengths, 0.0);
    }

    /// What may be taken from every reward: the mean, as long as all episodes have been equally long. Otherwise a
    /// constant is what going on is worth.
    pub fn offset(&self) -> f32 {
        if self.lengths.moments(0).deviation == 0.0 { self.rewards.moments(0).mean } else { 0.0 }
    }

    /// What gives the rest a root mean square of 1.
    pub fn factor(&self) -> f32 {
        let moments = self.rewards.moments(0);
        Some((moments.mean - self.offset()).hypot(moments.deviation))
            .filter(|&size| size > 1e-12)
            .map_or(1.0, f32::recip)
    }

    pub fn save(&self, name: &str, saver: &mut Saver) {
        self.rewards.save(&format!("{name}.rewards"), saver);
        self.lengths.save(&format!("{name}.lengths"), saver);
    }

    pub fn load(&mut self, name: &str, loader: &mut Loader) -> Result<(), Error> {
        self.rewards.load(&format!("{name}.rewards"), loader)?;
        self.lengths.load(&format!("{name}.lengths"), loader)
    }
}
