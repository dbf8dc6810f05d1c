//! All that is known of older formats. What is read goes through here, and the rest of the code sees only [`FORMAT`].
//!
//! Formats 1 and 2 differ only in the keys that they have. A run of either is told by its config having no `format`.

#[cfg(test)]
mod tests;

use quickpaw_agents::{Tensor, Tensors};
use quickpaw_bayes::{BrunoModel, RealNvp};
use quickpaw_nn::Layout;
use toml::{Table, Value};

use super::layout::CHECKPOINT;
use super::tally::Tally;
use crate::config::{CONFIG_FILE, Config, Draft, Flat, merge};
use crate::trainer::Progress;
use crate::{Error, Registry, VERSION, files};

/// The format of the runs, checkpoints and sweeps that this release writes.
pub(crate) const FORMAT: u32 = 3;
/// The keys that format 1 lacks, with the values that do what it did.
const LATER_KEYS: &str = include_str!("later-keys.toml");
/// The ids whose robots ask for RK4 and stay in a plane.
const PLANAR_RK4: [&str; 2] = ["walker-params-pearl-v1", "hopper-params-pearl-v1"];
const SETS: [&str; 2] = ["train", "test"];

/// Refuses what a later release wrote.
pub(crate) fn require_readable(format: u32, newest: u32) -> Result<(), String> {
    if format <= newest {
        return Ok(());
    }
    Err(format!(
        "format version {format} is newer than quickpaw {VERSION} can read, which is {newest}: upgrade quickpaw"
    ))
}

/// `draft` in today's terms, if it is the config of a run.
pub(crate) fn config(mut draft: Draft, registry: &Registry) -> Result<Draft, Error> {
    let folder = &files::parent(&draft.origin).to_owned();
    if let Some(format) = draft.table.remove("format") {
        let number =
            format.clone().try_into().map_err(|_| format!("`format` is {format}: expected a whole number"));
        number
            .and_then(|format| require_readable(format, FORMAT))
            .map_err(files::bad_input(&draft.origin))?;
        return Ok(Draft::complete(draft.table, draft.origin));
    }
    if !draft.origin.ends_with(CONFIG_FILE) || !folder.join(CHECKPOINT).exists() {
        return Ok(draft);
    }
    let old = Flat::of(&draft.table);
    draft = Draft::complete(keys(draft.table), draft.origin);

    // The engine `planar` took Euler steps, whatever the robot's file asked for.
    let robot =
        old.get("env.robot").and_then(|name| files::read_text(&folder.join(name), u64::MAX >> 1).ok());
    let has_rk4 = robot.is_some_and(|text| text.contains("RK4"))
        || PLANAR_RK4.contains(&old.get("env.id").unwrap_or_default());
    if old.get("env.engine") == Some("planar") && has_rk4 {
        draft.table = merge(draft.table, toml::toml!(env.integrator = "euler"));
    }

    // Without `tasks.distinct`, a count took its first draws, as a list of empty tasks does.
    let count =
        |set: &str| old.get(&format!("tasks.{set}"))?.parse::<f64>().ok().filter(|count| *count > 0.0);
    if old.get("tasks.distinct") != Some("true")
        && SETS.into_iter().any(|set| count(set).is_some())
        && Config::resolve(&draft, registry).is_ok_and(|config| config.passes_over_tasks())
    {
        for (set, count) in SETS.into_iter().filter_map(|set| Some((set, count(set)?))) {
            draft.table["tasks"][set] = vec![Table::new(); count as usize].into();
        }
    }
    Ok(draft)
}

/// The settings that a checkpoint or a sweep of `format` records, as far as they can be told without [`complete`].
pub(crate) fn settings(format: u32, stored: Flat) -> Flat {
    if format < FORMAT { Flat::of(&keys(stored.table())) } else { stored }
}

/// Gives such settings what [`config`] has found out of their `run`, from its robot and its tasks.
pub(crate) fn complete(format: u32, stored: &mut Flat, run: &Flat) {
    let is_found =
        |key: &str, value: &str| format < FORMAT && (key == "env.integrator" || value.starts_with("[{}"));
    for key in ["env.integrator", "tasks.train", "tasks.test"] {
        if let Some(value) = run.get(key).filter(|value| is_found(key, value)) {
            stored.set(key, value.to_owned());
        }
    }
}

