//! What learns in quickpaw: policies, rollout workers, TRPO, MAML and DAMS.
//!
//! An [`Agent`] improves itself on the tasks of an [`Arena`], which collects episodes with the
//! [`Actor`]s that the agent hands it.

mod actor;
mod advantages;
mod agent;
mod arena;
mod backend;
mod dams;
mod fused;
mod gaussian;
mod maml;
mod meta;
mod network;
mod policy;
mod reference;
mod rollout;
mod samples;
mod settings;
#[cfg(test)]
mod tests;
mod trpo;
mod vector;
mod workers;

pub use actor::Actor;
pub use agent::{Agent, Diagnostics, Tensor, Tensors};
pub use arena::Arena;
pub use fused::instruction_set;
pub use network::Activation;
pub use policy::Policy;
pub use rollout::Episode;
pub use settings::LearnerSettings;
pub use workers::{Cost, Phase, Workers};

/// The hot kernels on fixed inputs, for benchmarks. Not part of the stable interface.
#[doc(hidden)]
pub mod kernels;
