//! What hears from work that is under way.

use crate::Error;

/// Hears what a request has to say beside its result, and may stop it. `()` hears nothing.
pub trait Listener: Sync {
    /// What is being done now.
    fn status(&self, _text: &str) {}

    /// Something that was done unasked.
    fn note(&self, _text: &str) {}

    /// Something that may make the result mislead.
    fn warning(&self, _text: &str) {}

    /// Whether to give up at the next chance.
    fn is_stopped(&self) -> bool {
        false
    }
}

impl Listener for () {}

impl dyn Listener + '_ {
    pub(crate) fn warnings(&self, texts: impl IntoIterator<Item = String>) {
        texts.into_iter().for_each(|text| self.warning(&text));
    }

    pub(crate) fn require_running(&self) -> Result<(), Error> {
        if self.is_stopped() { Err(Error::Failed("interrupted".into())) } else { Ok(()) }
    }
}
