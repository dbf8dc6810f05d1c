//! The families that a config can name.

use std::sync::Arc;

use crate::oracle::Oracle;
use crate::{Error, Family, Settings, locomotion, navigation};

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
    pub fn build(&self, env: &mut Settings) -> Result<Box<dyn Family>, Error> {
        let family = (self.build)(env)?;
        Ok(if env.flag("oracle", false)? { Box::new(Oracle::new(family)?) } else { family })
    }
}

/// Environment ids and how to build them.
#[derive(Clone)]
pub struct Registry {
    entries: Vec<Entry>,
}

impl Registry {
    /// The cheetahs and 2D navigation.
    pub fn builtin() -> Self {
        Self { entries: locomotion::entries().chain([navigation::entry()]).collect() }
    }

    /// Adds `entry`, in place of any other with its id.
    pub fn with(mut self, entry: Entry) -> Self {
        self.entries.retain(|other| other.id != entry.id);
        self.entries.push(entry);
        self
    }

    /// Every id, in the order of registration.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The entry that the `id` key of the `[env]` table names.
    pub fn select(&self, env: &mut Settings) -> Result<&Entry, Error> {
        let options: Vec<_> = self.entries.iter().map(|entry| entry.id).zip(0..).collect();
        Ok(&self.entries[env.choice::<usize>("id", None, &options)?])
    }
}

/// The `horizon` key of a built-in family.
pub(crate) fn read_horizon(env: &mut Settings, default: usize) -> Result<usize, Error> {
    env.count("horizon", default, 1..=100_000)
}
