//! What must come true by itself once the faults have ended.

use std::collections::{BTreeSet, HashSet};
use std::time::Instant;

use futures::future::{join_all, try_join_all};
use futures::{StreamExt, stream};

use super::crowd::{Crowd, Offer, Shopper};
use super::visit::RETRY_PAUSE;
use super::{Act, Call, Mode, Order, Promise, Status, Violation, ledger, turns};
use crate::{DEADLINE, now_ms};

const AT_ONCE: usize = 16;
/// Buyers who left sooner than a backlog clears would only lengthen it, with turns that nobody uses.
const PATIENT_ASKS: usize = 200;
/// Orders due this soon are waited for; those with a longer payment window may stay unpaid.
const DUE_SOON_MS: i64 = 5000;

/// Returns the first thing that did not come true in time.
pub(super) async fn settle(crowd: &Crowd) -> Option<Violation> {
    let steps = async {
        deliver_notices(crowd).await?;
        overdue_orders_expire(crowd).await?;
        buyers_learn_the_truth(crowd).await?;
        free_units_are_listed(crowd).await?;
        try_join_all(crowd.offers.iter().map(|offer| sell_out(crowd, offer))).await
    };
    steps.await.err()
}

/// Tries `step` until it has no complaint.
async fn until<F>(promise: Promise, step: impl Fn() -> F) -> Result<(), Violation>
where
    F: Future<Output = Result<(), String>>,
{
    let began = Instant::now();
    loop {
        match step().await {
            Ok(()) => return Ok(()),
            Err(what) if began.elapsed() > DEADLINE => {
                return Err(promise.broken(format!("after {DEADLINE:?}, {what}")));
            }
            Err(_) => tokio::time::sleep(RETRY_PAUSE).await,
        }
    }
}

async fn orders(crowd: &Crowd) -> Result<Vec<Order>, String> {
    let orders = ledger::orders(&crowd.site.db, crowd).await;
    orders.map_err(|error| format!("the ledger cannot be read: {error}"))
}

/// A provider sends each notice until it is answered.
async fn deliver_notices(crowd: &Crowd) -> Result<(), Violation> {
    until(Promise::MoneyIsNeverDropped, || async {
        let mut seen = HashSet::new();
        let mut calls = crowd.history().0;
        calls.sort_by_key(|call| call.reason != "ok");
        calls.retain(|call| {
            matches!(&call.act, Act::Pay { id, .. } if seen.insert(id.clone()) && call.reason != "ok")
        });
        let again = stream::iter(calls).map(|call| async move {
            let mut payer = crowd.returning(&call.buyer, &call.kill_id);
            payer.call(call.act).await
        });
        let answers: Vec<Call> = again.buffer_unordered(AT_ONCE).collect().await;
        let refused = answers.iter().find(|call| call.reason != "ok");
        refused.map_or(Ok(()), |call| Err(format!("a notice fails: {call:?}")))
    })
    .await
}

async fn overdue_orders_expire(crowd: &Crowd) -> Result<(), Violation> {
    let soon = now_ms() + DUE_SOON_MS;
    until(Promise::NeverUndersold, || async {
        let orders = orders(crowd).await?;
        let overdue = (orders.iter()).find(|it| it.status == Status::Unpaid && it.pay_by < soon);
        overdue.map_or(Ok(()), |order| Err(format!("{order:?} has not expired")))
    })
    .await
}

/// Whoever was left in doubt, or has an order, hears from `/kill/result` what the ledger says; and
/// a repeat returns that order.
async fn buyers_learn_the_truth(crowd: &Crowd) -> Result<(), Violation> {
    let history = crowd.history();
    let in_doubt = (history.0.iter())
        .filter(|call| matches!(call.act, Act::Kill { .. }) && call.is_open())
        .map(|call| (call.buyer.clone(), call.kill_id.clone()));
    let owners = (orders(crowd).await.unwrap_or_default().into_iter())
        .filter(Order::is_live)
        .map(|order| (order.buyer, order.kill_id));
    let left = &tokio::sync::Mutex::new(in_doubt.chain(owners).collect::<BTreeSet<_>>());
    until(Promise::RefusalsAreFinal, || async {
        let (mut left, orders) = (left.lock().await, &orders(crowd).await?);
        let asked = stream::iter(left.clone()).map(|(buyer, kill_id)| async move {
            let complaint = hears_the_truth(crowd, &buyer, &kill_id, orders).await.err();
            ((buyer, kill_id), complaint)
        });
        let mut outcome = Ok(());
        for (who, complaint) in asked.buffer_unordered(AT_ONCE).collect::<Vec<_>>().await {
            match complaint {
                Some(complaint) => outcome = Err(complaint),
                None => _ = left.remove(&who),
            }
        }
        outcome
    })
    .await
}

