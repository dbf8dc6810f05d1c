//! What learns in quickpaw: policies, rollout workers, TRPO, MAML, DAMS and BRUNO.
//!
//! An [`Agent`] improves itself on the tasks of an [`Arena`], which collects episodes with the
//! [`Actor`]s that the agent hands it. To add your own, build it from a [`Learner`] and register it
//! as a [`Method`].

mod actor;
mod advantages;
mod agent;
mod arena;
mod backend;
mod batched;
mod bruno;
mod categorical;
mod dams;
mod fused;
mod gaussian;
mod learner;
mod maml;
mod meta;
mod method;
mod network;
mod normalised;
mod policy;
mod rollout;
mod samples;
mod settings;
mod standardiser;
#[cfg(test)]
mod tests;
mod trpo;
mod vector;
mod workers;

pub use actor::Actor;
pub use agent::{Agent, Diagnostics, Tensor, Tensors};
pub use arena::Arena;
pub use fused::instruction_set;
pub use learner::Learner;
pub use method::Method;
pub use network::Activation;
pub use policy::Policy;
pub use rollout::Episode;
pub use samples::Samples;
pub use settings::LearnerSettings;
pub use workers::{Cost, Phase, Workers};

/// The hot kernels on fixed inputs, for benchmarks and checks. Not part of the stable interface.
#[doc(hidden)]
pub mod kernels;
