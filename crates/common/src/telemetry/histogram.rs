//! A histogram for hot paths: the metrics library's own takes a lock.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

const BOUNDS: usize = 14;
const MICROSECONDS: [u64; BOUNDS] = [
    500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000, 1_000_000,
    2_500_000, 10_000_000, 60_000_000,
];
const SIZES: [u64; BOUNDS] = [
    1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192,
];

pub struct Histogram {
    bounds: &'static [u64; BOUNDS],
    /// How many of the counted units make one of those shown.
    scale: f64,
    /// The last is for what lies above every bound.
    counts: [AtomicU64; BOUNDS + 1],
    sum: AtomicU64,
}

impl Histogram {
    /// For [`Self::time`]; shown in seconds.
    pub const fn of_times() -> Self {
        Self::new(&MICROSECONDS, 1e6)
    }

    /// For [`Self::size`].
    pub const fn of_sizes() -> Self {
        Self::new(&SIZES, 1.0)
    }

    const fn new(bounds: &'static [u64; BOUNDS], scale: f64) -> Self {
        Self {
            bounds,
            scale,
            counts: [const { AtomicU64::new(0) }; BOUNDS + 1],
            sum: AtomicU64::new(0),
        }
    }

    pub fn time(&self, time: Duration) {
        self.add(time.as_micros() as u64);
    }

    pub fn size(&self, size: usize) {
        self.add(size as u64);
    }

    fn add(&self, value: u64) {
        let bucket = self.bounds.partition_point(|bound| *bound < value);
        self.counts[bucket].fetch_add(1, Relaxed);
        self.sum.fetch_add(value, Relaxed);
    }

    pub fn is_empty(&self) -> bool {
        self.counts.iter().all(|count| count.load(Relaxed) == 0)
    }

    pub(super) fn sum(&self) -> f64 {
        self.sum.load(Relaxed) as f64 / self.scale
    }

    /// Each bucket's upper bound and own count.
    pub(super) fn buckets(&self) -> Vec<(f64, u64)> {
        let bounds = self.bounds.iter().map(|bound| *bound as f64 / self.scale);
        let counts = self.counts.iter().map(|count| count.load(Relaxed));
        bounds.chain([f64::INFINITY]).zip(counts).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_belongs_to_its_own_bucket() {
        let times = Histogram::of_times();
        for microseconds in [1_000, 1_001, 3_600_000_000] {
            times.time(Duration::from_micros(microseconds));
        }
        let mut filled = times.buckets();
        filled.retain(|(_, count)| *count > 0);
        assert_eq!(filled, [(0.001, 1), (0.0025, 1), (f64::INFINITY, 1)]);
        assert_eq!(times.sum(), 3600.002001);
    }
}
