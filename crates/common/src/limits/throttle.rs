//! Token buckets for any number of callers, in a table of fixed size.
//!
//! A caller hashes to one small set of slots. Slots keep the whole key, so two callers never share
//! a bucket; a full set forgets the caller who owes least, which can only be lenient. A bucket that
//! has refilled is worth nothing, so only those who called in the last moments need a slot.

use std::{
    hash::{BuildHasher, Hash, RandomState},
    time::Duration,
};

use parking_lot::Mutex;

use crate::{reply::Refusal, time::Millis};

/// About a megabyte, which stays in a core's cache: four times as many sets cost five times as
/// much a call. Those who owe most keep their slots, and 16,000 of them are a full load.
const SETS: usize = 1 << 12;
const WAYS: usize = 4;

/// Times here are microseconds.
const SECOND: i64 = 1_000_000;
/// How far a streak may run ahead of its pace, so that one burst is not taken for a long run.
const MOST_LEAD: i64 = SECOND;
/// How far it may fall behind, so that jitter does not end it.
const MOST_LAG: i64 = SECOND / 2;

#[derive(Debug, Clone, Copy)]
pub struct Bucket {
    /// The time that one call takes to drain.
    cost: i64,
    size: i64,
}

impl Bucket {
    /// `None` for a rate of 0, which stands for no limit.
    pub fn new(rate: u32, burst: u32) -> Option<Self> {
        let cost = SECOND.checked_div(rate.into())?;
        let size = cost * i64::from(burst);
        Some(Self { cost, size })
    }
}

/// A pace that nobody keeps up by hand for long.
#[derive(Debug, Clone, Copy)]
pub struct Abuse {
    interval: i64,
    lasting: i64,
}

