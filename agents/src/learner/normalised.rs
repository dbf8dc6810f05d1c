//! Any agent, seeing observations that are standardised by all that it has met in training.

use std::sync::Arc;

use quickpaw_envs::Error;

use super::{Adapted, Agent};
use crate::data::ReplayBuffer;
use crate::optim::Diagnostics;
use crate::rollout::{Actor, Collector, ColumnSums, Normaliser, Standardiser};
use crate::tensors::{Loader, Saver, Tensors};

const PREFIX: &str = "observation";

pub(crate) struct Normalised {
    pub agent: Box<dyn Agent>,
    pub standardiser: Arc<Standardiser>,
}

impl Normalised {
    fn with_statistics(&self, state: Tensors) -> Tensors {
        let mut saver = Saver { tensors: state, is_lean: false };
        self.standardiser.save(PREFIX, &mut saver);
        saver.tensors
    }

    fn normaliser(&self) -> Normaliser {
        Normaliser { standardiser: self.standardiser.clone(), seen: ColumnSums::default() }
    }
}

impl Agent for Normalised {
    /// The statistics hold still through an iteration, so that ratios and the KL are exact.
    fn train(&mut self, collector: &mut Collector) -> Result<Diagnostics, Error> {
        collector.normaliser = Some(self.normaliser());
        let diagnostics = self.agent.train(collector)?;
        if let Some(Normaliser { seen, .. }) = collector.normaliser.take() {
            Arc::make_mut(&mut self.standardiser).update(&seen, 0.0);
        }
        Ok(diagnostics)
    }

    fn adapt(&self, collector: &mut Collector, steps: usize, episodes: usize) -> Result<Vec<Actor>, Error> {
        collector.normaliser = Some(self.normaliser());
        let actors = self.agent.adapt(collector, steps, episodes);
        collector.normaliser = None;
        let mut actors = actors?;
        actors.iter_mut().for_each(|actor| actor.normaliser = Some(self.standardiser.clone()));
        Ok(actors)
    }

    fn adapt_further(
        &self,
        collector: &mut Collector,
        before: &Adapted,
        episodes: usize,
    ) -> Option<Result<Adapted, Error>> {
        collector.normaliser = Some(self.normaliser());
        let mut adapted = self.agent.adapt_further(collector, before, episodes);
        collector.normaliser = None;
        if let Some(Ok(adapted)) = &mut adapted {
            adapted.actor.normaliser = Some(self.standardiser.clone());
        }
        adapted
    }

    fn state(&self) -> Tensors {
        self.with_statistics(self.agent.state())
    }

    fn lean_state(&self) -> Tensors {
        self.with_statistics(self.agent.lean_state())
    }

    fn restore(&mut self, state: &Tensors) -> Result<(), Error> {
        let mut loader = Loader::new(state);
        Arc::make_mut(&mut self.standardiser).load(PREFIX, &mut loader)?;
        self.agent.restore(&loader.rest())
    }

    fn replay_buffer(&mut self) -> Option<&mut ReplayBuffer> {
        self.agent.replay_buffer()
    }
}
