//! What learns in quickpaw: policies, rollout workers, optimisers, and the methods built from them.
//!
//! An [`Agent`] improves itself on the tasks of a [`Collector`], which runs episodes with the
//! [`Actor`]s that the agent hands it. To add your own, build it from a [`Learner`] and register it
//! as a [`Method`]. To give it memory, write a [`Behaviour`].

// A module imports only those above it.
mod vector;

mod keys;

mod tensors;

mod workers;

mod policy;

mod rollout;

mod acting;

mod data;

mod backend;

mod optim;

mod models;

mod learner;

mod methods;

mod settings;

mod trial;

/// The hot kernels on fixed inputs, for benchmarks and checks. Not part of the stable interface.
#[doc(hidden)]
pub mod kernels;

#[cfg(test)]
mod tests;

#[doc(hidden)]
pub use data::ReplayBuffer;
pub use data::Samples;
pub use learner::{Agent, Learner, Method};
pub use optim::Diagnostics;
pub use policy::Policy;
pub use quickpaw_nn::Activation;
pub use quickpaw_nn::simd::instruction_set;
pub use rollout::{Acting, Actor, Behaviour, Collector, Episode, Slot, Transition, Transitions};
#[doc(hidden)]
pub use rollout::{is_success, mean_info};
pub use settings::LearnerSettings;
pub use tensors::{Tensor, Tensors};
pub use trial::Trial;
pub use workers::{Cost, Phase, Workers};

/// The former name of [`Collector`].
#[deprecated(note = "renamed to `Collector`")]
pub type Arena = Collector;
