//! Whether this instance keeps up with the queue.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

#[derive(Default)]
pub struct Progress {
    /// When it last began to consume or met a backlog; `None` while it is not consuming.
    behind_at: Mutex<Option<Instant>>,
}

impl Progress {
    pub fn is_consuming(&self) -> bool {
        self.behind_at.lock().is_some()
    }

    pub fn has_kept_up_for(&self, period: Duration) -> bool {
        (self.behind_at.lock()).is_some_and(|behind| behind.elapsed() >= period)
    }

    pub(super) fn catching_up(&self) {
        *self.behind_at.lock() = Some(Instant::now());
    }

    pub(super) fn disconnected(&self) {
        *self.behind_at.lock() = None;
    }
}
