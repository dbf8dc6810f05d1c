//! What learns in quickpaw: policies, rollout workers, optimisers, and the methods built from them.
//!
//! An [`Agent`] improves itself on the tasks of a [`Collector`], which runs episodes with the
//! [`Actor`]s that the agent hands it. To add a [`Method`], write a [`Belief`]. For a training loop of your
//! own, build the agent from a [`Learner`].

// A module imports only those above it.
mod vector;

mod keys;

mod tensors;

mod workers;

mod policy;

mod rollout;

mod acting;

mod data;

mod belief;

mod backend;

mod optim;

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
pub use belief::Prior;
pub use belief::{Belief, BeliefSpec, Memory, Normal, Posterior, Steps, TrialBatch, Updates};
#[doc(hidden)]
pub use data::ReplayBuffer;
pub use data::{Column, Samples};
pub use learner::{Agent, Learner, Method};
pub use optim::Diagnostics;
pub use policy::Policy;
#[doc(hidden)]
pub use policy::{Port, Program};
pub use quickpaw_nn::Activation;
pub use quickpaw_nn::simd::instruction_set;
pub use rollout::{Acting, Actor, Behaviour, Collector, Draws, Episode, Slot, Transition, Transitions};
#[doc(hidden)]
pub use rollout::{is_success, mean_info};
pub use settings::{BatchShape, LearnerSettings};
pub use tensors::{Tensor, Tensors};
pub use trial::Trial;
pub use workers::{Cost, Phase, Workers};
