//! The six promises, checked against what the crowd was told and what the ledger holds.

use std::collections::HashMap;
use std::fmt;

use serde_json::Value;

use super::history::cents;
use super::{Act, Call, History, Ledger, Order, Status, turns};

const VIOLATIONS_SHOWN: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    NeverOversold,
    AWinIsAnOrder,
    OneOrderOnTheTermsShown,
    NeverUndersold,
    RefusalsAreFinal,
    MoneyIsNeverDropped,
    /// Of lotteries and waiting rooms.
    TurnsAreFair,
}

impl Promise {
    pub(super) fn broken(self, what: String) -> Violation {
        Violation {
            promise: self,
            what,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Violation {
    pub promise: Promise,
    pub what: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}: {}", self.promise, self.what)
    }
}

/// All that is known at the end of a trial.
#[derive(Clone)]
pub struct Evidence {
    pub history: History,
    pub ledger: Ledger,
    /// What did not come right by itself after the faults.
    pub unsettled: Option<Violation>,
}

impl Evidence {
    pub fn violations(&self) -> Vec<Violation> {
        let case = Case::new(self);
        let findings = [
            (Promise::NeverOversold, case.oversales()),
            (Promise::AWinIsAnOrder, case.false_news()),
            (Promise::AWinIsAnOrder, case.unfounded_closings()),
            (Promise::OneOrderOnTheTermsShown, case.second_orders()),
            (Promise::OneOrderOnTheTermsShown, case.other_terms()),
            (Promise::RefusalsAreFinal, case.unasked_orders()),
            (Promise::MoneyIsNeverDropped, case.dropped_payments()),
            (Promise::MoneyIsNeverDropped, case.wrongly_paid_orders()),
            (Promise::TurnsAreFair, turns::unfairness(self)),
        ];
        let violations = findings.into_iter().flat_map(|(promise, findings)| {
            findings.into_iter().map(move |what| promise.broken(what))
        });
        violations.chain(self.unsettled.clone()).collect()
    }

    #[track_caller]
    pub fn assert_promises_kept(&self) {
        let violations = self.violations();
        let shown = violations.iter().take(VIOLATIONS_SHOWN);
        let shown: Vec<String> = shown.map(Violation::to_string).collect();
        assert!(
            violations.is_empty(),
            "{} violations:\n{}",
            violations.len(),
            shown.join("\n")
        );
    }
}

/// A buyer and an item.
type Pair<'a> = (&'a str, &'a str);

/// The evidence, indexed.
struct Case<'a> {
    calls: &'a [Call],
    ledger: &'a Ledger,
    orders: HashMap<&'a str, &'a Order>,
    orders_of: HashMap<Pair<'a>, Vec<&'a Order>>,
    calls_of: HashMap<Pair<'a>, Vec<&'a Call>>,
    /// By type, and by the order or payment that they are about.
    events: HashMap<(&'a str, &'a str), Vec<&'a Value>>,
}

