//! What only the Python package needs.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use quickpaw_envs::{Family, Image, Scene};
pub use quickpaw_envs::{VectorEnv, set_interpreter};

use crate::config::{Config, Draft};
pub use crate::evaluation::Trials;
use crate::requests::Overrides;
pub use crate::training::Recording;
use crate::{Error, Progress, Registry, Training, cli, machine, picture};

/// Runs the command line on `arguments`, whose first is the script that stands for this program.
/// Returns the exit status.
pub fn command_line(arguments: Vec<OsString>, registry: &Registry) -> u8 {
    machine::set_arguments(arguments);
    cli::exit_status(registry)
}

/// What gives, for a row of `training`, the share of the budget that is spent and the row's warnings.
pub fn meter(training: &Training) -> impl Fn(&Progress) -> (f64, Vec<String>) + use<> {
    let budget = training.config().budget;
    move |row| ((row.spent(budget) as f64 / budget.total().max(1) as f64).min(1.0), row.warnings())
}

/// The choice that a flag would take `name` for.
///
/// # Errors
/// If there is none.
pub fn choice<T: clap::ValueEnum>(name: &str) -> Result<T, String> {
    let shown =
        T::value_variants().iter().filter_map(T::to_possible_value).filter(|value| !value.is_hide_set());
    let names = Vec::from_iter(shown.map(|value| value.get_name().to_owned()));
    T::from_str(name, true).map_err(|_| format!("expected {}", names.join(" or ")))
}

/// The environment of an id, a file or a built-in config, with `--engine` and `--set`.
///
/// # Errors
/// Those of [`Config::load`].
pub fn family(
    name: &Path,
    engine: Option<String>,
    set: Vec<String>,
    registry: &Registry,
) -> Result<Arc<dyn Family>, Error> {
    Ok(Config::resolve(&Overrides { engine, set }.over(draft_of(name, registry)?)?, registry)?.family)
}

/// Makes the run folder `out`, for the `method` of a user's on an id, a file or a built-in config.
///
/// # Errors
/// Those of [`Config::load`]. Also [`Error::Input`] if `out` is taken or `method` is no name.
pub fn record(
    name: &Path,
    overrides: &Overrides,
    out: &Path,
    method: &str,
    seed: u64,
    registry: &Registry,
) -> Result<Recording, Error> {
    Recording::create(overrides.over(draft_of(name, registry)?)?, out, method, seed, registry)
}

fn draft_of(name: &Path, registry: &Registry) -> Result<Draft, Error> {
    let Some(entry) = registry.entries().iter().find(|entry| name == entry.id) else {
        return Draft::open(name, registry);
    };
    let id = entry.id;
    Ok(Draft::new(toml::toml!(env.id = id), name))
}

/// The picture that `render` would draw of the last of an episode's `scenes`.
///
/// # Errors
/// If there are none, or it cannot be drawn.
pub fn frame(scenes: &[Scene]) -> Result<Image, Error> {
    let last = scenes
        .last()
        .ok_or_else(|| Error::Input("the environment must be reset before it is drawn".into()))?;
    let drawn = picture::last_frame(scenes)?;
    let pixels = drawn.pixels().iter().map(|pixel| [pixel.red(), pixel.green(), pixel.blue()]).collect();
    Ok(Image { width: drawn.width() as usize, pixels, step_seconds: last.step_seconds })
}
