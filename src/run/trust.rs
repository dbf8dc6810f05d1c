//! Whose Python may run. A run's config can name any function, so only the environments that this user has trained
//! on, or has trusted, are opened. Each is an empty file in the user's own data folder, named by its digest.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use sha2::{Digest, Sha256};

use crate::config::Config;
use crate::system;

/// What this process has trusted, in case the data folder cannot be written.
static TRUSTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Of all that decides which function is called, and with what.
fn digest(config: &Config) -> Option<String> {
    let env = &config.resolved["env"];
    let call = serde_json::json!([
        env.get("python")?,
        env.get("python_path"),
        env.get("kwargs"),
        config.family.files()
    ]);
    Some(Sha256::digest(call.to_string()).iter().map(|byte| format!("{byte:02x}")).collect())
}

fn folder() -> Option<PathBuf> {
    Some(system::data_folder()?.join("quickpaw/trusted"))
}

pub(crate) fn grant(config: &Config) {
    let Some(digest) = digest(config) else { return };
    if let Some(folder) = folder() {
        drop(fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join(&digest), "")));
    }
    TRUSTED.lock().unwrap_or_else(PoisonError::into_inner).insert(digest);
}

pub(super) fn is_granted(config: &Config) -> bool {
    digest(config).is_none_or(|digest| {
        TRUSTED.lock().unwrap_or_else(PoisonError::into_inner).contains(&digest)
            || folder().is_some_and(|folder| folder.join(digest).exists())
    })
}
