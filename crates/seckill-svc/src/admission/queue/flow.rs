//! The leaky bucket that lets buyers in at a steady rate.

use common::time::Millis;

use crate::catalog::Definition;

/// Admissions that were due longer ago than this are forgone, not made up for in a burst.
const MOST_BEHIND_MS: i64 = 1000;

pub(in crate::admission) struct Flow {
    per_second: i64,
    from: Millis,
    now: Millis,
}

impl Flow {
    pub fn new(definition: &Definition, flowed_to: Millis, now: Millis) -> Self {
        let from = (flowed_to.max(definition.start_time)).max(Millis(now.0 - MOST_BEHIND_MS));
        Self {
            per_second: definition.rules.admissions_a_second().into(),
            from,
            now,
        }
    }

    /// How many may be let in now.
    pub fn allowance(&self) -> i32 {
        ((self.now.0 - self.from.0).max(0) * self.per_second / 1000) as i32
    }

    /// The new `flowed_to` once `count` are let in; rounded up, so the rate is never exceeded.
    pub fn after(&self, count: i32) -> Millis {
        Millis(self.from.0 + (i64::from(count) * 1000 + self.per_second - 1) / self.per_second)
    }
}
