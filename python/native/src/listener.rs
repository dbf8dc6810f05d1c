//! Runs a request on a thread of its own, so that Ctrl-C returns at once.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use pyo3::prelude::*;
use quickpaw::{Error, Listener, Registry};

use crate::error::exception;

const SIGNALS_EVERY: Duration = Duration::from_millis(50);

enum Message<T> {
    Warning(String),
    Done(Result<T, Error>),
}

struct Relay<T> {
    messages: Sender<Message<T>>,
    is_stopped: Arc<AtomicBool>,
}

impl<T: Send> Listener for Relay<T> {
    fn note(&self, text: &str) {
        self.warning(text);
    }

    fn warning(&self, text: &str) {
        drop(self.messages.send(Message::Warning(text.to_owned())));
    }

    fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::Relaxed)
    }
}

/// Does `work`, and calls `warn` with what it says. If that or a signal's handler raises, the work is told to stop.
pub(crate) fn listen<T: Send + 'static>(
    warn: &Bound<'_, PyAny>,
    work: impl FnOnce(&Registry, &dyn Listener) -> Result<T, Error> + Send + 'static,
) -> PyResult<T> {
    let py = warn.py();
    let (messages, mut heard) = channel();
    let is_stopped = Arc::new(AtomicBool::new(false));
    let relay = Relay { messages, is_stopped: is_stopped.clone() };
    std::thread::spawn(move || {
        let outcome = catch_unwind(AssertUnwindSafe(|| work(&Registry::builtin(), &relay)));
        drop(
            relay
                .messages
                .send(Message::Done(outcome.unwrap_or_else(|panic| Err(Error::from_panic(&*panic))))),
        );
    });
    loop {
        let heard = &mut heard;
        let outcome = match py.detach(move || heard.recv_timeout(SIGNALS_EVERY)) {
            Ok(Message::Done(outcome)) => return outcome.map_err(exception),
            Ok(Message::Warning(text)) => warn.call1((text,)).map(drop),
            Err(_) => py.check_signals(),
        };
        outcome.inspect_err(|_| is_stopped.store(true, Ordering::Relaxed))?;
    }
}

/// Keeps what is said.
#[derive(Default)]
pub(crate) struct Said(std::sync::Mutex<Vec<String>>);

impl Listener for Said {
    fn note(&self, text: &str) {
        self.warning(text);
    }

    fn warning(&self, text: &str) {
        self.0.lock().iter_mut().for_each(|said| said.push(text.to_owned()));
    }
}

impl Said {
    pub fn into_texts(self) -> Vec<String> {
        self.0.into_inner().unwrap_or_default()
    }
}
