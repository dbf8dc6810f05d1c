//! An environment id, and how its family is built from a config.

use std::sync::Arc;

use crate::wrapped::Wrapped;
use crate::{Error, Family, Settings};

type Build = dyn Fn(&mut Settings) -> Result<Box<dyn Family>, Error> + Send + Sync;

/// One environment id.
#[derive(Clone)]
#[non_exhaustive]
pub struct Entry {
    /// The versioned id. A change to its returns needs a new version.
    pub id: &'static str,
    /// One line for `quickpaw env list`.
    pub description: &'static str,
    /// TOML with the protocol's settings outside `[env]`, which a config then overrides.
    pub defaults: &'static str,
    build: Arc<Build>,
}

impl Entry {
    /// An id whose family `build` makes from the rest of the `[env]` table.
    pub fn new(
        id: &'static str,
        description: &'static str,
        build: impl Fn(&mut Settings) -> Result<Box<dyn Family>, Error> + Send + Sync + 'static,
    ) -> Self {
        Self { id, description, defaults: "", build: Arc::new(build) }
    }

    /// Makes the family from the `[env]` table.
    ///
    /// # Errors
    /// If a key is wrong, the family cannot be built, or its spaces are unusable.
    pub fn build(&self, env: &mut Settings) -> Result<Box<dyn Family>, Error> {
        Ok(Box::new(Wrapped::read((self.build)(env)?, env)?))
    }
}
