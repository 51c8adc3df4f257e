//! Who is turned away before any route sees the request: too much from one address, or overload.

use std::sync::Arc;

use axum::http::{Request, header};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Peer;
use crate::{
    limits::{AddressLimit, LimitSettings},
    reply::Refusal,
};

/// First segments of the paths that operators and the shop's backend must reach in any crowd.
const STAFF_PATHS: [&str; 7] = [
    "admin", "console", "shop", "payments", "healthz", "readyz", "metrics",
];

const OVERLOADED: Refusal = Refusal::Unavailable(std::borrow::Cow::Borrowed(
    "this instance is overloaded; try again",
));

pub(super) struct Door {
    addresses: Option<AddressLimit>,
    waiting: Arc<Semaphore>,
}

impl Door {
    pub fn new(settings: &LimitSettings) -> Self {
        Self {
            addresses: AddressLimit::new(settings),
            waiting: Arc::new(Semaphore::new(settings.waiting_limit as usize)),
        }
    }

    /// The permit is to be held until the reply. The hot path has a bound of its own, and calls
    /// without a token have nothing to wait for, so neither needs one.
    pub fn admit<B>(
        &self,
        request: &Request<B>,
        Peer(peer): Peer,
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
            addresses.charge(peer.ip(), request.headers())?;
        }
        if is_hot || !request.headers().contains_key(header::AUTHORIZATION) {
            return Ok(None);
        }
        let permit = self.waiting.clone().try_acquire_owned();
        permit.map(Some).map_err(|_| OVERLOADED)
    }
}