impl Abuse {
    pub fn new(rate: u32, lasting: Duration) -> Self {
        Self {
            interval: SECOND / i64::from(rate.max(1)),
            lasting: lasting.as_micros().try_into().unwrap_or(i64::MAX),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Go,
    Wait,
    /// Must wait, and has kept up the abusive pace for its whole time.
    Abusive,
}

impl Answer {
    pub fn into_result(self) -> Result<(), Refusal> {
        match self {
            Self::Go => Ok(()),
            // Every rate is at least one a second.
            Self::Wait | Self::Abusive => Err(Refusal::RateLimited {
                retry_after_seconds: 1,
            }),
        }
    }
}

/// One caller's state. Amounts are relative to `seen`, so a clock that steps back punishes nobody.
#[derive(Debug, Clone, Copy, Default)]
struct Account {
    seen: i64,
    /// The time until the bucket has refilled.
    debt: i64,
    /// How long the caller has kept up the abusive pace.
    streak: i64,
    /// How far ahead of that pace the caller is.
    lead: i64,
}

impl Account {
    fn new(now: i64) -> Self {
        Self {
            seen: now,
            ..Self::default()
        }
    }

    fn debt_at(&self, now: i64) -> i64 {
        self.debt - (now - self.seen).max(0)
    }

    fn charge(&mut self, bucket: Bucket, abuse: Option<Abuse>, now: i64) -> Answer {
        let elapsed = (now - self.seen).max(0);
        self.debt = self.debt_at(now).max(0);
        self.seen = now;
        let kept_up = abuse.is_some_and(|abuse| self.keeps_up(abuse, elapsed));
        if self.debt + bucket.cost <= bucket.size {
            self.debt += bucket.cost;
            Answer::Go
        } else if kept_up {
            (self.streak, self.lead) = (0, 0);
            Answer::Abusive
        } else {
            Answer::Wait
        }
    }

    fn keeps_up(&mut self, abuse: Abuse, elapsed: i64) -> bool {
        (self.streak, self.lead) = (self.streak + elapsed, self.lead - elapsed);
        if self.lead < -MOST_LAG {
            (self.streak, self.lead) = (0, 0);
        }
        self.lead = (self.lead + abuse.interval).min(MOST_LEAD);
        self.streak >= abuse.lasting && self.lead >= 0
    }
}

type Set<K> = [Option<(K, Account)>; WAYS];

pub struct Throttle<K> {
    bucket: Bucket,
    abuse: Option<Abuse>,
    /// Keyed at random, so that nobody can pick names that push a given caller out.
    hasher: RandomState,
    sets: Box<[Mutex<Set<K>>]>,
}

impl<K: Hash + Eq + Clone> Throttle<K> {
    pub fn new(bucket: Bucket, abuse: Option<Abuse>) -> Self {
        Self::with_sets(SETS, bucket, abuse)
    }

    fn with_sets(sets: usize, bucket: Bucket, abuse: Option<Abuse>) -> Self {
        Self {
            bucket,
            abuse,
            hasher: RandomState::new(),
            sets: (0..sets.next_power_of_two())
                .map(|_| Mutex::default())
                .collect(),
        }
    }

    pub fn charge(&self, caller: &K, now: Millis) -> Answer {
        let now = now.0.saturating_mul(1000);
        let index = self.hasher.hash_one(caller) as usize & (self.sets.len() - 1);
        let set = &mut *self.sets[index].lock();
        let (mut spare, mut least) = (0, i64::MAX);
        for (way, slot) in set.iter_mut().enumerate() {
            let debt = match slot {
                Some((key, account)) if key == caller => {
                    return account.charge(self.bucket, self.abuse, now);
                }
                Some((_, account)) => account.debt_at(now),
                None => i64::MIN,
            };
            if debt < least {
                (spare, least) = (way, debt);
            }
        }
        let (_, account) = set[spare].insert((caller.clone(), Account::new(now)));
        account.charge(self.bucket, self.abuse, now)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    /// The default settings.
    fn throttle(sets: usize) -> Throttle<u32> {
        let abuse = Abuse::new(10, Duration::from_secs(5));
        Throttle::with_sets(sets, Bucket::new(5, 20).unwrap(), Some(abuse))
    }

    /// When one caller who calls at `times` first gets `answer`.
    fn first(answer: Answer, times: impl IntoIterator<Item = i64>) -> Option<i64> {
        let throttle = throttle(1);
        (times.into_iter()).find(|time| throttle.charge(&1, Millis(*time)) == answer)
    }

    fn every(millis: usize) -> impl Iterator<Item = i64> + Clone {
        (0..60_000).step_by(millis)
    }

    #[test]
    fn ten_a_second_is_limited_first_and_abusive_after_five_seconds() {
        assert_eq!(first(Answer::Wait, every(100)), Some(3900));
        assert_eq!(first(Answer::Abusive, every(100)), Some(5100));
        assert_eq!(first(Answer::Abusive, every(1)), Some(5001));
        let bursts = every(1000).flat_map(|time| [time; 10]);
        assert_eq!(first(Answer::Abusive, bursts), Some(5000));
    }

    #[test]
    fn an_impatient_person_is_not_limited_and_a_burst_is_not_abuse() {
        assert_eq!(first(Answer::Wait, every(140).take(60)), None);
        assert_eq!(first(Answer::Abusive, every(125)), None);
        let bursts = every(3000).flat_map(|time| [time; 500]);
        assert_eq!(first(Answer::Abusive, bursts), None);
    }

    #[test]
    fn a_clock_that_steps_back_limits_nobody() {
        let times = every(200).map(|time| time + 3_600_000).chain(every(200));
        assert_eq!(first(Answer::Wait, times), None);
    }

    #[test]
    fn a_flood_of_strangers_does_not_free_a_limited_caller() {
        let throttle = throttle(1);
        while throttle.charge(&0, Millis(0)) == Answer::Go {}
        for stranger in 1..10_000 {
            assert_eq!(throttle.charge(&stranger, Millis(1)), Answer::Go);
        }
        assert_eq!(throttle.charge(&0, Millis(2)), Answer::Wait);
    }

    /// Pairs of caller and time. Low numbers call far more often than high ones.
    fn calls() -> impl Strategy<Value = Vec<(u32, i64)>> {
        prop::collection::vec((0..12u32, 0..12u32, 0..40i64), 0..1500).prop_map(|steps| {
            let timed = steps.into_iter().scan(0, |now, (one, other, pause)| {
                *now += pause;
                Some((one.min(other), *now))
            });
            timed.collect()
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

        #[test]
        fn sharing_a_set_never_hurts_a_caller_who_keeps_to_the_limit(calls in calls()) {
            let (shared, own) = (throttle(1), [(); 12].map(|()| throttle(1)));
            let mut guilty = [false; 12];
            for (caller, time) in calls {
                let index = caller as usize;
                guilty[index] |= own[index].charge(&caller, Millis(time)) != Answer::Go;
                prop_assert!(shared.charge(&caller, Millis(time)) == Answer::Go || guilty[index]);
            }
        }

        #[test]
        fn no_span_lets_through_more_than_the_burst_and_the_rate(calls in calls()) {
            let throttle = throttle(1);
            let times = calls.iter().map(|(_, time)| *time);
            let passed: Vec<i64> = times.filter(|time| throttle.charge(&1, Millis(*time)) == Answer::Go).collect();
            for (first, from) in passed.iter().enumerate() {
                for (more, until) in passed[first..].iter().enumerate() {
                    prop_assert!((more as i64) < 20 + (until - from) / 200);
                }
            }
        }

        #[test]
        fn abuse_takes_five_seconds_and_ten_calls_for_each(pauses in prop::collection::vec(0..220i64, 0..400)) {
            let times: Vec<i64> = pauses.iter().scan(0, |now, pause| { *now += pause; Some(*now) }).collect();
            if let Some(end) = first(Answer::Abusive, times.iter().copied()) {
                let calls = times.partition_point(|time| *time <= end);
                let kept_up = |from: usize| end - times[from] >= 5000 && (calls - from) as i64 * 100 >= end - times[from];
                prop_assert!((0..calls).any(kept_up));
            }
        }
    }
}
