//! Times and traces a purchase that goes to the gate. A refusal from memory pays for neither.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::LazyLock,
    time::Instant,
};

use axum::http::HeaderMap;
use common::{
    ids::KillId,
    telemetry::traces::{SpanContext, Spans},
};
use parking_lot::Mutex;

use super::{Purchase, Refusal};
use crate::{
    gate::Ask,
    telemetry::{PURCHASE_TIME, TRACER},
};

/// The sampled purchases in flight. They are kept beside the line, so it carries nothing for them.
static SAMPLED: LazyLock<Mutex<HashMap<Ask, SpanContext>>> = LazyLock::new(Mutex::default);

pub(super) struct Watch {
    began: Instant,
    span: Spans,
    /// The key of this purchase's entry in [`SAMPLED`].
    listed: Option<Box<Ask>>,
}

impl Watch {
    pub fn begin(headers: &HeaderMap, kill_id: KillId, ask: &Ask) -> Self {
        let mut span = TRACER.request("kill", headers);
        span.note("seckill.kill_id", || kill_id.to_string());
        let mut listed = None;
        // A repeat in flight travels no further than its first request does.
        if let Some(context) = span.contexts().next()
            && let Entry::Vacant(entry) = SAMPLED.lock().entry(ask.clone())
        {
            entry.insert(context);
            listed = Some(Box::new(ask.clone()));
        }
        let began = Instant::now();
        Self {
            began,
            span,
            listed,
        }
    }

    pub fn end(mut self, outcome: &Result<Purchase, Refusal>) {
        PURCHASE_TIME.time(self.began.elapsed());
        let reason = super::reason_of(outcome);
        self.span.note("seckill.reason", || reason.name());
        if let Ok(Purchase::Won(order)) = outcome {
            (self.span).note("seckill.order_sn", || order.order_sn.to_string());
        } else if reason.status().is_server_error() {
            self.span.fail("unavailable");
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some(ask) = &self.listed {
            SAMPLED.lock().remove(ask);
        }
    }
}

/// The spans of those among `asks` that are being traced.
pub(super) fn sampled<'a>(asks: impl IntoIterator<Item = &'a Ask>) -> Vec<SpanContext> {
    if !TRACER.is_on() {
        return Vec::new();
    }
    let sampled = SAMPLED.lock();
    let asks = asks.into_iter();
    asks.filter_map(|ask| sampled.get(ask).cloned()).collect()
}
