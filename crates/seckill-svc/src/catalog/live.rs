//! What an instance knows of a session right now, across its revisions.

use std::{
    collections::{HashMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicI64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use arc_swap::ArcSwapOption;
use common::{
    ids::{BuyerId, ItemId, SessionId},
    time::Millis,
};
use fastbloom::AtomicBloomFilter;
use tokio::sync::Notify;

use crate::{
    admission::Board,
    follower::Lag,
    gate,
    purchase::{Line, lapses::Barred},
    traffic::Tally,
};

/// How long a look at Redis is good enough to refuse a buyer by.
const TRUSTED_FOR: Duration = Duration::from_millis(500);

pub struct Live {
    pub session: SessionId,
    pub line: Line,
    pub lag: Lag,
    /// Whose turn it is, in a lottery or a waiting room.
    pub board: Board,
    pub barred: Barred,
    /// The follower's last look at the gate.
    pub view: ArcSwapOption<View>,
    /// Makes the follower read the log and look again, now.
    pub wake: Notify,
    /// The answers of `/kill` that Redis has not been told of yet.
    pub answers: Tally,
    asked: AtomicBool,
    redis_clock_ahead: AtomicI64,
}

pub struct View {
    pub taken_at: Instant,
    /// Whether the session was stopped or over at that moment.
    pub closed: bool,
    /// Units that may be granted. Briefly below 0 after the total is lowered.
    pub stock: Arc<HashMap<ItemId, i32>>,
    /// Sold-out items whose every unit is paid for.
    pub paid_up: Arc<HashSet<ItemId>>,
    /// At least everyone who had a placeholder; kept only while buyers ask for a closed item.
    pub winners: Option<Arc<AtomicBloomFilter>>,
}

impl View {
    /// True only if this buyer surely has no order of the item, as of a moment ago.
    pub fn rules_out(&self, item: ItemId, buyer: &BuyerId) -> bool {
        let may_have_won =
            |winners: &Arc<AtomicBloomFilter>| winners.contains_hash(gate::mark(item, buyer));
        !self.winners.as_ref().is_none_or(may_have_won) && self.taken_at.elapsed() < TRUSTED_FOR
    }

    pub fn is_sold_out(&self, item: ItemId) -> bool {
        self.stock.get(&item).is_some_and(|units| *units <= 0)
    }
}

impl Live {
    pub fn new(session: SessionId) -> Self {
        Self {
            session,
            line: Line::default(),
            lag: Lag::default(),
            board: Board::default(),
            barred: Barred::default(),
            view: ArcSwapOption::empty(),
            wake: Notify::new(),
            answers: Tally::default(),
            asked: AtomicBool::new(false),
            redis_clock_ahead: AtomicI64::new(0),
        }
    }

    /// Whether unpaid units of a sold-out item could still come back.
    pub fn may_return(&self, item: ItemId) -> bool {
        !self
            .view
            .load()
            .as_ref()
            .is_some_and(|view| view.paid_up.contains(&item))
    }

    /// Tells the follower that buyers are here.
    pub fn note_asked(&self) {
        // Reading first keeps the cache line shared between cores.
        if !self.asked.load(Relaxed) {
            self.asked.store(true, Relaxed);
        }
    }

    pub fn take_asked(&self) -> bool {
        self.asked.swap(false, Relaxed)
    }

    pub fn redis_now(&self) -> Millis {
        Millis(Millis::now().0 + self.redis_clock_ahead.load(Relaxed))
    }

    pub fn set_redis_clock(&self, redis: Millis, ours: Millis) {
        self.redis_clock_ahead.store(redis.0 - ours.0, Relaxed);
    }
}
