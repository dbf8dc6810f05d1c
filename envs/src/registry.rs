//! The families that a config can name.

use std::any::Any;
use std::sync::Arc;

use crate::locomotion::{cheetah, formula};
use crate::{Entry, Error, Settings, exploration, navigation, python};

/// Environment ids and how to build them.
#[derive(Clone)]
pub struct Registry {
    entries: Vec<Entry>,
    /// The entries that a key of their name selects, in place of an id.
    keyed: [Entry; 2],
    attachments: Vec<Arc<dyn Any + Send + Sync>>,
}

impl Registry {
    /// The built-in ids, robot files and Python environments.
    pub fn builtin() -> Self {
        let entries = cheetah::entries().chain([navigation::entry()]).chain(formula::presets());
        let entries = entries.chain(exploration::entries()).collect();
        Self { entries, keyed: [formula::entry(), python::entry()], attachments: vec![] }
    }

    /// The same, but a Python environment is only read about. Its code does not run, so neither can its episodes.
    #[doc(hidden)]
    pub fn without_python(&self) -> Self {
        Self { keyed: [formula::entry(), python::unopened_entry()], ..self.clone() }
    }

    /// Carries something that this crate cannot name: quickpaw-agents keeps users' methods here.
    #[doc(hidden)]
    pub fn attach(mut self, attachment: impl Any + Send + Sync) -> Self {
        self.attachments.push(Arc::new(attachment));
        self
    }

    /// The attachments of type `T`, in the order in which they were attached.
    #[doc(hidden)]
    pub fn attached<T: Any>(&self) -> impl Iterator<Item = &T> {
        self.attachments.iter().filter_map(|attachment| attachment.downcast_ref())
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

    /// The entry that the `[env]` table asks for, by its `id`, `robot` or `python` key.
    ///
    /// # Errors
    /// If the table has none or several of those keys, or the id is unknown.
    pub fn select(&self, env: &mut Settings) -> Result<&Entry, Error> {
        let given: Vec<_> = ["id", "robot", "python"].into_iter().filter(|key| env.has(key)).collect();
        if given.len() != 1 {
            let found = match &given[..] {
                [] => "`env.id` is missing".to_owned(),
                _ => format!("[env] has {}", given.join(" and ")),
            };
            return Err(Error::Input(format!(
                "{found}: expected one of `id` (see `env list`), `robot` (an MJCF file) and `python` (module:name)"
            )));
        }
        if let Some(entry) = self.keyed.iter().find(|entry| entry.id == given[0]) {
            return Ok(entry);
        }
        let options: Vec<_> = self.entries.iter().map(|entry| entry.id).zip(0..).collect();
        Ok(&self.entries[env.choice::<usize>("id", None, &options)?])
    }
}
