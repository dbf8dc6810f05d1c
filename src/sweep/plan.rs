//! The variants and seeds that a sweep asks for, checked before anything is written.

use std::collections::HashSet;
use std::num::NonZeroUsize;

use crate::config::{Config, Draft, Flat, parse_value, split_assignment};
use crate::training::Training;
use crate::{Error, Registry};

const MAX_RUNS: usize = 10_000;
/// Characters of a variant's name. File systems allow 255 bytes.
const MAX_NAME: usize = 120;

pub(crate) struct Plan {
    pub(super) variants: Vec<Variant>,
    pub(super) seeds: Vec<u64>,
    base: Draft,
}

pub(super) struct Variant {
    /// The start of its runs' folder names.
    pub name: String,
    /// `KEY=VALUE` for each key that varies.
    pub assignments: Vec<String>,
    pub config: Config,
}

impl Variant {
    pub fn settings(&self) -> Flat {
        settings(&self.config)
    }
}

fn settings(config: &Config) -> Flat {
    config.flat().only(|key| !["seed", "env.python_path"].contains(&key))
}

impl Plan {
    /// Each of `vary` is `KEY=A,B`.
    pub fn new(base: &Draft, vary: &[String], seeds: &[u64], registry: &Registry) -> Result<Self, Error> {
        if base.assigned().get("seed").is_some() {
            return Err(Error::Input("--set seed: seeds go in --seeds".into()));
        }
        let mut seen = HashSet::new();
        let seeds: Vec<_> = seeds.iter().copied().filter(|seed| seen.insert(*seed)).collect();
        let axes = axes(vary)?;
        let runs = axes.iter().fold(seeds.len() as f64, |runs, (_, values)| runs * values.len() as f64);
        if runs > MAX_RUNS as f64 {
            return Err(Error::Input(format!("this sweep has {runs} runs: the limit is {MAX_RUNS}")));
        }

        let mut combinations = vec![Vec::<String>::new()];
        for (key, values) in &axes {
            let longer = |earlier: &Vec<String>| {
                Vec::from_iter(
                    values.iter().map(|value| [earlier.clone(), vec![format!("{key}={value}")]].concat()),
                )
            };
            combinations = combinations.iter().flat_map(longer).collect();
        }
        let mut variants = Vec::new();
        let mut names = HashSet::new();
        let mut tables = HashSet::new();
        for assignments in combinations {
            let typed: String = assignments.iter().map(|assignment| format!("{assignment}_")).collect();
            let config = vary_in(base, &assignments, registry)?;
            Training::first_trainer(&config, NonZeroUsize::MIN)?;
            if !tables.insert(serde_json::json!(config.flat()).to_string()) {
                let typed = typed.trim_end_matches('_');
                return Err(Error::Input(format!(
                    "--vary: `{typed}` has the same settings as an earlier variant"
                )));
            }
            let mut name = folder_name(&typed);
            // Some file systems ignore case.
            if !names.insert(name.to_lowercase()) {
                name += &format!("{:08x}_", crc32c::crc32c(typed.as_bytes()));
            }
            variants.push(Variant { name, assignments, config });
        }
        if let Some((key, _)) =
            axes.iter().find(|(key, _)| variants.iter().all(|variant| variant.config.is_idle(key)))
        {
            return Err(Error::Input(format!(
                "--vary {key}: no variant reads this key, so it would rank identical runs"
            )));
        }
        Ok(Self { variants, seeds, base: base.clone() })
    }

    /// The settings that a variant with these `assignments` would have.
    pub(super) fn settings_with(&self, assignments: &[String], registry: &Registry) -> Result<Flat, Error> {
        Ok(settings(&vary_in(&self.base, assignments, registry)?))
    }

    /// The warnings of all variants, each once.
    pub fn warnings(&self) -> std::collections::BTreeSet<String> {
        let mut keys = self.base.chosen_keys();
        keys.retain(|key| self.variants.iter().all(|variant| variant.config.is_idle(key)));
        let idle = self.variants[0].config.idle_warning(&keys);
        self.variants.iter().flat_map(|variant| variant.config.warnings()).chain(idle).collect()
    }

