//! Finds the busiest items and buyers in a sample of the requests, at a bounded cost.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use common::ids::{BuyerId, KillId};
use heavykeeper::TopK;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub const TOP: usize = 20;
/// After this many samples, only half as many requests are sampled.
const SAMPLES_A_SKETCH: u64 = 2048;

/// Estimated requests, for the busiest only.
#[derive(Default, Serialize, Deserialize)]
pub struct Counts {
    pub items: HashMap<KillId, u64>,
    pub buyers: HashMap<BuyerId, u64>,
}

#[derive(Default)]
pub struct Sampler {
    /// One request in 2 to this power is sampled.
    sparseness: AtomicU64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    sketches: Option<(TopK<KillId>, TopK<BuyerId>)>,
    samples: u64,
    requests: u64,
    counts: Counts,
}

fn sketch<T: Ord + Clone + Hash>() -> TopK<T> {
    TopK::new(TOP, 1024, 3, 0.9)
}

impl Sampler {
    pub fn note(&self, buyer: &BuyerId, item: Option<KillId>) {
        let sparseness = self.sparseness.load(Relaxed);
        if u64::from(rand::random::<u32>().trailing_zeros()) < sparseness {
            return;
        }
        let state = &mut *self.state.lock();
        let (items, buyers) = state.sketches.get_or_insert_with(|| (sketch(), sketch()));
        buyers.add(buyer, 1);
        if let Some(item) = item {
            items.add(&item, 1);
        }
        state.samples += 1;
        if state.samples == SAMPLES_A_SKETCH {
            state.close_sketches(self.sparseness.fetch_add(1, Relaxed));
        }
    }

    /// The counts since the last call. The sampling adapts to the traffic of that time.
    pub fn take(&self) -> Counts {
        let state = &mut *self.state.lock();
        state.close_sketches(self.sparseness.load(Relaxed));
        let sketches_needed = std::mem::take(&mut state.requests).div_ceil(SAMPLES_A_SKETCH);
        let sparseness = sketches_needed.next_power_of_two().ilog2();
        self.sparseness.store(sparseness.into(), Relaxed);
        std::mem::take(&mut state.counts)
    }
}

impl State {
    fn close_sketches(&mut self, sparseness: u64) {
        let weight = 1 << sparseness.min(32);
        self.requests += std::mem::take(&mut self.samples) * weight;
        if let Some((items, buyers)) = self.sketches.take() {
            add(&mut self.counts.items, &items, weight);
            add(&mut self.counts.buyers, &buyers, weight);
        }
    }
}

fn add<T: Ord + Clone + Hash>(counts: &mut HashMap<T, u64>, sketch: &TopK<T>, weight: u64) {
    // One sample of many requests is chance, and says nothing of a rate.
    let telling = (sketch.list().into_iter()).filter(|top| weight == 1 || top.count > 1);
    for top in telling {
        *counts.entry(top.item).or_default() += top.count * weight;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_buyer_stands_out_of_a_crowd_that_is_not_kept() {
        let (sampler, script) = (Sampler::default(), "script".parse().unwrap());
        for person in 0..90_000 {
            sampler.note(&person.to_string().parse().unwrap(), None);
            if person % 9 == 0 {
                sampler.note(&script, None);
            }
        }
        let mut buyers = sampler.take().buyers;
        assert!((7_000..13_000).contains(&buyers.remove(&script).unwrap()));
        assert!(buyers.len() <= 3 * TOP && buyers.values().all(|count| *count < 1000));
        assert!(sampler.take().buyers.is_empty());
    }
}
