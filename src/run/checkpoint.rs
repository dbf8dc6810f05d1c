//! An agent's state at an iteration, and the best state before it.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use quickpaw_agents::{Agent, Tensors};

use super::container::{Container, Format};
use super::migrate;
use super::tally::Tally;
use crate::config::Flat;
use crate::{Error, files};

const FORMAT: Format = Format { name: "quickpaw checkpoint", version: migrate::FORMAT };
/// The best state shares the last one's file, so that no crash can part them.
const BEST: &str = "best.";

/// One of a run's checkpoints.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Which {
    /// The newest.
    #[default]
    Last,
    /// The one with the highest mean `return_post` over the ten iterations up to it.
    Best,
    /// The one after this many iterations, which `keep_every` must have kept.
    Iteration(usize),
}

impl FromStr for Which {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let wrong = |_| Error::Input("expected last, best or the number of an iteration".to_owned());
        match &*text.to_lowercase() {
            "last" => Ok(Self::Last),
            "best" => Ok(Self::Best),
            number => number.parse().map(Self::Iteration).map_err(wrong),
        }
    }
}

impl fmt::Display for Which {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Last => f.write_str("last"),
            Self::Best => f.write_str("best"),
            Self::Iteration(iteration) => iteration.fmt(f),
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct State {
    pub iteration: usize,
    pub tensors: Tensors,
}

impl State {
    /// Gives `agent` this state. An error names `source` as the file or folder at fault.
    pub fn restore(&self, agent: &mut dyn Agent, source: &Path) -> Result<(), Error> {
        let misfit =
            |cause| files::bad_input(source)(format!("the checkpoint does not fit these settings: {cause}"));
        agent.restore(&self.tensors).map_err(misfit)
    }
}

#[derive(Clone)]
pub(crate) struct Checkpoint {
    /// The format that it was read from.
    pub format: u32,
    /// The [`crate::config::Config::identity`] of the run that wrote it.
    pub settings: Flat,
    pub last: State,
    pub best: State,
    /// Snapshots have none, and neither have the checkpoints of the first release.
    pub tally: Option<Tally>,
}

impl Checkpoint {
    /// A checkpoint whose best state is also its last.
    pub fn of(settings: Flat, state: State) -> Self {
        Self { format: FORMAT.version, settings, best: state.clone(), last: state, tally: None }
    }

    pub fn write(&self, path: &Path) -> Result<(), Error> {
        let mut tensors = self.last.tensors.clone();
        if self.best.iteration != self.last.iteration {
            tensors.extend(
                self.best.tensors.iter().map(|(name, tensor)| (format!("{BEST}{name}"), tensor.clone())),
            );
        }
        let metadata = [
            ("iteration", self.last.iteration.to_string()),
            ("best_iteration", self.best.iteration.to_string()),
            ("settings", serde_json::to_string(&self.settings).map_err(files::cannot_write(path))?),
        ];
        let mut container = Container::new(metadata, tensors);
        if let Some(tally) = &self.tally {
            let text = serde_json::to_string(tally).map_err(files::cannot_write(path))?;
            container.metadata.insert("tally".into(), text);
        }
        container.write(FORMAT, path)
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::unpack(Container::read(FORMAT, path)?).map_err(files::bad_input(path))
    }

    fn unpack(container: Container) -> Result<Self, String> {
        let format = container.field("format_version")?;
        let settings = serde_json::from_str(&container.field::<String>("settings")?);
        let stored = settings.map_err(|cause| format!("damaged: {cause}"))?;
        let tally = container.metadata.get("tally").and_then(|text| serde_json::from_str(text).ok());
        let mut last = State { iteration: container.field("iteration")?, tensors: Tensors::new() };
        let mut best = State { iteration: container.field("best_iteration")?, tensors: Tensors::new() };
        for (name, tensor) in container.tensors {
            match name.strip_prefix(BEST) {
                Some(name) => best.tensors.insert(name.to_owned(), tensor),
                None => last.tensors.insert(name, tensor),
            };
        }
        if best.iteration == last.iteration {
            best = last.clone();
        }
        for state in [&mut last, &mut best] {
            migrate::tensors(format, &stored, &mut state.tensors)
                .ok_or("damaged: it lacks a tensor of its method")?;
        }
        Ok(Self { format, settings: migrate::settings(format, stored), last, best, tally })
    }
}
