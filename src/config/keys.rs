//! The names and limits that several parts of a config share.

/// The name of a run folder's config.
pub(crate) const CONFIG_FILE: &str = "config.toml";
pub(super) const MAX_ITERATIONS: usize = 10_000_000;
pub(super) const MAX_ENV_STEPS: usize = 1_000_000_000_000;
/// TOML has no larger integers.
pub(crate) const MAX_SEED: u64 = i64::MAX as u64;
/// Keys that decide how long a run is, what it keeps and where things are. A run may go on under others.
pub(crate) const BOOKKEEPING: [&str; 7] =
    ["iterations", "env_steps", "keep_every", "eval_every", "env.python_path", "env.timeout", PRIOR];
/// Where a run records the priors of a posterior, which follow from its tasks.
pub(crate) const PRIOR: &str = "agent.dams.prior";
/// The keys of `[env]` of which one says what the environment is.
pub(super) const SELECTORS: [&str; 3] = ["id", "robot", "python"];
/// The table that holds, for each method, the keys that count only with it.
pub(super) const WHEN: &str = "when";

/// Whether `key` is in a table `[agent.KIND]`.
pub(super) fn is_of_a_method(key: &str) -> bool {
    key.starts_with("agent.") && key.matches('.').count() > 1
}
