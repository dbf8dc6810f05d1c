//! What groups of seeds are called: by `--label`, or by the settings in which they differ.

use std::collections::HashSet;

use quickpaw_envs::suggestion;

use crate::Error;
use crate::config::Flat;
use crate::run::Run;

/// The name that one `--label` gives.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Label {
    /// Its place among the flags.
    place: usize,
    pub name: String,
}

/// A group of seeds, as a label can refer to it.
pub(super) struct Candidate {
    /// The names of its runs' folders.
    folders: Vec<String>,
    settings: Flat,
}

impl Candidate {
    pub fn of(runs: &[&Run], settings: &Flat) -> Self {
        let folders = runs.iter().filter_map(|run| Some(run.folder.file_name()?.display().to_string()));
        Self { folders: folders.collect(), settings: settings.clone() }
    }

    /// The keys that name it, most telling first: its method; its values of the `varied` settings,
    /// alone or after their names; its folders.
    fn keys(&self, varied: &[&str]) -> [Vec<String>; 3] {
        let method = self.settings.get("agent.kind").map(String::from);
        let values = varied.iter().filter_map(|key| {
            let value = self.settings.get(key)?;
            Some([value.to_owned(), format!("{key}={value}"), format!("{}={value}", last_part(key))])
        });
        [Vec::from_iter(method), values.flatten().collect(), self.folders.clone()]
    }
}

/// The label of each of `groups`. `KEY=NAME` is for the groups that `KEY` names, if there are any. The
/// other `flags` are names as they stand, for the other groups in turn.
pub(super) fn assign(flags: &[String], groups: &[Candidate]) -> Result<Vec<Option<Label>>, Error> {
    let settings: Vec<_> = groups.iter().map(|group| group.settings.clone()).collect();
    let varied = differing(&settings);
    let keys: Vec<_> = groups.iter().map(|group| group.keys(&varied)).collect();
    let plain = |text: &str| text.replace(' ', "").to_lowercase();
    let named_by = |key: &str| {
        let of_rank = |rank: usize| {
            let has_key = |&at: &usize| keys[at][rank].iter().any(|own| plain(own) == plain(key));
            Vec::from_iter((0..groups.len()).filter(has_key))
        };
        (0..3).map(of_rank).find(|named| !named.is_empty())
    };

    let mut labels = vec![None::<Label>; groups.len()];
    let mut in_turn = Vec::new();
    for (place, flag) in flags.iter().enumerate() {
        let mapping =
            flag.rmatch_indices('=').find_map(|(at, _)| Some((named_by(&flag[..at])?, &flag[at + 1..])));
        let Some((named, name)) = mapping else {
            in_turn.push(Label { place, name: flag.clone() });
            continue;
        };
        for at in named {
            if let Some(earlier) = labels[at].replace(Label { place, name: name.trim().to_owned() }) {
                return Err(Error::Input(format!(
                    "--label: `{}` and `{flag}` name the same group: expected one label for it",
                    flags[earlier.place]
                )));
            }
        }
    }
    let left = Vec::from_iter((0..groups.len()).filter(|&at| labels[at].is_none()));
    if !in_turn.is_empty() && in_turn.len() != left.len() {
        let methods = settings.iter().map(|flat| flat.get("agent.kind").unwrap_or_default().to_owned());
        let names = tell_apart(methods.collect(), &settings);
        let names: Vec<_> = left.iter().take(20).map(|&at| names[at].as_str()).collect();
        let known: Vec<_> = keys.iter().flatten().flatten().map(String::as_str).collect();
        let misspelt = in_turn.iter().find_map(|label| label.name.rsplit_once('='));
        let hint = misspelt.map(|(key, _)| format!("; `{key}` names no group{}", suggestion(key, &known)));
        return Err(Error::Input(format!(
            "--label: found {}, expected {}: one for each group of seeds that no KEY=NAME is for, in the order [{}]{}",
            in_turn.len(),
            left.len(),
            names.join("; "),
            hint.unwrap_or_default()
        )));
    }
    left.into_iter().zip(in_turn).for_each(|(at, label)| labels[at] = Some(label));
    Ok(labels)
}

fn last_part(key: &str) -> &str {
    key.rsplit('.').next().unwrap_or(key)
}

/// The keys whose values are not all the same.
pub(super) fn differing(settings: &[Flat]) -> Vec<&str> {
    let mut seen = HashSet::new();
    let keys = settings.iter().flat_map(Flat::keys).filter(|key| seen.insert(*key));
    keys.filter(|key| settings.iter().any(|one| one.get(key) != settings[0].get(key))).collect()
}

/// Adds settings to `names` until no two are the same, each time the one that helps most.
pub(super) fn tell_apart(mut names: Vec<String>, settings: &[Flat]) -> Vec<String> {
    let distinct = |names: &[String]| names.iter().collect::<HashSet<_>>().len();
    let keys = differing(settings);
    loop {
        let with_key = |key: &&str| -> Vec<String> {
            let extend = |(name, flat): (&String, &Flat)| match flat.get(key) {
                Some(value) => format!("{name}, {}={value}", last_part(key)),
                None => name.clone(),
            };
            names.iter().zip(settings).map(extend).collect()
        };
        match keys.iter().rev().map(with_key).max_by_key(|names| distinct(names)) {
            Some(longer) if distinct(&longer) > distinct(&names) => names = longer,
            _ => return names,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_only_the_settings_that_tell_groups_apart() {
        let settings = ["a.lr=1\nb=1\nc=1", "a.lr=2\nb=2\nc=1", "a.lr=1\nb=1\nc=3"]
            .map(|text| Flat::of(&text.parse().unwrap()));
        assert_eq!(
            tell_apart(["X", "X", "Y"].map(String::from).into(), &settings),
            ["X, lr=1", "X, lr=2", "Y, lr=1"]
        );
        assert_eq!(tell_apart(["X", "Y", "Z"].map(String::from).into(), &settings), ["X", "Y", "Z"]);
    }
}
