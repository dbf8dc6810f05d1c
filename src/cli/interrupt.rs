//! Ctrl-C, SIGTERM and SIGHUP.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::console;

/// The time that an iteration gets to end and be saved. A slower one follows a checkpoint anyway.
const GRACE: Duration = Duration::from_secs(1);

static REQUESTED: AtomicBool = AtomicBool::new(false);

/// From now on, a signal sets [`is_requested`]. If the process is still there a moment later, it
/// prints `farewell` and exits.
pub(super) fn watch(farewell: String) {
    // This fails if one of the signals is ignored, as under nohup. The others then end the process
    // at once, which a run survives as well.
    drop(ctrlc::try_set_handler(move || {
        REQUESTED.store(true, Ordering::Relaxed);
        std::thread::sleep(GRACE);
        console::note(format!("\nerror: {farewell}"));
        std::process::exit(1);
    }));
}

pub(super) fn is_requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}
