//! Runs episodes. It knows an agent only as a [`Behaviour`], and names no method and no network.

mod actor;
mod behaviour;
mod chunk;
mod collector;
mod draws;
mod episode;
mod follower;
mod standardiser;
mod trials;

pub use self::actor::Actor;
pub use self::behaviour::{Acting, Behaviour, Slot, Transition, Transitions};
pub(crate) use self::chunk::deliver;
pub use self::collector::Collector;
pub(crate) use self::collector::{MAX_EPISODES, Normaliser, Recorded, Role};
pub use self::draws::Draws;
pub(crate) use self::episode::Label;
pub use self::episode::{Episode, is_success, mean_info};
pub(crate) use self::follower::Follower;
pub(crate) use self::standardiser::{ColumnSums, Standardiser};
pub(crate) use self::trials::{Pooling, Trials};
