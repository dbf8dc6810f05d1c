//! Threads that outlive a call, since starting one takes as long as a small update.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, PoisonError, RwLock, TryLockError};
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, Sender, bounded};

use super::lock;

/// How long a thread that has nothing to do stays awake. Waking it takes tens of microseconds.
const PATIENCE: Duration = Duration::from_micros(300);

/// Work that any thread may join, until its caller withdraws it.
struct Offer {
    /// A thread holds a read lock for as long as it works.
    work: RwLock<Option<&'static (dyn Fn() + Sync)>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Offer {
    fn join(&self) {
        // Only a caller that is withdrawing the work takes the other lock.
        if let Ok(guard) = self.work.try_read()
            && let Some(work) = *guard
            && let Err(panic) = catch_unwind(AssertUnwindSafe(work))
        {
            lock(&self.panic).get_or_insert(panic);
        }
    }
}

/// Its threads start when they are first needed, and end after it is dropped.
pub(super) struct Pool {
    sender: Sender<Arc<Offer>>,
    receiver: Receiver<Arc<Offer>>,
    started: Mutex<usize>,
}

impl Pool {
    pub fn new(threads: usize) -> Self {
        // There is room for offers within offers, and for those that were withdrawn unread.
        let (sender, receiver) = bounded(4 * threads.min(1024));
        Self { sender, receiver, started: Mutex::new(0) }
    }

    /// Calls `work` on this thread, and on up to `helpers` others that are free before it returns. A panic
    /// reaches the caller when all have ended.
    pub fn share(&self, helpers: usize, work: &(dyn Fn() + Sync)) {
        if helpers == 0 {
            return work();
        }
        self.start(helpers);
        // SAFETY: the reference is used only under a read lock, and is taken away under the write lock before
        // this function returns. Nothing in between unwinds, since `join` catches the panics of `work`.
        let work = unsafe { std::mem::transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(work) };
        let offer = Arc::new(Offer { work: RwLock::new(Some(work)), panic: Mutex::new(None) });
        (0..helpers).for_each(|_| drop(self.sender.try_send(offer.clone())));
        offer.join();
        // Meanwhile the others may share out work of their own.
        help_until(&self.receiver, || !matches!(offer.work.try_write(), Err(TryLockError::WouldBlock)));
        *offer.work.write().unwrap_or_else(PoisonError::into_inner) = None;
        if let Some(panic) = lock(&offer.panic).take() {
            resume_unwind(panic);
        }
    }

    fn start(&self, helpers: usize) {
        let mut started = lock(&self.started);
        while *started < helpers {
            *started += 1;
            let receiver = self.receiver.clone();
            let serve = move || {
                for offer in &receiver {
                    offer.join();
                    help_until(&receiver, || false);
                }
            };
            // Where the system refuses a thread, the others do its share.
            drop(std::thread::Builder::new().spawn(serve));
        }
    }
}

/// Joins offers until `is_done`, or until none has come for a while.
fn help_until(receiver: &Receiver<Arc<Offer>>, is_done: impl Fn() -> bool) {
    let mut idle_since = Instant::now();
    while !is_done() && idle_since.elapsed() < PATIENCE {
        match receiver.try_recv() {
            Ok(offer) => {
                offer.join();
                idle_since = Instant::now();
            }
            Err(_) => std::thread::yield_now(),
        }
    }
}
