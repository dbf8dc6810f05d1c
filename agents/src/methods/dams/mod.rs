//! DAMS for control (Wang et al. 2020). A particle `z` scales the inputs of the policy's second layer
//! (eq. 3), and a flow draws particles from noise, given the task information Γ (eq. 2).
//!
//! There are two sources of Γ. [`score`] is the paper's: the policy gradient on a batch of episodes.
//! [`learned`] is ours: a belief that an encoder forms from single transitions.

mod learned;
pub(crate) mod score;
mod sequences;

use std::sync::Arc;

use self::learned::{Learned, LearnedConfig};
use self::score::{SamplerKind, ScoreConfig};
use crate::learner::{BeliefConfig, Method};

/// Where Γ comes from.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    Score,
    Learned,
}

pub(super) fn method() -> Method {
    let mut method = Method::of_config("dams", |table, spaces| {
        let contexts = [("score", Context::Score), ("learned", Context::Learned)];
        let context = table.network().choice("context", Some(Context::Score), &contexts)?;
        let sampler = table.network().choice("sampler", Some(SamplerKind::Niaf), &SamplerKind::NAMES)?;
        let score = table.used_if(context == Context::Score, |table| ScoreConfig::read(table, sampler))?;
        let learned =
            table.used_if(context == Context::Learned, |table| LearnedConfig::read(table, sampler))?;
        match context {
            Context::Score => Ok(Arc::new(score)),
            Context::Learned => {
                let episodes = 1 + table.count("inner_steps", 1, 0..=100)?;
                BeliefConfig::build(|layout| Ok(Learned::new(learned, spaces, episodes, layout)))
            }
        }
    });
    // The particles adapt, so the weights need not.
    method.defaults.step.rate = 0.0;
    method.defaults.inner_gae_lambda = 0.9;
    method
}
