//! How far a session's gate is behind, for the metrics.

use std::time::{Duration, Instant};

use common::time::Millis;
use parking_lot::Mutex;

use super::Head;
use crate::gate::Look;

pub struct Lag(Mutex<Seen>);

struct Seen {
    level_at: Instant,
    entries: i64,
    oldest_hold: Option<Millis>,
}

impl Default for Lag {
    fn default() -> Self {
        Self(Mutex::new(Seen {
            level_at: Instant::now(),
            entries: 0,
            oldest_hold: None,
        }))
    }
}

impl Lag {
    pub(super) fn note(&self, head: Option<Head>, look: &Look) {
        let mut seen = self.0.lock();
        seen.oldest_hold = look.oldest_hold;
        if let Some(head) = head {
            seen.entries = (head.log_head - look.cursor).max(0);
            if seen.entries == 0 {
                seen.level_at = Instant::now();
            }
        }
    }

    /// It also grows while Redis or Postgres cannot be asked.
    pub fn time(&self) -> Duration {
        self.0.lock().level_at.elapsed()
    }

    pub fn entries(&self) -> i64 {
        self.0.lock().entries
    }

    /// `now` is by Redis's clock.
    pub fn hold_age(&self, now: Millis) -> Duration {
        now.since(self.0.lock().oldest_hold.unwrap_or(now))
    }
}
