//! Episodes that step in this process, and write into the caller's arrays.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use pyo3::buffer::PyBuffer;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyByteArray;
use quickpaw::embedded::{self, VectorEnv};
use quickpaw::envs::{Family, Outcome, Scene, Step, Task};
use quickpaw::{Error, Registry};

use crate::error::exception;

const MAX_SLOTS: usize = 16_384;

type Values = BTreeMap<String, f64>;

/// Room for some episodes of one environment.
#[pyclass(module = "quickpaw._native")]
pub(crate) struct Slots {
    family: Arc<dyn Family>,
    /// The mutex only makes it `Sync`: PyO3 already refuses a second thread.
    env: Mutex<VectorEnv>,
    /// For each slot, whether it has been reset.
    started: Vec<bool>,
    /// Each slot's episode so far, if they are to be drawn.
    films: Vec<Vec<Scene>>,
}

impl Slots {
    fn env(&mut self) -> &mut VectorEnv {
        self.env.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    fn task_of(&self, seed: u64, values: Values) -> Result<Task, Error> {
        let mut task = self.family.task(seed);
        for (name, value) in values {
            task.set(&name, value)?;
        }
        Ok(task)
    }

    fn shoot(&mut self, slot: usize) {
        let scene = self.env().scene(slot);
        self.films[slot].extend(scene);
    }
}

#[pymethods]
impl Slots {
    #[new]
    fn new(
        py: Python<'_>,
        config: PathBuf,
        count: i64,
        engine: Option<String>,
        set: Vec<String>,
    ) -> PyResult<Self> {
        let slots = usize::try_from(count).ok().filter(|slots| (1..=MAX_SLOTS).contains(slots));
        let slots = slots.ok_or_else(|| {
            PyValueError::new_err(format!("{count} environments: expected 1 to {MAX_SLOTS}"))
        })?;
        let open = || {
            let family = embedded::family(&config, engine, set, &Registry::builtin())?;
            let env = VectorEnv::new(&*family, slots)?.into();
            Ok(Self { family, env, started: vec![false; slots], films: vec![] })
        };
        py.detach(open).map_err(exception)
    }

    #[getter]
    fn observation_size(&self) -> usize {
        self.family.spaces().observation_size
    }

    #[getter]
    fn action_bounds(&self) -> Vec<(f32, f32)> {
        self.family.spaces().action_bounds.clone()
    }

    #[getter]
    fn choices(&self) -> Option<usize> {
        self.family.spaces().choices
    }

    #[getter]
    fn horizon(&self) -> usize {
        self.family.spaces().horizon
    }

    #[getter]
    fn warnings(&self) -> Vec<String> {
        self.family.warnings()
    }

    /// The values of the task of `seed`, with `values` in place of its own.
    fn task(&self, seed: u64, values: Values) -> PyResult<Values> {
        Ok(self.task_of(seed, values).map_err(exception)?.values)
    }

    fn reset(&mut self, slot: usize, task_seed: u64, values: Values, seed: u64) -> PyResult<()> {
        let task = self.task_of(task_seed, values).map_err(exception)?;
        self.env().reset(slot, &task, seed).map_err(exception)?;
        self.started[slot] = true;
        if let Some(film) = self.films.get_mut(slot) {
            film.clear();
            self.shoot(slot);
        }
        Ok(())
    }

    /// Steps the episodes that run. `ends` has a row for terminated and one for truncated. Returns the
    /// slots whose episodes had ended before, for which it writes zeros.
    fn step(
        &mut self,
        py: Python<'_>,
        actions: PyBuffer<f32>,
        rewards: PyBuffer<f64>,
        ends: PyBuffer<u8>,
    ) -> PyResult<Vec<usize>> {
        let count = self.started.len();
        let actions = actions.to_vec(py)?;
        if let Some(slot) = self.started.iter().position(|started| !started) {
            return Err(exception(Error::Failed(format!(
                "environment {slot} must be reset before it steps"
            ))));
        }
        // Without an early exit the test is vectorised.
        if actions.iter().fold(false, |found, action| found | action.is_nan()) {
            return Err(PyValueError::new_err("an action is not a number"));
        }
        let env = self.env();
        let ended =
            Vec::from_iter((0..count).filter(|&slot| env.steps()[slot].outcome != Outcome::Continues));
        py.detach(|| env.step(&actions)).map_err(exception)?;
        let mut steps = env.steps().to_vec();
        ended.iter().for_each(|&slot| steps[slot] = Step::default());
        let flags = |outcome| steps.iter().map(move |step| u8::from(step.outcome == outcome));
        rewards.copy_from_slice(py, &Vec::from_iter(steps.iter().map(|step| step.reward.into())))?;
        ends.copy_from_slice(
            py,
            &Vec::from_iter(flags(Outcome::Terminated).chain(flags(Outcome::Truncated))),
        )?;
        (0..self.films.len()).for_each(|slot| self.shoot(slot));
        Ok(ended)
    }

    fn observe(&mut self, py: Python<'_>, observations: PyBuffer<f32>) -> PyResult<()> {
        observations.copy_from_slice(py, self.env().observations())
    }

    fn info(&mut self, slot: usize) -> PyResult<Values> {
        Ok(self.env().info(slot).map_err(exception)?.into_iter().collect())
    }

    /// The seconds of a step, if the environment can be drawn. With `record`, each slot is filmed from now on.
    fn prepare_film(&mut self, record: bool) -> PyResult<Option<f64>> {
        let task = self.family.task(0);
        self.env().reset(0, &task, 0).map_err(exception)?;
        self.started[0] = false;
        self.films = vec![vec![]; self.started.len() * usize::from(record)];
        Ok(self.env().scene(0).map(|scene| scene.step_seconds))
    }

    /// The width and the pixels of a slot's picture.
    fn frame<'py>(&self, py: Python<'py>, slot: usize) -> PyResult<(usize, Bound<'py, PyByteArray>)> {
        let image = py
            .detach(|| embedded::frame(self.films.get(slot).map_or(&[], |film| film)))
            .map_err(exception)?;
        Ok((image.width, PyByteArray::new(py, image.pixels.as_flattened())))
    }
}
