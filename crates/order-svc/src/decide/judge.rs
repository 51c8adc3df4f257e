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

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    const PRICE: Money = Money(990);
    const LIMIT: i32 = 3;
    const SESSION: SessionId = SessionId(1);

    fn grant() -> impl Strategy<Value = Grant> {
        let price = prop_oneof![9 => Just(PRICE), 1 => Just(Money(1))];
        (0..4, 0..12_u8, 1..=LIMIT + 1, price).prop_map(|(item, buyer, num, price)| Grant {
            place: 0,
            item: ItemId(item),
            buyer: buyer.to_string().parse().unwrap(),
            num,
            price,
        })
    }

    fn holds() -> impl Strategy<Value = Vec<Hold>> {
        vec(vec(grant(), 0..8), 1..10).prop_map(|holds| {
            let hold = |(grants, time): (Vec<Grant>, i64)| Hold {
                format: 1,
                id: HoldId(uuid::Uuid::from_u128((time as u128) << 80)),
                session: SESSION,
                grants: (grants.into_iter().zip(0..))
                    .map(|(grant, place)| Grant { place, ..grant })
                    .collect(),
            };
            holds.into_iter().zip(0..).map(hold).collect()
        })
    }

    fn facts(totals: &[i32]) -> Facts {
        let session = Session {
            id: SESSION,
            shelf: 0,
            stopped: false,
            gone: false,
        };
        let item = |(&left, id)| {
            (
                ItemId(id),
                Item {
                    session: SESSION,
                    price: PRICE,
                    limit: LIMIT,
                    left,
                },
            )
        };
        Facts {
            now: Millis(0),
            pay_by: Millis(1),
            sessions: [(SESSION, session)].into(),
            items: totals.iter().zip(0..).map(item).collect(),
            decided: HashMap::new(),
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..Default::default() })]

        /// Any hold may come any number of times, in one batch or in several.
        #[test]
        fn deliveries_keep_the_promises(
            holds in holds(),
            totals in vec(0..15, 3),
            batches in vec(vec(any::<prop::sample::Index>(), 1..8), 1..6),
        ) {
            let mut facts = facts(&totals);
            let mut orders: Vec<(OrderSn, Grant)> = Vec::new();
            for batch in batches {
                let batch: Vec<Hold> = batch.iter().map(|pick| pick.get(&holds).clone()).collect();
                let stored = orders.clone();
                let live = stored.iter().map(|(order_sn, grant)| {
                    ((grant.item, &grant.buyer), Bought { order_sn: *order_sn, num: grant.num })
                });
                let judgement = judge(&batch, &facts, live.collect());
                orders.extend(judgement.orders.iter().map(|new| (new.order_sn, new.grant.clone())));
                for (item, units) in judgement.taken {
                    facts.items.get_mut(&item).unwrap().left -= units;
                }
                for (_, verdict) in judgement.verdicts {
                    prop_assert!(facts.decided.insert(verdict.hold, verdict).is_none(), "judged twice");
                }
                prop_assert!(batch.iter().all(|hold| facts.decided.contains_key(&hold.id)));
            }

            for (total, item) in totals.iter().zip((0..).map(ItemId)) {
                let sold = orders.iter().filter(|(_, grant)| grant.item == item);
                let sold: i32 = sold.map(|(_, grant)| grant.num).sum();
                prop_assert!(sold <= *total);
                prop_assert_eq!(facts.items[&item].left, total - sold);
            }
            let owners: HashMap<_, _> =
                orders.iter().map(|(order_sn, grant)| ((grant.item, &grant.buyer), *order_sn)).collect();
            prop_assert_eq!(owners.len(), orders.len(), "a buyer has two orders");
            prop_assert!(orders.iter().all(|(_, grant)| grant.price == PRICE && grant.num <= LIMIT));

            for hold in &holds {
                let Some(verdict) = facts.decided.get(&hold.id) else { continue };
                let made = orders.iter().filter(|(order_sn, _)| order_sn.hold() == hold.id).count();
                prop_assert_eq!(usize::from(verdict.accepted), made);
                prop_assert_eq!(made + verdict.rejections.len(), hold.grants.len());
                for Rejection { grant, cause } in &verdict.rejections {
                    let is_true = match *cause {
                        Cause::Duplicate(order) => owners[&(grant.item, &grant.buyer)] == order.order_sn,
                        Cause::TooFew { .. } => facts.items[&grant.item].left < grant.num,
                        Cause::OverLimit { .. } => grant.num > LIMIT,
                        Cause::PriceChanged => grant.price != PRICE,
                        Cause::Unknown => !facts.items.contains_key(&grant.item),
                        Cause::Stopped => false,
                    };
                    prop_assert!(is_true, "{grant:?} was rejected as {cause:?}");
                }
            }
        }
    }
}
