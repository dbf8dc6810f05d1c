//! What a study is given.

use quickpaw_agents::Workers;
use quickpaw_envs::Stream;
use quickpaw_nn::Device;

/// What every experiment runs with.
pub(crate) struct Context<'a> {
    pub stream: Stream,
    pub workers: Workers,
    pub threads: usize,
    pub device: Device,
    /// Announces the units of work, once the input has been checked.
    pub begin: &'a (dyn Fn(usize) + Sync),
    /// Counts one of them as done.
    pub tick: &'a (dyn Fn() + Sync),
}
