//! What every method is, and the agents that methods are built from.

mod agent;
mod agent_config;
mod belief_agent;
mod blocks;
mod gradient_agent;
mod learner_config;
mod memory;
mod method;
mod normalised;
mod off_policy;
mod on_policy;

pub(crate) use self::agent::Adapted;
pub use self::agent::Agent;
pub(crate) use self::agent_config::AgentConfig;
pub(crate) use self::belief_agent::{Algorithm, BeliefConfig};
pub use self::blocks::Learner;
pub(crate) use self::gradient_agent::{GradientAgent, InnerLoop, Solve};
pub(crate) use self::learner_config::{LearnerConfig, OptimizerKind};
pub(crate) use self::memory::{PARAMETER, Workload, tape_numbers};
pub use self::method::Method;
pub(crate) use self::method::{Adapts, MethodConfig};
pub(crate) use self::normalised::Normalised;
pub(crate) use self::on_policy::OnPolicy;
