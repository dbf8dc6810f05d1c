//! Where graphs are computed.
//!
//! Each of dfdx's devices has a thread of its own. Its CUDA handle cannot leave the thread that made it,
//! and on the CPU dfdx spreads large products over the current rayon pool: a pool of one leaves the
//! number of threads, and with it the order of sums, to the caller.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};

use super::cpu::Cpu;
use super::dfdx::Dfdx;
use super::recorder::Recorder;
use super::{Bound, Graph, Var};
use crate::{Gradient, Params};

/// Rows times units, of which the activations and their gradients stay in cache between the passes.
const TILE_CELLS: usize = 1 << 15;

type Tape = Rc<RefCell<dyn Recorder>>;

thread_local! {
    static IDLE: RefCell<Vec<Tape>> = const { RefCell::new(Vec::new()) };
    /// On the thread of one of dfdx's devices: that device, and its recorder.
    static SERVED: RefCell<Option<(*const Remote, Tape)>> = const { RefCell::new(None) };
}

/// The caller's own core, or one of dfdx's devices. Clones of one of those share it, and run one graph at a time.
#[derive(Debug, Clone)]
pub struct Device(Option<Arc<Remote>>);

#[derive(Debug)]
struct Remote {
    is_cuda: bool,
    thread: Mutex<Thread>,
    /// The keys of what has been dropped, and is yet to be freed on the device's thread.
    released: Mutex<Vec<usize>>,
}

#[derive(Debug)]
struct Thread {
    pool: ManuallyDrop<rayon::ThreadPool>,
    /// The process that it runs in. A fork of that has no such thread, and would wait for it for ever.
    process: u32,
}

impl Thread {
    fn start<R: Recorder + 'static>(make: impl FnOnce() -> Result<R, String> + Send) -> Result<Self, String> {
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(1).build().map_err(|cause| cause.to_string())?;
        pool.install(|| make().map(|recorder| IDLE.set(vec![Rc::new(RefCell::new(recorder))])))?;
        Ok(Self { pool: ManuallyDrop::new(pool), process: std::process::id() })
    }

    fn exact() -> Self {
        Self::start(|| Ok(Dfdx::<(f64, dfdx::tensor::Cpu)>::new(dfdx::tensor::Cpu::default())))
            .expect("a thread can be started")
    }
}

impl Drop for Thread {
    /// Nothing waits for the thread to end, and a driver must not be called while the process exits.
    fn drop(&mut self) {
        if self.process == std::process::id() {
            self.pool.install(|| drop((IDLE.take(), SERVED.take())));
            // SAFETY: nothing uses the pool after this.
            unsafe { ManuallyDrop::drop(&mut self.pool) };
        }
    }
}

impl Device {
    fn on(thread: Thread, is_cuda: bool) -> Self {
        Self(Some(Arc::new(Remote { is_cuda, thread: thread.into(), released: Mutex::default() })))
    }

    /// The device that computes on the calling thread, in `f32`.
    pub const fn cpu() -> Self {
        Self(None)
    }

    /// A device that computes on one core, in `f64`.
    ///
    /// # Panics
    /// If no thread can be started.
    pub fn exact() -> Self {
        Self::on(Thread::exact(), false)
    }

