//! Brings the next tile's trace from memory a few lines at a time, while products run on this one.
//! Asking for all of it at once would stall, and the processor does not look that far ahead.

use std::cell::{Cell, RefCell};
use std::ops::Range;

use crate::matrix::Matrix;

const LINE: usize = 64;

thread_local! {
    /// Addresses, which are never read: a stale one does no harm.
    static CURRENT: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
    static WAITING: RefCell<Vec<Range<usize>>> = const { RefCell::new(Vec::new()) };
}

/// Has the next products on this thread fetch `matrices`, in place of whatever is still waiting.
pub fn queue<'a>(matrices: impl Iterator<Item = &'a Matrix>) {
    CURRENT.set((0, 0));
    WAITING.with_borrow_mut(|waiting| {
        waiting.clear();
        waiting.extend(matrices.map(Matrix::addresses).filter(|range| !range.is_empty()));
    });
}

/// Asks the processor for up to `lines` more cache lines.
#[inline(always)]
pub(crate) fn advance(lines: usize) {
    let (mut next, mut end) = CURRENT.get();
    if next == end {
        let Some(range) = WAITING.with_borrow_mut(Vec::pop) else { return };
        (next, end) = (range.start, range.end);
    }
    let stop = end.min(next + lines * LINE);
    #[cfg(target_arch = "x86_64")]
    for address in (next..stop).step_by(LINE) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: every x86-64 has the instruction, and it cannot fault.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(address)) };
    }
    CURRENT.set((stop, end));
}
