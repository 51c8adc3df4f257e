//! Looks SKUs up in the shop's product service, and shields a sale from that service's bad days.

mod breaker;
mod error;
mod reply;
mod service;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::{Duration, Instant};

use moka::Expiry;
use moka::future::Cache;
use serde_json::{Map, Value};
use url::Url;

pub use error::ProductError;
use service::Service;

/// A SKU's details as the product service gave them, but with ids and the price as strings.
pub type SkuInfo = Arc<Map<String, Value>>;

type Answer = Result<Option<SkuInfo>, ProductError>;

/// Roughly how many bytes of details each cache holds.
const CACHE_BYTES: u64 = 32 << 20;

#[derive(Clone, Copy)]
struct Timing {
    /// The longest that one call may take.
    timeout: Duration,
    /// How long a service that seems down is left alone.
    pause: Duration,
    /// How long details are reused.
    keep_details: Duration,
    /// How long an unknown SKU or a failure is remembered.
    keep_miss: Duration,
}

impl Timing {
    const DEFAULT: Self = Self {
        timeout: Duration::from_secs(2),
        pause: Duration::from_secs(5),
        keep_details: Duration::from_mins(5),
        keep_miss: Duration::from_secs(3),
    };
}

impl Expiry<i64, Answer> for Timing {
    fn expire_after_create(&self, _: &i64, answer: &Answer, _: Instant) -> Option<Duration> {
        let keep = match answer {
            Ok(Some(_)) => self.keep_details,
            Ok(None) | Err(_) => self.keep_miss,
        };
        // SKUs that were fetched together must not all fall due together.
        Some(keep.mul_f64(rand::random_range(0.75..1.25)))
    }
}

/// A handle to the product service. Clones share their caches and their limits.
#[derive(Clone)]
pub struct ProductClient {
    service: Arc<Service>,
    recent: Cache<i64, Answer>,
    last_known: Cache<i64, SkuInfo>,
}

impl ProductClient {
    pub fn new(base: Url) -> Result<Self, ProductError> {
        Self::with_timing(base, Timing::DEFAULT)
    }

    fn with_timing(base: Url, timing: Timing) -> Result<Self, ProductError> {
        Ok(Self {
            service: Arc::new(Service::new(base, timing)?),
            recent: Cache::builder()
                .max_capacity(CACHE_BYTES)
                .weigher(|_, answer: &Answer| weight(answer.as_ref().ok().and_then(Option::as_ref)))
                .expire_after(timing)
                .build(),
            last_known: Cache::builder()
                .max_capacity(CACHE_BYTES)
                .weigher(|_, info| weight(Some(info)))
                .build(),
        })
    }

    /// The SKU's details, or `None` if the service does not know it. Look-ups of one SKU at the
    /// same time make one call.
    pub async fn sku(&self, id: i64) -> Result<Option<SkuInfo>, ProductError> {
        self.recent.get_with(id, self.refresh(id)).await
    }

    /// The details that stand in while [`Self::sku`] fails. They may be of any age.
    pub async fn last_known(&self, id: i64) -> Option<SkuInfo> {
        self.last_known.get(&id).await
    }

    async fn refresh(&self, id: i64) -> Answer {
        let answer = self.service.look_up(id).await?;
        match &answer {
            Some(info) => self.last_known.insert(id, info.clone()).await,
            None => self.last_known.invalidate(&id).await,
        }
        Ok(answer)
    }
}

fn weight(info: Option<&SkuInfo>) -> u32 {
    const OVERHEAD: u32 = 256;
    let json = info.and_then(|info| serde_json::to_vec(info).ok());
    OVERHEAD + json.map_or(0, |json| json.len() as u32)
}
