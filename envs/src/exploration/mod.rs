//! Small tasks that reveal nothing until an agent explores.

mod bandit;
mod gridworld;
mod sparse_point;

use crate::Entry;

pub(crate) fn entries() -> [Entry; 3] {
    [sparse_point::entry(), gridworld::entry(), bandit::entry()]
}