    /// A config for each different environment.
    pub fn environments(&self) -> impl Iterator<Item = &Config> {
        let mut seen = HashSet::new();
        let configs = self.variants.iter().map(|variant| &variant.config);
        configs.filter(move |config| seen.insert(config.resolved["env"].to_string()))
    }

    /// The most bytes that one run needs on one thread.
    pub fn memory(&self) -> f64 {
        self.variants
            .iter()
            .map(|variant| variant.config.training_memory(NonZeroUsize::MIN))
            .fold(0.0, f64::max)
    }
}

/// The config of one variant.
fn vary_in(base: &Draft, assignments: &[String], registry: &Registry) -> Result<Config, Error> {
    let mut draft = base.clone();
    for assignment in assignments {
        let (key, value) = split_assignment(assignment)?;
        draft.set_by(&format!("--vary {key}"), key, parse_value(value))?;
    }
    Config::resolve(&draft, registry)
}

fn axes(vary: &[String]) -> Result<Vec<(&str, Vec<&str>)>, Error> {
    let mut axes: Vec<(&str, Vec<&str>)> = Vec::new();
    for assignment in vary {
        let (key, list) = split_assignment(assignment)?;
        let values = split_values(list);
        let fault = match key {
            "seed" => "seeds go in --seeds",
            _ if axes.iter().any(|(earlier, _)| *earlier == key) => {
                "given twice: list its values in one flag"
            }
            _ if values.is_empty() => "expected values, as in KEY=A,B",
            _ => {
                axes.push((key, values));
                continue;
            }
        };
        return Err(Error::Input(format!("--vary {key}: {fault}")));
    }
    Ok(axes)
}

/// Splits at the commas that are outside brackets and quoted strings.
fn split_values(list: &str) -> Vec<&str> {
    let mut values = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    let mut quote = None;
    let mut escaped = false;
    for (at, letter) in list.char_indices() {
        match (quote, letter) {
            _ if std::mem::take(&mut escaped) => {}
            (Some('"'), '\\') => escaped = true,
            (Some(open), _) => quote = (letter != open).then_some(open),
            // Inside a bare word, a quote is only a letter.
            (None, '"' | '\'') if depth > 0 || list[start..at].trim().is_empty() => quote = Some(letter),
            (None, '[' | '{' | '(') => depth += 1,
            (None, ']' | '}' | ')') => depth -= 1,
            (None, ',') if depth <= 0 => values.push(&list[std::mem::replace(&mut start, at + 1)..at]),
            _ => {}
        }
    }
    values.push(&list[start..]);
    values.into_iter().map(str::trim).filter(|value| !value.is_empty()).collect()
}

/// Only characters that no shell or file system treats specially.
fn folder_name(typed: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || ".=+-_".contains(letter);
    let kept = typed.chars().filter(|letter| !"[]{}\"' ".contains(*letter));
    kept.map(|letter| if is_plain(letter) { letter } else { '+' }).take(MAX_NAME).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_inside_a_value_do_not_split_it() {
        assert_eq!(split_values("[32, 32], [64,64],"), ["[32, 32]", "[64,64]"]);
        assert_eq!(split_values("{uniform=[0,1]},{choice=[1,2]}"), ["{uniform=[0,1]}", "{choice=[1,2]}"]);
        assert_eq!(split_values(r#"it's,"a\",b",'c,\',max(1"#), ["it's", r#""a\",b""#, r"'c,\'", "max(1"]);
        assert_eq!(split_values("max(a, b),min(a, b)"), ["max(a, b)", "min(a, b)"]);
    }

    #[test]
    fn a_folder_name_is_one_plain_word() {
        assert_eq!(folder_name("agent.hidden=[32, 32]_init=../$(a b)_"), "agent.hidden=32+32_init=..+++ab+_");
    }
}
