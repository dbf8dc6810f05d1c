//! What this process has to work with.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::OnceLock;

use sysinfo::{CpuRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::Error;

/// The command line, where an interpreter runs this program through a script.
static SCRIPT_ARGUMENTS: OnceLock<Vec<OsString>> = OnceLock::new();

pub(crate) fn set_arguments(arguments: Vec<OsString>) {
    SCRIPT_ARGUMENTS.get_or_init(|| arguments);
}

/// The command line, from the program's name on.
pub(crate) fn arguments() -> Vec<OsString> {
    SCRIPT_ARGUMENTS.get().cloned().unwrap_or_else(|| std::env::args_os().collect())
}

/// The file that starts this program.
pub(crate) fn program() -> std::io::Result<PathBuf> {
    SCRIPT_ARGUMENTS
        .get()
        .and_then(|arguments| arguments.first())
        .map_or_else(std::env::current_exe, std::path::absolute)
}

/// As many threads as this process has cores.
pub fn all_cores() -> NonZeroUsize {
    std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN)
}

pub(crate) fn processor() -> String {
    let mut system = System::new();
    system.refresh_cpu_list(CpuRefreshKind::nothing());
    system.cpus().first().map_or("unknown", |cpu| cpu.brand().trim()).to_owned()
}

/// The bytes that this process may use: the least of the machine's memory, the limit of the cgroup, and
/// `ulimit -v` or `-d`.
pub(crate) fn memory_limit() -> f64 {
    let mut system = System::new();
    system.refresh_memory();
    let mut limits =
        vec![Some(system.total_memory()), system.cgroup_limits().map(|group| group.total_memory)];
    if let Ok(pid) = sysinfo::get_current_pid() {
        let only_this = ProcessesToUpdate::Some(&[pid]);
        system.refresh_processes_specifics(only_this, false, ProcessRefreshKind::nothing());
        limits
            .push(system.process(pid).and_then(|this| this.cgroup_limits()).map(|group| group.total_memory));
    }
    limits.extend(crate::system::memory_limits());
    limits.into_iter().flatten().filter(|&bytes| bytes > 0).min().map_or(f64::INFINITY, |bytes| bytes as f64)
}

/// Refuses work that needs more than [`memory_limit`]. `remedy` names what to lower.
pub(crate) fn require_memory(bytes: f64, remedy: &str) -> Result<(), Error> {
    let limit = memory_limit();
    if bytes <= limit {
        return Ok(());
    }
    let needed = bytes / 1e9;
    let limit = limit / 1e9;
    Err(Error::Input(format!(
        "this needs about {needed:.2} GB of memory, and the process may use {limit:.2} GB: lower {remedy}"
    )))
}

fn is_out_of_gpu_memory(message: &str) -> bool {
    ["OUT_OF_MEMORY", "ALLOC_FAILED"].iter().any(|code| message.contains(code))
}

/// Stops the panics that [`explain_panic`] has words for from being printed too.
pub(crate) fn hide_explained_panics() {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !panic.payload_as_str().is_some_and(is_out_of_gpu_memory) {
            print(panic);
        }
    }));
}

/// The error that a panic stands for. dfdx has no other way to report a GPU's failure.
pub(crate) fn explain_panic(payload: &(dyn std::any::Any + Send)) -> Error {
    let error = Error::from_panic(payload);
    if is_out_of_gpu_memory(&error.to_string()) {
        return Error::Failed("the GPU ran out of memory: free some, make the batch or the network smaller, or use --device cpu".into());
    }
    error
}
