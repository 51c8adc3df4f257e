//! Counters of answers by reason, cheap enough for the hot path.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
};

use common::reply::Reason;

/// Threads count in different stripes, so that cores do not fight over a cache line.
const STRIPES: usize = 16;

/// Answers by reason. A reason that was never given is absent.
pub type Outcomes = BTreeMap<Reason, u64>;

#[derive(Default)]
#[repr(align(128))]
struct Stripe([AtomicU64; Reason::ALL.len()]);

#[derive(Default)]
pub struct Tally(Box<[Stripe; STRIPES]>);

impl Tally {
    pub fn count(&self, reason: Reason) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static STRIPE: usize = THREADS.fetch_add(1, Relaxed) % STRIPES);
        self.0[STRIPE.with(|stripe| *stripe)].0[reason as usize].fetch_add(1, Relaxed);
    }

    /// The counts so far.
    pub fn read(&self) -> Outcomes {
        self.sum(|counter| counter.load(Relaxed))
    }

    /// The counts since the last call.
    pub fn take(&self) -> Outcomes {
        self.sum(|counter| counter.swap(0, Relaxed))
    }

    fn sum(&self, get: impl Fn(&AtomicU64) -> u64) -> Outcomes {
        let total = |reason: Reason| {
            let stripes = self.0.iter();
            stripes.map(|stripe| get(&stripe.0[reason as usize])).sum()
        };
        (Reason::ALL.iter().map(|reason| (*reason, total(*reason))))
            .filter(|(_, count)| *count > 0)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn taking_while_threads_count_loses_nothing() {
        let tally = Tally::default();
        let sold_out = |outcomes: Outcomes| outcomes.get(&Reason::SoldOut).copied().unwrap_or(0);
        let taken: u64 = std::thread::scope(|scope| {
            for _ in 0..STRIPES + 4 {
                scope.spawn(|| (0..5000).for_each(|_| tally.count(Reason::SoldOut)));
            }
            (0..200).map(|_| sold_out(tally.take())).sum()
        });
        assert_eq!(taken + sold_out(tally.take()), 100_000);
        assert_eq!(tally.read(), Outcomes::new());
    }
}
