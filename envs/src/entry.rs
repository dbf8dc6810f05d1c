//! An environment id, and how its family is built from a config.

use std::sync::Arc;

use crate::wrapped::Wrapped;
use crate::{Error, Family, Settings, Task};

type Build = dyn Fn(&mut Settings) -> Result<Box<dyn Family>, Error> + Send + Sync;

/// The ground of a task, seen from above, where an observation starts with a place on it.
#[doc(hidden)]
pub struct Plan {
    /// The lower left corner and the upper right one.
    pub corners: [[f64; 2]; 2],
    /// Places where a goal may be.
    pub places: Vec<[f64; 2]>,
    pub goal: [f64; 2],
    /// How near to the goal a step must end to be rewarded.
    pub reach: f64,
}

type DrawPlan = fn(&Task) -> Result<Plan, Error>;

/// One environment id.
#[derive(Clone)]
#[non_exhaustive]
pub struct Entry {
    /// The versioned id. A change to its returns needs a new version.
    pub id: &'static str,
    /// One line for `quickpaw env list`.
    pub description: &'static str,
    /// TOML with settings outside `[env]`, which a config and its own `preset` then override.
    pub defaults: &'static str,
    /// The same for `preset = "paper"` alone.
    #[doc(hidden)]
    pub protocol: &'static str,
    /// The returns of hand-made policies in an episode, by name, at the id's own settings.
    #[doc(hidden)]
    pub baselines: &'static [(&'static str, f64)],
    #[doc(hidden)]
    pub plan: Option<DrawPlan>,
    build: Arc<Build>,
}

impl Entry {
    /// An id whose family `build` makes from the rest of the `[env]` table.
    pub fn new(
        id: &'static str,
        description: &'static str,
        build: impl Fn(&mut Settings) -> Result<Box<dyn Family>, Error> + Send + Sync + 'static,
    ) -> Self {
        Self {
            id,
            description,
            defaults: "",
            protocol: "",
            baselines: &[],
            plan: None,
            build: Arc::new(build),
        }
    }

    /// Makes the family from the `[env]` table.
    ///
    /// # Errors
    /// If a key is wrong, the family cannot be built, or its spaces are unusable.
    pub fn build(&self, env: &mut Settings) -> Result<Box<dyn Family>, Error> {
        Ok(Box::new(Wrapped::read((self.build)(env)?, env)?))
    }
}
