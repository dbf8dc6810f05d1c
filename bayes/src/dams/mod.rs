//! The parts of DAMS that the sampler, the classifier and the agent share.

mod adapter;
mod elbo;
mod meta_sampler;

pub use self::adapter::Adapter;
pub use self::elbo::MultiplicativeLayer;
pub(crate) use self::meta_sampler::MetaSampler;
