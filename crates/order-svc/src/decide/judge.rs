//! The rules that make a grant an order or a rejection. No I/O happens here.

use std::collections::{HashMap, HashSet};

use common::{
    ids::{BuyerId, HoldId, ItemId, OrderSn, SessionId},
    messages::{Cause, Grant, Hold, Rejection, Verdict},
    money::Money,
    order::Bought,
    time::Millis,
};

/// What the ledger says, read with the sessions locked.
pub struct Facts {
    pub now: Millis,
    pub pay_by: Millis,
    pub sessions: HashMap<SessionId, Session>,
    pub items: HashMap<ItemId, Item>,
    /// Holds that have a verdict already.
    pub decided: HashMap<HoldId, Verdict>,
}

#[derive(Debug, Clone, Copy, sqlx::FromRow)]
pub struct Session {
    pub id: SessionId,
    pub shelf: i32,
    pub stopped: bool,
    /// Deleted, retired, or reported to the shop as closed.
    pub gone: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Item {
    pub session: SessionId,
    pub price: Money,
    pub limit: i32,
    pub left: i32,
}

/// Buyers' live orders, as far as they are known.
pub type LiveOrders<'a> = HashMap<(ItemId, &'a BuyerId), Bought>;

pub struct NewOrder<'a> {
    pub order_sn: OrderSn,
    pub shelf: i32,
    pub grant: &'a Grant,
}

#[derive(Default)]
pub struct Judgement<'a> {
    /// One for each hold that had none.
    pub verdicts: Vec<(SessionId, Verdict)>,
    pub orders: Vec<NewOrder<'a>>,
    /// The units in `orders`.
    pub taken: HashMap<ItemId, i32>,
}

/// Judges the grants in the order given.
pub fn judge<'a>(holds: &'a [Hold], facts: &Facts, mut live: LiveOrders<'a>) -> Judgement<'a> {
    let mut judgement = Judgement::default();
    let grants = holds.iter().map(|hold| hold.grants.len()).sum();
    judgement.orders.reserve(grants);
    live.reserve(grants);
    let mut seen = HashSet::new();
    for hold in holds {
        if facts.decided.contains_key(&hold.id) || !seen.insert(hold.id) {
            continue;
        }
        let mut verdict = Verdict {
            hold: hold.id,
            created_at: facts.now,
            pay_by: facts.pay_by,
            accepted: 0,
            rejections: Vec::new(),
        };
        let session = facts.sessions.get(&hold.session);
        for grant in &hold.grants {
            let taken = judgement.taken.entry(grant.item).or_default();
            let bought = live.get(&(grant.item, &grant.buyer));
            match check(grant, session, facts.items.get(&grant.item), *taken, bought) {
                Ok(shelf) => {
                    let (order_sn, num) = (hold.id.order(grant.place), grant.num);
                    *taken += num;
                    verdict.accepted += 1;
                    live.insert((grant.item, &grant.buyer), Bought { order_sn, num });
                    judgement.orders.push(NewOrder {
                        order_sn,
                        shelf,
                        grant,
                    });
                }
                Err(cause) => {
                    let grant = grant.clone();
                    verdict.rejections.push(Rejection { grant, cause });
                }
            }
        }
        judgement.verdicts.push((hold.session, verdict));
    }
    judgement.taken.retain(|_, units| *units > 0);
    judgement
}

/// Returns the shelf for the grant's order. `taken` is what this batch has taken of the item.
fn check(
    grant: &Grant,
    session: Option<&Session>,
    item: Option<&Item>,
    taken: i32,
    bought: Option<&Bought>,
) -> Result<i32, Cause> {
    let (session, item) = (session.zip(item))
        .filter(|(session, item)| item.session == session.id)
        .ok_or(Cause::Unknown)?;
    let remaining = item.left - taken;
    if let Some(bought) = bought {
        Err(Cause::Duplicate(*bought))
    } else if session.gone {
        Err(Cause::Unknown)
    } else if session.stopped {
        Err(Cause::Stopped)
    } else if grant.num > item.limit {
        Err(Cause::OverLimit { limit: item.limit })
    } else if grant.price != item.price {
        Err(Cause::PriceChanged)
    } else if grant.num > remaining {
        Err(Cause::TooFew { remaining })
    } else {
        Ok(session.shelf)
    }
}