async fn hears_the_truth(
    crowd: &Crowd,
    buyer: &str,
    kill_id: &str,
    orders: &[Order],
) -> Result<(), String> {
    let live =
        (orders.iter()).find(|it| it.buyer == buyer && it.kill_id == kill_id && it.is_live());
    let mut shopper = crowd.returning(buyer, kill_id);
    // A repeat is the same request again, with its pass.
    shopper.pass = crowd.last_pass(|holder| holder == buyer);
    let mut told = shopper.call(Act::Result).await;
    let agrees = match live {
        None => told.reason == "not_found",
        Some(order) if told.order_sn() == Some(&order.order_sn) && shopper.look().await => {
            told = shopper.kill(order.num).await;
            told.reason == "already_bought" && told.order_sn() == Some(&order.order_sn)
        }
        Some(_) => false,
    };
    (agrees.then_some(())).ok_or_else(|| format!("the live order is {live:?}, but {told:?}"))
}

fn free_units(offer: &Offer, orders: &[Order]) -> i64 {
    let live = (orders.iter()).filter(|it| it.kill_id == offer.sale.kill_id && it.is_live());
    i64::from(offer.sale.stock) - live.map(|order| order.num).sum::<i64>()
}

async fn free_units_are_listed(crowd: &Crowd) -> Result<(), Violation> {
    until(Promise::NeverUndersold, || async {
        let orders = orders(crowd).await?;
        for offer in &crowd.offers {
            let free = free_units(offer, &orders).max(0);
            for instance in &crowd.site.seckill {
                let item = offer.sale.listed(instance).await;
                if item["remaining"] != free {
                    return Err(format!("{free} units are free, but the listing is {item}"));
                }
            }
        }
        Ok(())
    })
    .await
}

/// The proof that units are on offer: buyers get every one, unless a lottery runs out of entrants.
async fn sell_out(crowd: &Crowd, offer: &Offer) -> Result<(), Violation> {
    until(Promise::NeverUndersold, || async {
        let free = free_units(offer, &orders(crowd).await?);
        let mut buyers = Vec::new();
        if offer.mode == Mode::Lottery {
            let draw = crowd.newcomer(Some(offer)).call(Act::ReadDraw).await.data;
            let called = turns::called(&draw);
            if !draw["seed"].is_null() && (free <= 0 || draw["entryCount"] == called) {
                return Ok(());
            }
            let latest = called.saturating_sub(offer.sale.stock as usize)..called;
            let entrant = |rank: usize| crowd.entrant(&draw["entries"][rank], offer);
            buyers.extend(latest.filter_map(entrant).map(|buyer| (buyer, 1)));
        } else if free <= 0 {
            return Ok(());
        } else {
            let shares = (0..free).step_by(offer.limit as usize);
            let buyer = |sold: i64| (crowd.newcomer(Some(offer)), offer.limit.min(free - sold));
            buyers.extend(shares.map(buyer));
        }
        let told = join_all(buyers.into_iter().map(buy_and_pay)).await;
        let kill_id = &offer.sale.kill_id;
        Err(format!(
            "{kill_id} has {free} free units; buyers hear {told:?}"
        ))
    })
    .await
}

/// Returns what `/kill` said, if the buyer got that far.
async fn buy_and_pay((mut buyer, num): (Shopper<'_>, i64)) -> Option<String> {
    if buyer.offer.mode == Mode::Queue && !buyer.wait_in_line(PATIENT_ASKS).await
        || !buyer.look().await
    {
        return None;
    }
    let call = buyer.kill(num).await;
    if call.reason == "won" {
        buyer.pay(&call.data, 0).await;
    }
    Some(call.reason)
}
