//! The settings that every method has.

use quickpaw_envs::{Error, Settings, Spaces};
use quickpaw_nn::Activation;

use crate::backend::Objective;
use crate::data::Gae;
use crate::keys::number_or;
use crate::optim::InnerStep;
use crate::policy::read_widths;

const OBJECTIVES: [(&str, Objective); 2] =
    [("log-likelihood", Objective::LogLikelihood), ("ratio", Objective::Ratio)];

/// The keys that `[agent]` and every method's own table have in common.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct AgentConfig {
    pub hidden: Vec<usize>,
    pub activation: Activation,
    pub normalize_observations: bool,
    /// Whether a belief or a memory reads the rewards.
    pub sees_reward: bool,
    pub step: InnerStep,
    /// The adaptation steps in training.
    pub inner_steps: usize,
    /// The rate of later steps, unless the method is to choose it.
    eval_lr: Option<f64>,
    pub inner_gae_lambda: f64,
    pub gae_lambda: f64,
    pub discount: f64,
    /// `value.horizon`.
    pub knows_horizon: bool,
}

impl Default for AgentConfig {
    fn default() -> Self {
        let step = InnerStep { rate: 0.1, objective: Objective::LogLikelihood, first_order: false };
        Self {
            hidden: vec![100, 100],
            activation: Activation::Relu,
            normalize_observations: false,
            sees_reward: true,
            step,
            inner_steps: 1,
            eval_lr: None,
            inner_gae_lambda: 1.0,
            gae_lambda: 1.0,
            discount: 0.99,
            knows_horizon: false,
        }
    }
}

/// 0.8 for a step of 0.05 s or more. A robot with shorter steps looks as far ahead in time.
fn usual_lambda(spaces: &Spaces) -> f64 {
    0.8_f64.powf(spaces.step_seconds.map_or(1.0, |seconds| (seconds / 0.05).min(1.0)))
}

impl AgentConfig {
    /// These settings, overridden by what `table` gives.
    pub fn overridden(self, table: &mut Settings, spaces: &Spaces) -> Result<Self, Error> {
        Ok(Self {
            hidden: read_widths(table, self.hidden, 1)?,
            activation: table.network().choice("activation", Some(self.activation), &Activation::NAMES)?,
            normalize_observations: table
                .network()
                .flag("normalize_observations", self.normalize_observations)?,
            sees_reward: (table.optional("sees_reward", |table, key| table.network().flag(key, true))?)
                .unwrap_or(self.sees_reward),
            step: InnerStep {
                rate: table.number("inner_lr", self.step.rate, 0.0..=100.0)?,
                objective: table.choice("inner_objective", Some(self.step.objective), &OBJECTIVES)?,
                first_order: table.flag("first_order", self.step.first_order)?,
            },
            inner_steps: table.count("inner_steps", self.inner_steps, 0..=100)?,
            eval_lr: number_or(table, "eval_lr", "auto", self.eval_lr, 0.0..=100.0)?,
            inner_gae_lambda: table.number("inner_gae_lambda", self.inner_gae_lambda, 0.0..=1.0)?,
            gae_lambda: number_or(table, "gae_lambda", "auto", Some(self.gae_lambda), 0.0..=1.0)?
                .unwrap_or(usual_lambda(spaces)),
            knows_horizon: self.knows_horizon,
            discount: table.number("discount", self.discount, 0.0..=1.0)?,
        })
    }

    /// For the batches that improve the policy.
    pub fn gae(&self) -> Gae {
        Gae { discount: self.discount, lambda: self.gae_lambda, knows_horizon: self.knows_horizon }
    }

    /// For those that a policy gradient adapts on.
    pub fn inner_gae(&self) -> Gae {
        Gae { lambda: self.inner_gae_lambda, ..self.gae() }
    }

    /// The rate of the inner step after `done` others. Beyond the steps of training it is `eval_lr`, or else
    /// `usual_share` of their rate.
    pub fn rate(&self, done: usize, usual_share: f64) -> f64 {
        if done < self.inner_steps {
            self.step.rate
        } else {
            self.eval_lr.unwrap_or(usual_share * self.step.rate)
        }
    }
}
