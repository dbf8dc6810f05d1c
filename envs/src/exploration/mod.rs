//! Small tasks that reveal nothing until an agent explores.

mod bandit;
mod gridworld;
mod sparse_point;
mod two_signs;

use crate::Entry;

pub(crate) fn entries() -> [Entry; 4] {
    [sparse_point::entry(), gridworld::entry(), bandit::entry(), two_signs::entry()]
}
