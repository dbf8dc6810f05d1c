//! DAMS for control (Wang et al. 2020). A particle `z` scales the inputs of the policy's second layer
//! (eq. 3), and a flow draws particles from noise, given the task information Γ (eq. 2).
//!
//! There are three sources of Γ. [`score`] is the paper's: the policy gradient on a batch of episodes. In the other two
//! an encoder reads single transitions. [`posterior`] learns from the tasks' true values, and [`learned`] needs none.

mod exported;
mod learned;
mod marginal;
mod posterior;
pub(crate) mod score;
mod sequences;

use std::sync::Arc;

use quickpaw_envs::{Error, Settings, Spaces};

use self::learned::{Learned, LearnedConfig};
use self::posterior::TruePosterior;
use self::score::{SamplerKind, ScoreConfig};
use crate::belief::{BeliefSpec, Memory, ModelSchedule, Pools, Prior};
use crate::data::Column::{self, Action, Change, Observation, Reward, RewardChange};
use crate::learner::{BeliefConfig, Method};

/// Where Γ comes from.
#[derive(Clone, Copy, PartialEq)]
enum Context {
    Score,
    Learned,
    Posterior,
    /// The posterior if the tasks allow it. A config settles that before a run, and here it is the learned Γ.
    Auto,
}

/// The keys of both contexts that have an encoder.
#[derive(Debug, Clone, Copy)]
struct Shared {
    sampler: SamplerKind,
    within_episode: bool,
    explores: bool,
    /// Units in each hidden layer of the model.
    width: usize,
    schedule: ModelSchedule,
}

impl Shared {
    const COLUMNS: [Column; 5] = [Reward, Observation, Action, Change, RewardChange];

    fn read(table: &mut Settings, sampler: SamplerKind) -> Result<Self, Error> {
        Ok(Self {
            sampler,
            within_episode: table.network().flag("within_episode", true)?,
            explores: table.flag("explores", false)?,
            width: table.network().count("width", 64, 1..=1024)?,
            schedule: ModelSchedule::USUAL.overridden(table)?,
        })
    }

    fn row_size(spaces: &Spaces) -> usize {
        Column::size(&Self::COLUMNS, spaces)
    }

    fn spec(&self, memory: Memory, latents: usize) -> BeliefSpec {
        BeliefSpec {
            columns: Self::COLUMNS.into(),
            gates: true,
            within_episode: self.within_episode,
            explores: self.explores,
            ..BeliefSpec::new(memory, latents)
        }
    }
}

fn read_priors(table: &mut Settings) -> Result<Vec<Prior>, Error> {
    let is_valid =
        |priors: &Vec<Prior>| priors.len() <= Prior::MAX_VALUES && priors.iter().all(Prior::is_valid);
    table.checked("prior", vec![], "what a run records there", is_valid)
}

pub(super) fn method() -> Method {
    let mut method = Method::of_config("dams", |table, spaces| {
        let contexts = [
            ("auto", Context::Auto),
            ("posterior", Context::Posterior),
            ("learned", Context::Learned),
            ("score", Context::Score),
        ];
        let context = table.network().choice("context", Some(Context::Score), &contexts)?;
        let sampler = table.network().choice("sampler", Some(SamplerKind::Niaf), &SamplerKind::NAMES)?;
        let score = table.used_if(context == Context::Score, |table| ScoreConfig::read(table, sampler))?;
        let shared = table.used_if(context != Context::Score, |table| Shared::read(table, sampler))?;
        let is_learned = matches!(context, Context::Learned | Context::Auto);
        let learned = table.used_if(is_learned, |table| LearnedConfig::read(table, shared))?;
        let priors = if table.has("prior") { read_priors(table)? } else { vec![] };
        let forgets = table.has("forgets") && table.flag("forgets", false)?;
        if context == Context::Score {
            return Ok(Arc::new(score));
        }
        let episodes = 1 + table.count("inner_steps", 1, 0..=100)?;
        let pools = Pools::new(spaces.horizon, episodes, forgets);
        // The table of a method that is not in use has no prior.
        match is_learned || priors.is_empty() {
            true => BeliefConfig::build(|layout| Ok(Learned::new(learned, spaces, layout))),
            false => {
                BeliefConfig::build(|layout| Ok(TruePosterior::new(shared, priors, spaces, pools, layout)))
            }
        }
    });
    // The particles adapt, so the weights need not.
    method.defaults.step.rate = 0.0;
    method.defaults.inner_gae_lambda = 0.9;
    method
}
