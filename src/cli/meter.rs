//! Shows how far training has come.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::console;
use crate::config::Budget;
use crate::text;
use crate::trainer::Progress;

/// The least time between two lines of progress, where there is no terminal.
const LINE_EVERY: Duration = Duration::from_secs(2);

/// A bar on a terminal, and lines elsewhere.
pub(super) struct Meter {
    pub bar: ProgressBar,
    /// What was spent of the budget before this process began.
    spent_before: u64,
    budget: Budget,
    started: Instant,
    last_line: Option<Instant>,
    warned: HashSet<String>,
}

impl Meter {
    pub fn new(spent: u64, budget: Budget) -> Self {
        let style =
            ProgressStyle::with_template("{wide_bar:.blue} {pos}/{len}  {msg}").expect("a valid template");
        let bar = ProgressBar::new(budget.total()).with_style(style).with_position(spent);
        bar.tick();
        Self {
            bar,
            spent_before: spent,
            budget,
            started: Instant::now(),
            last_line: None,
            warned: HashSet::new(),
        }
    }

    pub fn show(&mut self, progress: &Progress) {
        let [before, after] = text::returns([progress.return_pre, progress.return_post]);
        let total = self.budget.total();
        let spent = progress.spent(self.budget).min(total);
        let left = self.started.elapsed().as_secs_f64() * (total - spent) as f64
            / (spent - self.spent_before) as f64;
        let left = text::duration(left);
        let message = format!("return {before} before, {after} after adapting; {left} left");
        if !self.bar.is_hidden() {
            self.bar.set_position(spent);
            self.bar.set_message(message);
        } else if spent == total || self.last_line.is_none_or(|last| last.elapsed() >= LINE_EVERY) {
            self.last_line = Some(Instant::now());
            console::note(format!("{}: {message}", progress.position(self.budget)));
        }
        for warning in progress.warnings().into_iter().filter(|warning| self.warned.insert(warning.clone())) {
            self.bar.suspend(|| console::warn([warning]));
        }
    }
}
