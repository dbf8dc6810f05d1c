//! Ctrl-C, SIGTERM and SIGHUP.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::console;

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

/// Runs `install`, which takes all three signals, and then ignores again those that were ignored.
#[cfg(unix)]
fn keeping_ignored(install: impl FnOnce()) {
    let is_ignored = |signal: &libc::c_int| {
        // SAFETY: zeros are a valid `sigaction`, and without a new action the call only fills it in.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(*signal, std::ptr::null(), &mut action) == 0
                && action.sa_sigaction == libc::SIG_IGN
        }
    };
    let ignored: Vec<_> =
        [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].into_iter().filter(is_ignored).collect();
    install();
    for signal in ignored {
        // SAFETY: ignoring a signal runs no code.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
}

#[cfg(not(unix))]
fn keeping_ignored(install: impl FnOnce()) {
    install();
}