/// Fills in the later keys, and rewrites those that are gone.
fn keys(old: Table) -> Table {
    let mut later: Table = LATER_KEYS.parse().expect("the tests read it");
    let get = |table: &str, key: &str| old.get(table).and_then(|table| table.get(key)?.as_str());
    let Some(Value::Table(by_key)) = later.remove("if") else { unreachable!("the tests read it") };
    for (key, added) in by_key {
        if let (Value::Table(added), true) =
            (added, get("env", &key).is_some() || get("agent", "kind") == Some(&key))
        {
            later = merge(later, added);
        }
    }
    if get("env", "keyframe").is_some_and(|name| !name.is_empty()) {
        later = merge(later, toml::toml!(env.keyframe_ctrl = false));
    }
    let is_planar = get("env", "engine") == Some("planar");
    // The stored order stays, since labels follow it.
    let mut table = merge(merge(old.clone(), later), old);
    if is_planar {
        table["env"]["engine"] = "simd".into();
    }
    table["tasks"].as_table_mut().map(|tasks| tasks.remove("distinct"));
    table["value"].as_table_mut().map(|value| value.remove("scale_rewards"));
    table["agent"].get_mut("dams").and_then(|dams| dams.as_table_mut()?.remove("centre_rewards"));
    table
}

/// What `rows` tell of the tally at `iteration`, which the first checkpoints do not hold.
pub(super) fn tally(rows: &[Progress], iteration: usize, config: &Config) -> Tally {
    let learner = &config.learner;
    let most =
        (1 + learner.inner_steps()) * learner.tasks() * learner.episodes() * config.family.spaces().horizon;
    let (done, usual) =
        rows.last().map_or((0, most as u64), |row| (row.iteration, row.env_steps / row.iteration as u64));
    let mut tally = Tally::default();
    rows.iter().for_each(|row| _ = tally.add(row));
    tally.env_steps += (iteration - done) as u64 * usual;
    tally
}

/// Brings an agent's `tensors` from `format` to today's. `None` says that one is missing or too small.
pub(super) fn tensors(format: u32, stored: &Flat, tensors: &mut Tensors) -> Option<()> {
    if format >= FORMAT {
        return Some(());
    }
    let settings = &settings(format, stored.clone());
    // The inputs of PEARL and of BRUNO's kernel had columns at their end that nothing read.
    let inputs = |tensors: &Tensors| Some(tensors.get("model.inputs.mean")?.shape[1]);
    let keep_inputs = |tensors: &mut Tensors, count: usize| {
        for name in ["model.inputs.mean", "model.inputs.std"] {
            tensors.insert(name.to_owned(), row(tensors.get(name)?.values.get(..count)?));
        }
        Some(())
    };
    // The energy score kept other steps of a trial than the ELBO does, whose archive starts afresh.
    if settings.get("agent.kind")? == "dams" && settings.get("agent.dams.flow_loss") == Some("energy") {
        tensors.retain(|name, _| !name.starts_with("training.archive."));
    }
    match settings.get("agent.kind")? {
        "dams" => rename(
            tensors,
            &[
                ("sampler.hidden.", "sampler.layer0."),
                ("sampler.features.", "sampler.layer1."),
                ("sampler.flow.", "sampler.sigmoids."),
            ],
        ),
        "rl2" => rl2(tensors)?,
        "pearl" => keep_inputs(tensors, tensors.get("model.encoder.layer0.weight")?.shape[0])?,
        "bruno" if tensors.contains_key("model.parameters") => bruno(settings, inputs(tensors)?, tensors)?,
        "bruno" => {
            let size = inputs(tensors)?.checked_sub(1)?;
            keep_inputs(tensors, size)?;
            if let Some(Tensor { shape, values }) = tensors.get_mut("training.archive.trials") {
                let is_kept = |column: usize| column == 0 || !column.is_multiple_of(size + 1);
                *values =
                    (0..values.len()).filter(|at| is_kept(at % shape[1])).map(|at| values[at]).collect();
                shape[1] -= shape[1] / (size + 1);
            }
        }
        _ => {}
    }
    units(stored, settings, tensors)
}

