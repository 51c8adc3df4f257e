//! What the buyers heard.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use common::ids::OrderSn;
use common::order::Bought;
use common::reply::Reason;
use crowd::{Observer, Visit};
use hdrhistogram::Histogram;

use super::reply::Reply;

/// The outcome of a request that got no readable reply.
const ERROR: &str = "error";
/// The run is given up when nothing but failures have come for this long.
const GIVE_UP: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub struct Win {
    pub buyer: u32,
    pub order: OrderSn,
}

pub struct Outcome {
    /// In microseconds.
    pub latency: Histogram<u64>,
    /// The first message, if this is nothing that a sale should answer.
    pub complaint: Option<String>,
}

#[derive(Default)]
pub struct Tally {
    pub outcomes: BTreeMap<&'static str, Outcome>,
    pub wins: Vec<Win>,
    /// Buyers who heard `pending`, or nothing.
    pub undecided: Vec<u32>,
    /// Requests that ended in anything but `won`, `pending` or `sold_out`.
    pub failures: u64,
    /// These three count from the first request.
    pub elapsed: Duration,
    pub last_win: Duration,
    pub last_success: Duration,
}

impl Observer for Tally {
    fn observe(&mut self, visit: Visit) -> ControlFlow<()> {
        let (buyer, latency) = (visit.buyer, visit.latency());
        self.elapsed = self.elapsed.max(visit.answered);
        let heard = visit.response.and_then(Reply::read).and_then(|reply| {
            if reply.reason == Reason::Won {
                let order = reply.data::<Bought>()?.order_sn;
                self.wins.push(Win { buyer, order });
                self.last_win = self.elapsed;
            }
            Ok(reply)
        });
        let reason = heard.as_ref().ok().map(|reply| reply.reason);
        if matches!(reason, None | Some(Reason::Pending)) {
            self.undecided.push(buyer);
        }
        let success = matches!(
            reason,
            Some(Reason::Won | Reason::Pending | Reason::SoldOut)
        );
        if success {
            self.last_success = self.elapsed;
        } else {
            self.failures += 1;
        }

        let outcome = self.outcomes.entry(reason.map_or(ERROR, Reason::name));
        let outcome = outcome.or_insert_with(|| Outcome {
            latency: Histogram::new(3).expect("three digits is a valid precision"),
            complaint: (!success).then(|| match heard {
                Ok(reply) => reply.msg.into_owned(),
                Err(error) => format!("{error:#}"),
            }),
        });
        // The histogram grows to fit, so no value is out of its range.
        let _ = outcome.latency.record(latency.as_micros() as u64);

        if self.elapsed - self.last_success > GIVE_UP {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }
}

impl Tally {
    pub fn count(&self, reason: Reason) -> u64 {
        let outcome = self.outcomes.get(reason.name());
        outcome.map_or(0, |outcome| outcome.latency.len())
    }

    pub fn sent(&self) -> u64 {
        self.outcomes.values().map(|o| o.latency.len()).sum()
    }
}
