//! Memory does not grow with iterations. This counts allocations, so it has a process of its own.

use std::alloc::{GlobalAlloc, Layout, System};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use quickpaw::{Config, Registry, Training};

struct Counting(AtomicUsize);

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.0.fetch_add(layout.size(), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.0.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static LIVE: Counting = Counting(AtomicUsize::new(0));

#[test]
fn an_iteration_keeps_only_its_row_of_progress() {
    for kind in ["agent.kind=dams", "agent.kind=maml"] {
        let small = [kind, "iterations=60", "env.engine=planar", "env.horizon=20", "batch.tasks=4"];
        let config = Config::load("quickstart", &small, &Registry::builtin()).unwrap();
        let (folder, mut live) = (tempfile::tempdir().unwrap(), Vec::with_capacity(60));
        let mut training = Training::create(&config, &folder, NonZeroUsize::MIN).unwrap();
        let observe = |_: &_| {
            live.push(LIVE.0.load(Relaxed));
            ControlFlow::Continue(())
        };
        training.run(observe).unwrap();
        assert!(live[59] < live[9] + 50 * 1000, "{kind}: {live:?}");
    }
}
