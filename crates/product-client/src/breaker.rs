//! Stops calling a service that is down, so that thousands of look-ups do not each wait for it.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::ProductError;

/// Failed calls in a row after which the service counts as down.
const STRIKES: u32 = 16;

pub struct Breaker {
    pause: Duration,
    outage: Mutex<Option<Outage>>,
}

struct Outage {
    strikes: u32,
    last: Instant,
    cause: ProductError,
}

impl Breaker {
    pub fn new(pause: Duration) -> Self {
        Self {
            pause,
            outage: Mutex::new(None),
        }
    }

    /// Fails with the outage's cause while the service is being left alone.
    pub fn check(&self) -> Result<(), ProductError> {
        match &*self.outage.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(outage) if outage.strikes >= STRIKES && outage.last.elapsed() < self.pause => {
                Err(outage.cause.clone())
            }
            _ => Ok(()),
        }
    }

    /// Notes how a call ended. Any answer from the service itself ends the outage.
    pub fn record(&self, error: Option<&ProductError>) {
        let mut outage = self.outage.lock().unwrap_or_else(PoisonError::into_inner);
        let strikes = outage.as_ref().map_or(0, |o| o.strikes).saturating_add(1);
        *outage = error.filter(|error| error.is_outage()).map(|cause| {
            if strikes == STRIKES {
                tracing::warn!(%cause, "the product service seems down");
            }
            Outage {
                strikes,
                last: Instant::now(),
                cause: cause.clone(),
            }
        });
    }
}
