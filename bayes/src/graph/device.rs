//! Where graphs are computed.
//!
//! Each device has a thread of its own. dfdx's CUDA handle cannot leave the thread that made it,
//! and on the CPU dfdx spreads large products over the current rayon pool: a pool of one leaves the
//! number of threads, and with it the order of sums, to the caller.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use dfdx::tensor::Cpu;

use super::arena::Arena;
use super::recorder::{Recorder, Shape};
use super::tape::Dfdx;
use super::{Graph, Var};

thread_local!(static RECORDER: RefCell<Option<Rc<RefCell<dyn Recorder>>>> = const { RefCell::new(None) });

/// A core or a GPU, with a number type. Its clones share it, and run one graph at a time.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    kind: Kind,
    thread: Mutex<rayon::ThreadPool>,
    keys: AtomicUsize,
    /// The keys of what has been dropped, and is yet to be freed on the device's thread.
    released: Mutex<Vec<usize>>,
}

impl Drop for Shared {
    /// Nothing waits for the thread to end, and a driver must not be called while the process exits.
    fn drop(&mut self) {
        self.thread.get_mut().unwrap_or_else(PoisonError::into_inner).install(|| drop(RECORDER.take()));
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Exact,
    Cpu,
    Cuda,
}

/// Constant numbers that stay on a device from one graph to the next.
pub struct Stored {
    device: Device,
    key: usize,
}

impl Drop for Stored {
    fn drop(&mut self) {
        self.device.0.released.lock().unwrap_or_else(PoisonError::into_inner).push(self.key);
    }
}

impl std::fmt::Debug for Device {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.kind.fmt(f)
    }
}

impl Graph {
    /// Calls `work` with an empty graph in `f64`. [`Device::run`] does so on any device.
    ///
    /// # Panics
    /// If `work` does, or if no thread can be started.
    pub fn run<T: Send>(work: impl FnOnce(&Self) -> T + Send) -> T {
        Device::exact().run(work)
    }

    /// A constant that this graph's device has stored.
    ///
    /// # Panics
    /// If no numbers were stored on this device under that handle.
    pub fn stored(&self, stored: &Stored) -> Var<'_> {
        self.var(self.tape.borrow_mut().stored(stored.key))
    }
}

impl Device {
    fn start<R: Recorder + 'static>(
        kind: Kind,
        make: impl FnOnce() -> Result<R, String> + Send,
    ) -> Result<Self, String> {
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(1).build().map_err(|cause| cause.to_string())?;
        pool.install(|| make().map(|recorder| RECORDER.set(Some(Rc::new(RefCell::new(recorder))))))?;
        Ok(Self(Arc::new(Shared { kind, thread: pool.into(), keys: 0.into(), released: Mutex::default() })))
    }

    /// A device that computes on one core, in `f32`.
    ///
    /// # Panics
    /// If no thread can be started.
    pub fn cpu() -> Self {
        Self::start(Kind::Cpu, || Ok(Arena::default())).expect("a thread can be started")
    }

    /// A device that computes on one core, in `f64`.
    ///
    /// # Panics
    /// If no thread can be started.
    pub fn exact() -> Self {
        Self::start(Kind::Exact, || Ok(Dfdx::<f64, _>::new(Cpu::default()))).expect("a thread can be started")
    }

    /// Opens the first visible NVIDIA GPU, which computes in `f32`.
    ///
    /// # Errors
    /// If this build has no CUDA, or if no GPU can be opened. The text says what to do.
    pub fn cuda() -> Result<Self, String> {
        #[cfg(feature = "cuda")]
        return Self::start(Kind::Cuda, || {
            // cudarc panics if these two fail, as they do where the driver sees no GPU.
            let found = cudarc::driver::result::init().and_then(|()| cudarc::driver::result::device::get(0));
            let opened = found.map_err(Into::into).and_then(|_| dfdx::tensor::Cuda::try_build(0, 0));
            // A driver that is too old opens the device, and refuses only a kernel.
            let tried = opened.and_then(|device| {
                use dfdx::prelude::{Rank1, Synchronize, Tensor, ZerosTensor};
                let zero: Tensor<Rank1<1>, f32, _> = device.try_zeros()?;
                zero.try_exp()?;
                device.try_synchronize().map(|()| device)
            });
            tried.map(Dfdx::<f32, _>::new).map_err(|cause| {
                // cudarc's own text asks the driver for a description, and panics if that fails too.
                let cause = match cause {
                    dfdx::tensor::CudaError::Driver(error) => format!("{:?}", error.0),
                    other => other.to_string(),
                };
                format!(
                    "cannot open a GPU ({cause}): see that `nvidia-smi` lists one with free memory, that \
                     CUDA_VISIBLE_DEVICES does not hide it, and that the driver is as new as the toolkit (580 for CUDA 13); or use the CPU"
                )
            })
        });
        #[cfg(not(feature = "cuda"))]
        Err("this build has no CUDA: build it with `cargo build --release --features cuda`, or use the CPU"
            .into())
    }

    /// Whether the device is a GPU.
    pub fn is_cuda(&self) -> bool {
        self.0.kind == Kind::Cuda
    }

    /// A device that can work at the same time as this one: another core, or the same GPU.
    ///
    /// # Panics
    /// If no thread can be started.
    pub fn another(&self) -> Self {
        match self.0.kind {
            Kind::Exact => Self::exact(),
            Kind::Cpu => Self::cpu(),
            Kind::Cuda => self.clone(),
        }
    }

    /// The bytes that are free on a GPU, or `None` for a CPU.
    pub fn free_memory(&self) -> Option<usize> {
        #[cfg(feature = "cuda")]
        if self.is_cuda() {
            return self.run(|_| cudarc::driver::result::mem_get_info().ok()).map(|(free, _)| free);
        }
        None
    }

    /// Calls `work` with an empty graph.
    ///
    /// # Panics
    /// If `work` does, or if the device runs out of memory. The device can still be used afterwards.
    pub fn run<T: Send>(&self, work: impl FnOnce(&Graph) -> T + Send) -> T {
        let thread = self.0.thread.lock().unwrap_or_else(PoisonError::into_inner);
        let released = std::mem::take(&mut *self.0.released.lock().unwrap_or_else(PoisonError::into_inner));
        thread.install(|| {
            let graph = Graph { tape: RECORDER.with_borrow(Option::clone).expect("`start` made it") };
            graph.tape.borrow_mut().release(&released);
            work(&graph)
        })
    }

    /// Keeps `[matrices, rows, columns]` numbers on the device, for [`Graph::stored`].
    ///
    /// # Panics
    /// If `values` does not fill `shape`, or if the device runs out of memory.
    pub fn store(&self, values: &[f64], shape: Shape) -> Stored {
        let key = self.0.keys.fetch_add(1, Ordering::Relaxed);
        self.run(|graph| graph.tape.borrow_mut().store(key, values, shape));
        Stored { device: self.clone(), key }
    }
}
