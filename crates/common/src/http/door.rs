//! Who is turned away before any route sees the request: too much from one address, or overload.

use std::{
    net::IpAddr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use axum::http::{Request, header};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{
    limits::{AddressLimit, LimitSettings},
    reply::{Reason, Refusal},
    telemetry::metrics,
};

/// First segments of the paths that operators and the shop's backend must reach in any crowd.
const STAFF_PATHS: [&str; 6] = ["admin", "shop", "payments", "healthz", "readyz", "metrics"];

const OVERLOADED: Refusal = Refusal::Unavailable(std::borrow::Cow::Borrowed(
    "this instance is overloaded; try again",
));

const REASONS: [Reason; 2] = [Reason::RateLimited, Reason::Unavailable];

pub(super) struct Door {
    addresses: Option<AddressLimit>,
    waiting: Arc<Semaphore>,
    /// By the reason, as in `REASONS`.
    turned_away: Arc<[AtomicU64; 2]>,
}

impl Door {
    pub fn new(settings: &LimitSettings) -> Self {
        let turned_away = Arc::new([const { AtomicU64::new(0) }; 2]);
        let counts = turned_away.clone();
        metrics::report(move |page| {
            let help = "Requests refused before routing, for their address or in overload.";
            let mut metric = page.counter("seckill_http_turned_away", help)?;
            for (reason, count) in REASONS.iter().zip(&*counts) {
                let count = count.load(Relaxed) as f64;
                metric.with(&[("reason", reason.name())])?.is(count)?;
            }
            Ok(())
        });
        Self {
            turned_away,
            addresses: AddressLimit::new(settings),
            waiting: Arc::new(Semaphore::new(settings.waiting_limit as usize)),
        }
    }

    pub fn count(&self, refusal: &Refusal) {
        let index = usize::from(refusal.reason() == REASONS[1]);
        self.turned_away[index].fetch_add(1, Relaxed);
    }

    /// The permit is to be held until the reply. The hot path has a bound of its own, and calls
    /// without a token have nothing to wait for, so neither needs one.
    pub fn admit<B>(
        &self,
        request: &Request<B>,
        peer: IpAddr,
        has_room: bool,
        is_hot: bool,
    ) -> Result<Option<OwnedSemaphorePermit>, Refusal> {
        let first_segment = || request.uri().path().split('/').nth(1).unwrap_or_default();
        if !is_hot && STAFF_PATHS.contains(&first_segment()) {
            return Ok(None);
        }
        if !has_room {
            return Err(OVERLOADED);
        }
        if let Some(addresses) = &self.addresses {
            addresses.charge(peer, request.headers())?;
        }
        if is_hot || !request.headers().contains_key(header::AUTHORIZATION) {
            return Ok(None);
        }
        let permit = self.waiting.clone().try_acquire_owned();
        permit.map(Some).map_err(|_| OVERLOADED)
    }
}