fn group<K: Eq + std::hash::Hash, V>(
    values: impl IntoIterator<Item = V>,
    key: impl Fn(&V) -> K,
) -> HashMap<K, Vec<V>> {
    let mut groups = HashMap::<K, Vec<V>>::new();
    for value in values {
        groups.entry(key(&value)).or_default().push(value);
    }
    groups
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl<'a> Case<'a> {
    fn new(
        Evidence {
            history, ledger, ..
        }: &'a Evidence,
    ) -> Self {
        let subject = |event: &&'a Value| match text(&event["type"]) {
            kind @ "payment.refund_due" => (kind, text(&event["data"]["paymentId"])),
            kind => (kind, text(&event["data"]["orderSn"])),
        };
        Self {
            calls: &history.0,
            ledger,
            orders: ledger.orders.iter().map(|it| (&*it.order_sn, it)).collect(),
            orders_of: group(&ledger.orders, |&it| (&*it.buyer, &*it.kill_id)),
            calls_of: group(&history.0, |&it| (&*it.buyer, &*it.kill_id)),
            events: group(&ledger.events, subject),
        }
    }

    fn events(&self, kind: &'a str, subject: &'a str) -> &[&'a Value] {
        self.events.get(&(kind, subject)).map_or(&[], Vec::as_slice)
    }

    fn calls_about(&self, order: &'a Order) -> &[&'a Call] {
        let calls = self.calls_of.get(&(&*order.buyer, &*order.kill_id));
        calls.map_or(&[], Vec::as_slice)
    }

    /// When the order stopped being live, as the feed tells the shop.
    fn closed(&self, order: &'a Order) -> Option<i64> {
        self.events("order.closed", &order.order_sn).first()?["time"].as_i64()
    }

    /// Not only at the end: the units in live orders are summed after every order and closing.
    fn oversales(&self) -> Vec<String> {
        let mut findings = Vec::new();
        for (kill_id, orders) in group(&self.ledger.orders, |&order| &order.kill_id) {
            let mut steps = Vec::new();
            for order in orders {
                steps.push((order.created, order.num));
                steps.extend(self.closed(order).map(|time| (time, -order.num)));
            }
            steps.sort_unstable();
            let (total, mut live) = (self.ledger.items[kill_id].total, 0);
            let over = steps.into_iter().find(|(_, units)| {
                live += units;
                live > total
            });
            findings.extend(over.map(|(time, _)| {
                format!("{kill_id} had {live} of {total} units in live orders at {time}")
            }));
        }
        findings
    }

    /// Whatever a buyer heard about an order was already true, and stayed so.
    fn false_news(&self) -> Vec<String> {
        let is_true = |call: &Call| {
            let status = |order_sn: &str| self.orders.get(order_sn).map(|order| order.status);
            match (&call.act, call.reason.as_str()) {
                (Act::ReadOrder { .. } | Act::Cancel { .. }, "not_found") => false,
                (Act::Cancel { order_sn }, "ok") => {
                    matches!(status(order_sn), Some(Status::Cancelled | Status::Expired))
                }
                (Act::Refund { order_sn }, "ok") => status(order_sn) == Some(Status::Refunded),
                _ => call.order_sn().is_none_or(|order_sn| {
                    self.orders.get(order_sn).is_some_and(|order| {
                        (&order.buyer, &order.kill_id) == (&call.buyer, &call.kill_id)
                            && call.data["num"] == order.num
                            && order.created <= call.answered
                    })
                }),
            }
        };
        let lies = self.calls.iter().filter(|call| !is_true(call));
        lies.map(|call| format!("the ledger does not bear out {call:?}"))
            .collect()
    }

    /// An order is closed once, and only on request or after its deadline.
    fn unfounded_closings(&self) -> Vec<String> {
        let is_founded = |order: &'a Order| {
            let asked = |act: Act| self.calls_about(order).iter().any(|call| call.act == act);
            let order_sn = order.order_sn.clone();
            self.events("order.closed", &order.order_sn).len() == 1
                && match order.status {
                    Status::Cancelled => asked(Act::Cancel { order_sn }),
                    Status::Refunded => asked(Act::Refund { order_sn }),
                    _ => self.closed(order) >= Some(order.pay_by),
                }
        };
        (self.ledger.orders.iter())
            .filter(|order| !order.is_live() && !is_founded(order))
            .map(|order| {
                let events = self.events("order.closed", &order.order_sn);
                format!("{order:?} was closed with no cause, or not once: {events:?}")
            })
            .collect()
    }

    fn second_orders(&self) -> Vec<String> {
        (self.orders_of.values())
            .flat_map(|orders| orders.array_windows())
            .filter(|[first, next]| self.closed(first).is_none_or(|end| end > next.created))
            .map(|pair| format!("both were live at once: {pair:?}"))
            .collect()
    }

    /// An order has the units that were asked for, within the limit, at the price shown.
    fn other_terms(&self) -> Vec<String> {
        let is_as_agreed = |order: &'a Order| {
            let calls = self.calls_about(order);
            order.num <= self.ledger.items[&order.kill_id].limit
                && calls.iter().any(|call| call.act == terms(order))
                && calls.iter().filter(|call| wins(call, order)).all(|call| {
                    call.act == terms(order)
                        && cents(&call.data["amount"]) == Some(order.price * order.num)
                })
        };
        (self.ledger.orders.iter())
            .filter(|order| !is_as_agreed(order))
            .map(|order| format!("{order:?} differs from {:?}", self.calls_about(order)))
            .collect()
    }

    /// Each order needs a request of its own: the one that heard `won`, or else an earlier one on
    /// the same terms whose outcome was left open.
    fn unasked_orders(&self) -> Vec<String> {
        let mut findings = Vec::new();
        for orders in self.orders_of.values() {
            let calls = self.calls_about(orders[0]);
            let mut open: Vec<_> = calls.iter().filter(|call| call.is_open()).collect();
            for order in orders {
                if calls.iter().any(|call| wins(call, order)) {
                    continue;
                }
                let fits = |call: &&&Call| call.act == terms(order) && call.sent <= order.created;
                match open.iter().position(fits) {
                    Some(place) => _ = open.remove(place),
                    None => findings.push(format!("{order:?} came of none of {calls:?}")),
                }
            }
        }
        findings
    }

    /// Every answer to a notice is what the ledger holds, and the shop hears of each refund due.
    fn dropped_payments(&self) -> Vec<String> {
        let is_kept = |call: &'a Call| {
            let Act::Pay {
                id,
                order_sn,
                cents,
            } = &call.act
            else {
                return true;
            };
            self.ledger.payments.get(id).is_some_and(|payment| {
                let status = if payment.paid { "paid" } else { "refund_due" };
                (&payment.order_sn, payment.cents) == (order_sn, *cents)
                    && (call.reason != "ok" || call.data["status"] == status)
                    && self.events("payment.refund_due", id).len() == usize::from(!payment.paid)
            })
        };
        let dropped = self.calls.iter().filter(|call| !is_kept(call));
        dropped
            .map(|call| format!("the ledger or the feed does not bear out {call:?}"))
            .collect()
    }

    /// A paid order has one payment, of its amount, and one event. Any other order has neither.
    fn wrongly_paid_orders(&self) -> Vec<String> {
        let paid = self.ledger.payments.values().filter(|payment| payment.paid);
        let paid = group(paid, |&payment| &payment.order_sn);
        let check = |order: &'a Order| {
            let payments = paid.get(&order.order_sn).map_or(&[][..], Vec::as_slice);
            let events = self.events("order.paid", &order.order_sn).len();
            let due = usize::from(matches!(order.status, Status::Paid | Status::Refunded));
            let sound = (payments.len(), events) == (due, due)
                && (payments.iter()).all(|payment| payment.cents == order.price * order.num);
            (!sound).then(|| format!("{order:?} has {events} events and {payments:?}"))
        };
        self.ledger.orders.iter().filter_map(check).collect()
    }
}

fn terms(order: &Order) -> Act {
    Act::Kill {
        num: order.num,
        price: order.price,
    }
}

/// Whether this is the `/kill` that was told it had made the order.
fn wins(call: &Call, order: &Order) -> bool {
    matches!(call.act, Act::Kill { .. })
        && call.reason == "won"
        && call.order_sn() == Some(&order.order_sn)
}