    /// Opens the first visible NVIDIA GPU, which computes in `f32`.
    ///
    /// # Errors
    /// If this build has no CUDA, or if no GPU can be opened. The text says what to do.
    pub fn cuda() -> Result<Self, String> {
        #[cfg(feature = "cuda")]
        return Thread::start(|| {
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
            tried.map(Dfdx::<(f32, dfdx::tensor::Cuda)>::new).map_err(|cause| {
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
        }).map(|thread| Self::on(thread, true));
        #[cfg(not(feature = "cuda"))]
        Err("this build has no CUDA: build it with `cargo build --release --features cuda`, or use the CPU"
            .into())
    }

    /// Whether the device is a GPU.
    pub fn is_cuda(&self) -> bool {
        self.0.as_ref().is_some_and(|remote| remote.is_cuda)
    }

    /// Whether the device is [`Self::cpu`].
    pub fn is_cpu(&self) -> bool {
        self.0.is_none()
    }

    /// A device that can work at the same time as this one: another core, or the same GPU.
    ///
    /// # Panics
    /// If no thread can be started.
    pub fn another(&self) -> Self {
        if self.is_cpu() || self.is_cuda() { self.clone() } else { Self::exact() }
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
        let on_this_thread = |released: &[usize]| {
            let tape =
                IDLE.with_borrow_mut(Vec::pop).unwrap_or_else(|| Rc::new(RefCell::new(Cpu::default())));
            if let (Some(own), Some(recorder)) = (&self.0, tape.borrow_mut().as_remote()) {
                recorder.release(released);
                SERVED.set(Some((Arc::as_ptr(own), tape.clone())));
            }
            work(&Graph { tape, device: self.clone(), bindings: RefCell::default() })
        };
        let Some(remote) = &self.0 else { return on_this_thread(&[]) };
        let mut thread = remote.thread.lock().unwrap_or_else(PoisonError::into_inner);
        if thread.process != std::process::id() {
            assert!(!remote.is_cuda, "a GPU cannot be used after a fork");
            *thread = Thread::exact();
        }
        let released = std::mem::take(&mut *remote.released.lock().unwrap_or_else(PoisonError::into_inner));
        thread.pool.install(|| on_this_thread(&released))
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    /// Has what is stored under `key` freed, when the device next runs.
    pub(super) fn release(&self, key: usize) {
        if let Some(remote) = &self.0 {
            remote.released.lock().unwrap_or_else(PoisonError::into_inner).push(key);
        }
    }

    /// What is stored under `key`. Unlike [`Self::run`], it may be called while a graph of this device is open.
    pub(super) fn download(&self, key: usize) -> Vec<f64> {
        let read = |tape: &Tape| tape.borrow_mut().as_remote().expect("it has stored").stored_values(key);
        match SERVED.with_borrow(Clone::clone) {
            Some((own, tape)) if self.0.as_ref().map(Arc::as_ptr) == Some(own) => read(&tape),
            _ => self.run(|graph| read(&graph.tape)),
        }
    }

    /// The sum of `loss` at `params`, and its gradient.
    pub fn gradient(
        &self,
        params: &Params,
        loss: impl for<'g> FnOnce(Bound<'g>) -> Var<'g> + Send,
    ) -> Gradient {
        let mut gradient = Gradient { value: 0.0, params: Params::zeros(params.layout()) };
        self.add_gradient(params, &mut gradient, loss);
        gradient
    }

    /// The same for a loss that is a sum over so many `rows`. The CPU takes them a few at a time.
    pub fn gradient_over_rows(
        &self,
        params: &Params,
        rows: usize,
        loss: impl for<'g> Fn(Bound<'g>, Range<usize>) -> Var<'g> + Sync,
    ) -> Gradient {
        let tiles = if self.is_cpu() {
            (rows * params.layout().units() / TILE_CELLS).clamp(1, rows.div_ceil(128))
        } else {
            1
        };
        let mut gradient = Gradient { value: 0.0, params: Params::zeros(params.layout()) };
        for tile in 0..tiles {
            self.add_gradient(params, &mut gradient, |bound| {
                loss(bound, tile * rows / tiles..(tile + 1) * rows / tiles)
            });
        }
        gradient
    }

    fn add_gradient(
        &self,
        params: &Params,
        sum: &mut Gradient,
        loss: impl for<'g> FnOnce(Bound<'g>) -> Var<'g> + Send,
    ) {
        self.run(|graph| {
            let bound = graph.bind(params);
            let loss = loss(bound);
            sum.value += loss.values().iter().sum::<f64>();
            graph.add_gradients(loss, [(bound, &mut sum.params)]);
        });
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        self.tape.borrow_mut().clear();
        if self.tape.borrow().is_reusable() {
            IDLE.with_borrow_mut(|idle| idle.push(self.tape.clone()));
        }
    }
}
