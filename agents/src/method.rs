//! Users' own kinds of agent.

use std::sync::Arc;

use quickpaw_envs::{Error, Registry, Settings};

use crate::{Agent, Learner};

type Make = dyn Fn(Learner) -> Box<dyn Agent> + Send + Sync;
type Read = dyn Fn(&mut Settings) -> Result<Arc<Make>, Error> + Send + Sync;

/// A value of `agent.kind`, with its own table of settings.
#[derive(Clone)]
pub struct Method {
    pub(crate) kind: &'static str,
    read: Arc<Read>,
}

impl Method {
    /// `read` takes the method's own keys from `[agent.KIND]`, and returns what makes its agents.
    /// The keys that all methods share, such as `hidden` and `inner_lr`, go into the [`Learner`].
    pub fn new<A, F>(
        kind: &'static str,
        read: impl Fn(&mut Settings) -> Result<F, Error> + Send + Sync + 'static,
    ) -> Self
    where
        A: Agent + 'static,
        F: Fn(Learner) -> A + Send + Sync + 'static,
    {
        let read = move |table: &mut Settings| {
            let make = read(table)?;
            Ok(Arc::new(move |learner| Box::new(make(learner)) as Box<dyn Agent>) as Arc<Make>)
        };
        Self { kind, read: Arc::new(read) }
    }

    /// Makes this kind known to every config and command that gets the registry.
    pub fn add_to(self, registry: Registry) -> Registry {
        registry.attach(self)
    }

    pub(crate) fn read(&self, table: &mut Settings) -> Result<Maker, Error> {
        Ok(Maker((self.read)(table)?))
    }
}

/// A method with its settings read.
#[derive(Clone)]
pub(crate) struct Maker(pub Arc<Make>);

impl std::fmt::Debug for Maker {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a user's method")
    }
}

impl PartialEq for Maker {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