/// Models took the mean from only some of their inputs, and critics none from rewards. Statistics with a mean of 0
/// do the same.
fn units(stored: &Flat, settings: &Flat, tensors: &mut Tensors) -> Option<()> {
    for critic in ["value", "critic"] {
        if tensors.contains_key("value.returns.updates") && critic == "value"
            || tensors.contains_key(&format!("{critic}.rewards.updates"))
        {
            for (part, value) in [("mean", 0.0), ("std", 1.0), ("updates", 1.0)] {
                tensors.insert(format!("{critic}.lengths.{part}"), row(&[value]));
                tensors.entry(format!("{critic}.rewards.{part}")).or_insert(row(&[value]));
            }
        }
    }
    let Some(means) = tensors.get("model.inputs.mean").cloned() else { return Some(()) };
    let kind = settings.get("agent.kind")?;
    let size = |key: &str| settings.get(&format!("agent.{kind}.{key}"))?.parse::<usize>().ok();
    let (latents, first_centred) = match kind {
        "dams" => (0, usize::from(stored.get("agent.dams.centre_rewards") != Some("true"))),
        "rl2" => (size("memory")?, 1),
        "varibad" => (2 * size("latents")?, 1),
        "pearl" => (size("latents")?, 1),
        "bruno" if size("kernel_features")? > 0 => (2 * size("kernel_features")?, 0),
        _ => return Some(()),
    };
    let first_layer = tensors.get("layer0.weight").or(tensors.get("actor.layer0.weight"))?;
    // A row starts with the reward and the observation.
    let centred = first_centred..=first_layer.shape[0].checked_sub(latents)?;
    for (at, mean) in means.values.iter().enumerate().filter(|(at, _)| !centred.contains(at)) {
        let deviation = tensors.get_mut("model.inputs.std")?.values.get_mut(at)?;
        *deviation = mean.hypot(*deviation);
        tensors.get_mut("model.inputs.mean")?.values[at] = 0.0;
    }
    Some(())
}

fn row(values: &[f32]) -> Tensor {
    Tensor { shape: [1, values.len()], values: values.into() }
}

/// Replaces the start of each name by the first of `starts` that fits.
fn rename(tensors: &mut Tensors, starts: &[(&str, &str)]) {
    let renamed =
        |name: &str| starts.iter().find_map(|(old, new)| Some(format!("{new}{}", name.strip_prefix(old)?)));
    *tensors = std::mem::take(tensors)
        .into_iter()
        .map(|(name, tensor)| (renamed(&name).unwrap_or(name), tensor))
        .collect();
}

/// RL² had its policy, its value network and its GRU in one model, in that order, under one Adam.
fn rl2(tensors: &mut Tensors) -> Option<()> {
    let size = |starts: &[&str]| {
        let own = tensors.iter().filter(|(name, _)| starts.iter().any(|start| name.starts_with(start)));
        own.map(|(_, tensor)| tensor.values.len()).sum::<usize>()
    };
    let sizes = [
        ("policy", size(&["model.layer", "model.log_std"])),
        ("value", size(&["model.value."])),
        ("model", size(&["model.memory."])),
    ];
    for part in ["mean", "square", "steps"] {
        let Some(whole) = tensors.remove(&format!("training.model.{part}")) else { continue };
        let mut rest = &whole.values[..];
        for (network, size) in sizes {
            let own = if part == "steps" { rest } else { rest.split_off(..size)? };
            tensors.insert(format!("training.{network}.{part}"), row(own));
        }
    }
    rename(
        tensors,
        &[
            ("model.layer", "layer"),
            ("model.log_std", "log_std"),
            ("model.value.", "value."),
            ("model.returns.", "value.returns."),
        ],
    );
    Some(())
}

/// The paper's BRUNO had its parameters in one row, an Adam that went uphill, and an archive of 48 steps of each task.
fn bruno(settings: &Flat, inputs: usize, tensors: &mut Tensors) -> Option<()> {
    let key = |name: &str| settings.get(&format!("agent.bruno.{name}"))?.parse::<usize>().ok();
    let mut layout = Layout::default();
    BrunoModel::new(
        &mut layout,
        RealNvp::new(1 + key("noise_dimensions")?, inputs.checked_sub(1)?, key("couplings")?, key("width")?),
    );
    let mut take = |name: &str| Some(tensors.remove(&format!("model.{name}"))?.values);
    let (parameters, mean, square, archive) =
        (take("parameters")?, take("adam.mean")?, take("adam.square")?, take("archive")?);
    let [steps, archived] = take("counts")?.try_into().ok()?;

    let mut rest = &parameters[..];
    for (name, shape) in layout.tensors() {
        tensors.insert(
            format!("model.{name}"),
            Tensor { shape, values: rest.split_off(..shape[0] * shape[1])?.into() },
        );
    }
    let trials = archive
        .chunks(48 * inputs)
        .take(archived as usize)
        .flat_map(|rows| [vec![192.0], rows.repeat(4)].concat());
    let training = [
        ("model.mean", row(&Vec::from_iter(mean.iter().map(|value| -value)))),
        ("model.square", row(&square)),
        ("model.steps", row(&[steps])),
        ("archive.offered", row(&[archived])),
        ("archive.trials", Tensor { shape: [archived as usize, 1 + 192 * inputs], values: trials.collect() }),
    ];
    tensors.extend(training.map(|(name, tensor)| (format!("training.{name}"), tensor)));
    Some(())
}
