//! Buyers in a lottery or a waiting room, and what those modes promise besides the six.

use std::collections::HashMap;

use rand::RngExt;
use serde_json::Value;

use super::crowd::Shopper;
use super::visit::RETRY_PAUSE;
use super::{Act, Call, Evidence, Ledger, Mode, Order};
use crate::now_ms;

/// After this many calls a buyer leaves the waiting room.
const ASKS: usize = 8;

impl Shopper<'_> {
    /// Before the draw, enters it. After it, comes back as an entrant near the front of the line.
    pub async fn try_the_lottery(mut self) {
        if now_ms() < self.offer.sale.start_time {
            return self.insist(Act::Reserve).await;
        }
        if self.chance(15) {
            return self.shop().await;
        }
        let draw = self.call(Act::ReadDraw).await.data;
        // The last two have not had their turn, but try all the same.
        let end = called(&draw) + 2;
        let turns = self.offer.sale.stock as usize + 2;
        let rank = self.dice.random_range(end.saturating_sub(turns)..end);
        if let Some(mut entrant) = self.crowd.entrant(&draw["entries"][rank], &self.offer) {
            entrant.call(Act::ReadReservation).await;
            entrant.shop().await;
        }
    }

    /// Some try without a pass, or with that of the buyer who was let in last.
    pub async fn try_the_queue(mut self) {
        if self.chance(15) {
            self.pass = self.crowd.last_pass(|_| true);
        } else if !self.wait_in_line(ASKS).await {
            return;
        }
        self.shop().await;
    }

    /// Returns whether the buyer was let in within so many calls.
    pub async fn wait_in_line(&mut self, asks: usize) -> bool {
        let mut ticket = None;
        for ask in 0..asks {
            let call = self.call(Act::Queue { ticket }).await;
            if call.reason == "sold_out" && ask >= ASKS {
                break;
            }
            let told = call.data;
            self.pass = told["pass"].as_str().map(str::to_owned);
            if self.pass.is_some() {
                return true;
            }
            ticket = told["ticket"].as_str().map(str::to_owned);
            tokio::time::sleep(RETRY_PAUSE).await;
        }
        false
    }
}

/// How many of a draw's entries have had a turn.
pub(super) fn called(draw: &Value) -> usize {
    draw["called"].as_u64().unwrap_or(0) as usize
}

pub(super) fn unfairness(
    Evidence {
        history, ledger, ..
    }: &Evidence,
) -> Vec<String> {
    let mut findings = Vec::new();
    for (kill_id, item) in &ledger.items {
        let calls = (history.0.iter()).filter(|it| it.kill_id == *kill_id && it.reason == "ok");
        let calls: Vec<&Call> = calls.collect();
        let orders = ledger.orders.iter().filter(|it| it.kill_id == *kill_id);
        match item.mode {
            Mode::FirstCome => {}
            Mode::Lottery => findings.extend(unfair_lottery(&calls, orders, ledger)),
            Mode::Queue => findings.extend(unfair_queue(&calls, orders)),
        }
    }
    findings
}

fn unfair_queue<'a>(calls: &[&Call], orders: impl Iterator<Item = &'a Order>) -> Vec<String> {
    let was_let_in = |order: &Order| {
        calls.iter().any(|call| {
            call.buyer == order.buyer
                && call.data["status"] == "admitted"
                && call.answered <= order.created
        })
    };
    let intruders = orders.filter(|order| !was_let_in(order));
    intruders
        .map(|order| format!("{order:?} is of a buyer who was not let in"))
        .collect()
}

fn unfair_lottery<'a>(
    calls: &[&Call],
    orders: impl Iterator<Item = &'a Order>,
    ledger: &Ledger,
) -> Vec<String> {
    let is_draw = |call: &&Call| call.act == Act::ReadDraw && !call.data["seed"].is_null();
    let draws: Vec<&Call> = calls.iter().copied().filter(is_draw).collect();
    let Some(draw) = draws.last().map(|call| &call.data) else {
        return vec!["a lottery was never drawn".to_owned()];
    };
    let mut findings = Vec::new();
    for field in ["seed", "seedHash", "drawnAt", "entries"] {
        if let Some(other) = draws.iter().find(|it| it.data[field] != draw[field]) {
            findings.push(format!("the {field} of {other:?} became {}", draw[field]));
        }
    }

    let entries = draw["entries"].as_array().expect("the entries");
    let mut ranks = HashMap::new();
    for call in calls {
        if matches!(call.act, Act::Reserve | Act::ReadReservation) {
            let rank = entries.iter().position(|it| *it == call.data["entry"]);
            let first = *ranks.entry(&call.buyer).or_insert(rank);
            if rank.is_none() || rank != first || call.data["seedHash"] != draw["seedHash"] {
                findings.push(format!("the draw does not bear out {call:?}"));
            }
        }
    }
    for order in orders {
        let rank = ranks.get(&order.buyer).copied().flatten();
        // The draw's `called` cannot tell when: an instance that was cut off shows an old one.
        let turn = ledger
            .turns
            .get(&(order.kill_id.clone(), order.buyer.clone()));
        if !turn.is_some_and(|&(place, time)| Some(place) == rank && time <= order.created) {
            findings.push(format!(
                "{order:?} is of rank {rank:?}, but its turn was {turn:?}"
            ));
        }
    }
    findings
}
