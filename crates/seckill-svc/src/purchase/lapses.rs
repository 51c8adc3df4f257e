//! The cap on letting orders lapse and buying again. The gate counts, in the same step that returns
//! the units; an instance remembers whom it refused, so that their next `/kill` costs nothing.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use common::{
    ids::{BuyerId, ItemId},
    reply::Refusal,
};
use parking_lot::RwLock;

use crate::{App, catalog::Mode};

/// Per session. Further buyers are refused by the gate each time.
const MOST_REMEMBERED: usize = 100_000;

/// How many closed orders of an item bar a buyer from it, if any number does.
pub fn limit(app: &App, mode: Mode) -> Option<u32> {
    match mode {
        // The units of a closed order are the waitlist's.
        Mode::Lottery => Some(1),
        Mode::FirstCome | Mode::Queue => Some(app.settings.lapse_limit).filter(|limit| *limit > 0),
    }
}

pub fn refusal(mode: Mode) -> Refusal {
    match mode {
        Mode::Lottery => {
            Refusal::NotAdmitted("your order has closed, and your turn with it".into())
        }
        Mode::FirstCome | Mode::Queue => {
            Refusal::NotEligible("too many of your orders of this item have lapsed".into())
        }
    }
}

#[derive(Default)]
pub struct Barred {
    buyers: RwLock<HashSet<(ItemId, BuyerId)>>,
    /// Spares requests the lock while nobody is barred.
    any: AtomicBool,
}

impl Barred {
    pub(super) fn add(&self, item: ItemId, buyer: &BuyerId) {
        let mut buyers = self.buyers.write();
        if buyers.len() < MOST_REMEMBERED {
            buyers.insert((item, buyer.clone()));
            self.any.store(true, Relaxed);
        }
    }

    pub(super) fn holds(&self, item: ItemId, buyer: &BuyerId) -> bool {
        self.any.load(Relaxed) && self.buyers.read().contains(&(item, buyer.clone()))
    }
}
