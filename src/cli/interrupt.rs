//! Ctrl-C, SIGTERM and SIGHUP.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::console;
use crate::system::keeping_ignored;

/// Signals this close together are one request: `timeout` and a closing terminal each send two.
const ECHO: Duration = Duration::from_millis(500);

static REQUESTED: OnceLock<Instant> = OnceLock::new();

/// From now on, a signal sets [`is_requested`]. A later one prints `farewell` and exits. A signal that
/// is ignored, as SIGHUP is under `nohup`, stays so.
pub(super) fn watch(farewell: String) {
    let handle = move || match REQUESTED.get() {
        None => {
            REQUESTED.get_or_init(Instant::now);
            console::note("\nnote: stopping after this iteration; interrupt again to stop at once");
        }
        Some(first) if first.elapsed() < ECHO => {}
        Some(_) => {
            console::note(format!("\nerror: {farewell}"));
            std::process::exit(1);
        }
    };
    // Without a handler a signal ends the process at once, which a run survives as well.
    keeping_ignored(|| drop(ctrlc::set_handler(handle)));
}

pub(super) fn is_requested() -> bool {
    REQUESTED.get().is_some()
}
