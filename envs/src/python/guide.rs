//! What is known of a Python environment outside its episodes: its spaces and its tasks.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use serde_json::json;

use super::frames::{self, Description};
use super::process::Process;
use super::source::Source;
use super::{decode, encode, lock, python_sources};
use crate::Error;

/// The most tasks that a guide remembers.
const MAX_REMEMBERED: usize = 4096;

/// The runs of a sweep or a report share the guide of their environment.
static GUIDES: Mutex<Vec<Weak<Guide>>> = Mutex::new(Vec::new());

thread_local! {
    /// The guide whose worker this thread asked last. A thread keeps no other's worker alive, so that a
    /// sweep over many environments has only as many of these as it has threads.
    static LATEST: RefCell<Weak<Guide>> = const { RefCell::new(Weak::new()) };
}

type Values = BTreeMap<String, f64>;

pub(super) struct Guide {
    /// What makes a worker open the environment.
    request: Vec<u8>,
    /// The texts that its worker has imported. Once they are edited, it guides no further run.
    code: Vec<String>,
    timeout: Duration,
    pub description: Description,
    /// The worker that draws tasks, which starts again when it is needed.
    worker: Mutex<Option<Process>>,
    /// The first tasks by their seeds. Each reading of a config asks for the same ones, and should not
    /// have to start the worker.
    remembered: Mutex<BTreeMap<u64, Values>>,
}

impl Guide {
    /// The guide of an environment, which has shown that it can draw a task.
    pub fn find(
        &Source { ref name, ref folder, ref kwargs, timeout, ref pickle, .. }: &Source,
    ) -> Result<Arc<Self>, Error> {
        let request =
            encode(json!({ "name": name.trim(), "folder": folder, "kwargs": kwargs, "pickle": pickle }));
        let code = python_sources(name, folder.as_ref(), pickle.as_deref());
        let mut guides = lock(&GUIDES);
        guides.retain(|guide| guide.strong_count() > 0);
        let is_same =
            |guide: &Arc<Self>| guide.request == request && guide.timeout == timeout && guide.code == code;
        if let Some(guide) = guides.iter().filter_map(Weak::upgrade).find(is_same) {
            return Ok(guide);
        }
        let (worker, answer) = Process::open(&request, timeout)?;
        let guide = Arc::new(Self {
            request,
            code,
            timeout,
            description: decode(&answer)?,
            worker: Some(worker).into(),
            remembered: Mutex::default(),
        });
        guide.values(0)?;
        guides.push(Arc::downgrade(&guide));
        Ok(guide)
    }

    /// Starts another worker in the environment.
    pub fn start_worker(&self) -> Result<Process, Error> {
        Ok(Process::open(&self.request, self.timeout)?.0)
    }

    /// The named values of the task that belongs to `seed`.
    pub fn values(self: &Arc<Self>, seed: u64) -> Result<Values, Error> {
        if lock(&self.worker).is_none()
            && let Some(values) = lock(&self.remembered).get(&seed)
        {
            return Ok(values.clone());
        }
        let previous = LATEST.replace(Arc::downgrade(self)).upgrade();
        if let Some(previous) = previous.filter(|previous| !Arc::ptr_eq(previous, self)) {
            *lock(&previous.worker) = None;
        }
        let mut kept = lock(&self.worker);
        // One that fails is not put back, so that other runs get a sound one.
        let mut worker =
            kept.take().filter(|worker| !worker.is_inherited()).map_or_else(|| self.start_worker(), Ok)?;
        let values: Values = decode(&worker.ask(frames::TASK, &[&encode(seed)])?)?;
        *kept = Some(worker);
        let mut remembered = lock(&self.remembered);
        if remembered.len() < MAX_REMEMBERED {
            remembered.insert(seed, values.clone());
        }
        Ok(values)
    }
}
