//! Whether this instance keeps up with the queue.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

#[derive(Default)]
pub struct Progress {
    /// When it last began to consume or met a backlog; `None` while it is not consuming.
    behind_at: Mutex<Option<Instant>>,
    has_consumed: AtomicBool,
}

impl Progress {
    pub fn has_consumed(&self) -> bool {
        self.has_consumed.load(Relaxed)
    }

    pub fn has_kept_up_for(&self, period: Duration) -> bool {
        (self.behind_at.lock()).is_some_and(|behind| behind.elapsed() >= period)
    }

    pub(super) fn catching_up(&self) {
        *self.behind_at.lock() = Some(Instant::now());
        self.has_consumed.store(true, Relaxed);
    }

    pub(super) fn disconnected(&self) {
        *self.behind_at.lock() = None;
    }
}
