//! `preset`: a built-in set of defaults for the learner, under whatever the config says itself.

use quickpaw_envs::Settings;
use toml::{Table, Value};

use super::budget::BUDGET_KEYS;
use crate::Error;

const PRESETS: [(&str, &str); 1] = [("oneshot", include_str!("../../configs/presets/oneshot.toml"))];

/// Replaces the `preset` of `config` by its keys. A run's own config then has them all, and does not
/// change with the preset.
pub(super) fn expand(mut config: Table) -> Result<Table, Error> {
    let Some(name) = config.remove("preset") else { return Ok(config) };
    let text = Settings::new("", Table::from_iter([("preset".to_owned(), name)]))
        .choice("preset", None, &PRESETS)?;
    let mut preset: Table = text.parse().map_err(|cause| Error::Failed(format!("the preset: {cause}")))?;
    if BUDGET_KEYS.iter().any(|key| config.contains_key(*key)) {
        preset.retain(|key, _| !BUDGET_KEYS.contains(&key));
    }
    // A key of the config's `[agent]` would otherwise lose to the preset's table for the method.
    if let (Some(Value::Table(agent)), Some(given)) = (preset.get_mut("agent"), config.get("agent")) {
        for own in agent.iter_mut().filter_map(|(_, value)| value.as_table_mut()) {
            own.retain(|key, _| given.get(key).is_none());
        }
    }
    underlay(&mut config, preset);
    Ok(config)
}

fn underlay(table: &mut Table, defaults: Table) {
    for (key, default) in defaults {
        match (table.get_mut(&key), default) {
            (Some(Value::Table(given)), Value::Table(defaults)) => underlay(given, defaults),
            (None, default) => drop(table.insert(key, default)),
            _ => {}
        }
    }
}
