//! Constant numbers that stay on a device from one graph to the next.

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use super::recorder::Shape;
use super::{Device, Graph, Var};
use crate::View;

/// A stack of matrices that goes to its device once, or was made there.
pub struct Stored {
    device: Device,
    key: usize,
    /// Until they are on one of dfdx's devices.
    values: Mutex<Vec<f64>>,
    shape: Shape,
}

impl Stored {
    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    /// The numbers of one that [`Graph::store`] made.
    pub(crate) fn download(&self) -> Vec<f64> {
        self.device.download(self.key)
    }
}

impl Drop for Stored {
    fn drop(&mut self) {
        self.device.release(self.key);
    }
}

impl Device {
    /// Keeps `[matrices, rows, columns]` numbers on the device, for [`Graph::stored`].
    pub fn store(&self, values: Vec<f64>, shape: Shape) -> Stored {
        static KEYS: AtomicUsize = AtomicUsize::new(0);
        Stored {
            device: self.clone(),
            key: KEYS.fetch_add(1, Ordering::Relaxed),
            values: values.into(),
            shape,
        }
    }
}

impl Graph {
    /// A constant that this graph's device has stored.
    pub fn stored(&self, stored: &Stored) -> Var<'_> {
        let mut values = stored.values.lock().unwrap_or_else(PoisonError::into_inner);
        let mut tape = self.tape.borrow_mut();
        self.var(match tape.as_remote() {
            Some(remote) => remote.stored(stored.key, &std::mem::take(&mut *values), stored.shape),
            None => tape.leaf(&values, stored.shape, true),
        })
    }

    /// Keeps a matrix on this graph's device, which must be one of dfdx's.
    pub(crate) fn store(&self, x: Var) -> Stored {
        let stored = self.device.store(vec![], [1, x.shape()[0], x.shape()[1]]);
        self.tape.borrow_mut().as_remote().expect("it is one of dfdx's").store(stored.key, x.value);
        stored
    }

    /// A matrix that is stored in `place` when it is first needed. Only the first device to need it keeps it.
    pub(crate) fn kept(
        &self,
        place: &OnceLock<Stored>,
        shape: [usize; 2],
        values: impl Fn() -> Vec<f64>,
    ) -> Var<'_> {
        match place.get_or_init(|| self.device.store(values(), [1, shape[0], shape[1]])) {
            stored if stored.device.is_same(&self.device) => self.stored(stored),
            _ => self.constant(&values(), shape),
        }
    }
}

/// A matrix that minibatches take rows of. One of dfdx's devices gets it whole and once, and after that only indices.
pub struct Table<'a> {
    values: Cow<'a, [f32]>,
    columns: usize,
    stored: OnceLock<Stored>,
}

impl<'a> Table<'a> {
    /// The table of rows of `columns` numbers, end to end.
    pub fn new(values: impl Into<Cow<'a, [f32]>>, columns: usize) -> Self {
        Self { values: values.into(), columns, stored: OnceLock::new() }
    }

    /// The `chosen` rows, as a constant on `graph`.
    pub fn rows<'g>(&self, graph: &'g Graph, chosen: &[usize]) -> Var<'g> {
        let view = View::dense(&self.values, self.columns);
        if graph.device.is_cpu() {
            return graph.input(&view.gather(chosen), view.shape[1]);
        }
        let values = || self.values.iter().map(|&value| value.into()).collect();
        let all = graph.kept(&self.stored, view.shape, values);
        if chosen.iter().copied().eq(0..view.shape[0]) { all } else { all.rows(chosen) }
    }
}
