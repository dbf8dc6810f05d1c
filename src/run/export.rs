//! Policies in files of their own.

use std::path::Path;

use quickpaw_agents::{Activation, Policy};
use quickpaw_envs::Task;

use super::Run;
use super::checkpoint::Which;
use super::container::{Container, Format};
use super::evaluate::Adapted;
use super::layout::check_output;
use super::onnx;
use crate::evaluation::EvalSettings;
use crate::{Error, files};

const FORMAT: Format = Format { name: "quickpaw policy", version: 2 };

impl Run {
    /// Adapts to the first task of an evaluation, with `values` such as `("goal", 1.5)` in place of
    /// its own. Saves the policy for [`load_policy`], or as ONNX if `path` ends in `.onnx`, and returns
    /// the task.
    ///
    /// # Errors
    /// Those of [`Self::evaluate`]. Also [`Error::Input`] if the task has no value of one of these names,
    /// or if `path` is a folder, lacks its folder or is a part of a run; and [`Error::Failed`] if the
    /// file cannot be written.
    pub fn export(
        &self,
        which: Which,
        values: &[(&str, f64)],
        settings: &EvalSettings,
        path: impl AsRef<Path>,
    ) -> Result<Task, Error> {
        let path = path.as_ref();
        check_output(path)?;
        let run = self.ready()?;
        run.write_policy(run.adapt_to(which, values, settings)?, path)
    }

    pub(crate) fn write_policy(
        &self,
        Adapted { task, actors, .. }: Adapted,
        path: &Path,
    ) -> Result<Task, Error> {
        let steps = actors.len() - 1;
        let policy = actors[steps].export(0, self.config.family.spaces())?;
        let activation = Activation::NAMES.iter().find(|named| named.1 == policy.activation());
        let metadata = [
            ("activation", activation.map_or("", |named| named.0).to_owned()),
            ("environment", self.config.env_label()),
            ("task", serde_json::to_string(&task).map_err(files::cannot_write(path))?),
            ("steps", steps.to_string()),
        ];
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx")) {
            files::write(path, onnx::encode(&policy, &metadata)?)?;
        } else {
            Container::new(metadata, policy.tensors()).write(FORMAT, path)?;
        }
        Ok(task)
    }
}

/// Reads a policy that `quickpaw export` or [`Run::export`] saved.
///
/// # Errors
/// [`Error::Input`] if the file cannot be read, is damaged, holds no policy, or has a newer format.
pub fn load_policy(path: impl AsRef<Path>) -> Result<Policy, Error> {
    let path = path.as_ref();
    let container = Container::read(FORMAT, path)?;
    let name: String = container.field("activation").map_err(files::bad_input(path))?;
    let activation = Activation::NAMES.iter().find(|named| named.0 == name);
    let activation =
        activation.ok_or_else(|| files::bad_input(path)(format!("unknown activation `{name}`")))?;
    Policy::from_tensors(&container.tensors, activation.1).map_err(files::bad_input(path))
}
