//! Any agent, seeing observations that are standardised by all that it has met in training.

use std::sync::Arc;

use quickpaw_envs::Error;

use crate::agent::{gather, scatter};
use crate::standardiser::{Standardiser, Tally};
use crate::{Actor, Agent, Arena, Diagnostics, Tensors};

const PREFIX: &str = "observation";

pub(crate) struct Normalised {
    pub agent: Box<dyn Agent>,
    pub standardiser: Arc<Standardiser>,
}

impl Agent for Normalised {
    /// The statistics hold still through an iteration, so that ratios and the KL are exact.
    fn train(&mut self, arena: &mut Arena) -> Result<Diagnostics, Error> {
        arena.normaliser = Some((self.standardiser.clone(), Tally::default()));
        let diagnostics = self.agent.train(arena)?;
        if let Some((_, tally)) = arena.normaliser.take() {
            Arc::make_mut(&mut self.standardiser).update(&tally, 0.0);
        }
        Ok(diagnostics)
    }

    fn adapt(&self, arena: &mut Arena, steps: usize, episodes: usize) -> Result<Vec<Actor>, Error> {
        arena.normaliser = Some((self.standardiser.clone(), Tally::default()));
        let actors = self.agent.adapt(arena, steps, episodes);
        arena.normaliser = None;
        Ok(actors?
            .into_iter()
            .map(|actor| Actor { normaliser: Some(self.standardiser.clone()), ..actor })
            .collect())
    }

    fn state(&self) -> Tensors {
        let own = scatter(&self.standardiser.blocks(PREFIX), &self.standardiser.values());
        self.agent.state().into_iter().chain(own).collect()
    }

    fn restore(&mut self, state: &Tensors) -> Result<(), Error> {
        let blocks = self.standardiser.blocks(PREFIX);
        let (own, rest): (Tensors, Tensors) =
            state.clone().into_iter().partition(|(name, _)| blocks.iter().any(|block| block.0 == *name));
        self.standardiser = Arc::new(Standardiser::from_values(&gather(&blocks, &own)?));
        self.agent.restore(&rest)
    }
}
