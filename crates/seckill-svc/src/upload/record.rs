//! When uploads were due and done, for the metrics. A run that this instance left to the lock's
//! owner counts as done: if it fails, the owner shows it.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

#[derive(Default)]
pub struct Record {
    due_since: Mutex<Option<Instant>>,
    done_at: Mutex<Option<Instant>>,
}

impl Record {
    pub(super) fn due(&self) {
        *self.due_since.lock() = Some(Instant::now());
    }

    pub(super) fn done(&self) {
        *self.due_since.lock() = None;
        *self.done_at.lock() = Some(Instant::now());
    }

    pub fn age(&self) -> Option<Duration> {
        self.done_at.lock().map(|done| done.elapsed())
    }

    pub fn overdue(&self) -> Duration {
        (self.due_since.lock()).map_or(Duration::ZERO, |due| due.elapsed())
    }
}
