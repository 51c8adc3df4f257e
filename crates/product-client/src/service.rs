//! Calls to the product service: few at a time, each with a deadline, and retried.

use std::error::Error;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use tokio::sync::Semaphore;
use url::Url;

use crate::breaker::Breaker;
use crate::{Answer, ProductError, Timing, reply};

pub const MAX_CALLS: usize = 32;
pub const MAX_REPLY_BYTES: usize = 64 << 10;

const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(20))
    .with_max_times(2)
    .with_jitter();

pub struct Service {
    http: reqwest::Client,
    base: Url,
    timeout: Duration,
    calls: Semaphore,
    breaker: Breaker,
}

impl Service {
    pub fn new(base: Url, timing: Timing) -> Result<Self, ProductError> {
        if !matches!(base.scheme(), "http" | "https") {
            return Err(ProductError::BadUrl);
        }
        let http = reqwest::Client::builder().timeout(timing.timeout).build();
        Ok(Self {
            http: http.map_err(unreachable)?,
            base,
            timeout: timing.timeout,
            calls: Semaphore::new(MAX_CALLS),
            breaker: Breaker::new(timing.pause),
        })
    }

    pub async fn look_up(&self, id: i64) -> Answer {
        // The semaphore is never closed, so this always holds a permit.
        let _permit = self.calls.acquire().await;
        self.breaker.check()?;
        let attempt = || async {
            let answer = self.call(id).await;
            self.breaker.record(answer.as_ref().err());
            answer
        };
        attempt
            .retry(RETRIES)
            .when(|error| error.is_worth_retrying() && self.breaker.check().is_ok())
            .await
    }

    async fn call(&self, id: i64) -> Answer {
        let mut url = self.base.clone();
        let prefix = self.base.path().trim_end_matches('/');
        url.set_path(&format!("{prefix}/product/skuinfo/info/{id}"));

        let explain = |error: reqwest::Error| {
            if error.is_timeout() {
                ProductError::Timeout(self.timeout)
            } else {
                unreachable(error)
            }
        };
        let mut response = self.http.get(url).send().await.map_err(explain)?;
        if !response.status().is_success() {
            return Err(ProductError::Status(response.status()));
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(explain)? {
            if body.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(ProductError::TooLarge(MAX_REPLY_BYTES));
            }
            body.extend_from_slice(&chunk);
        }
        reply::read(&body)
    }
}

fn unreachable(error: reqwest::Error) -> ProductError {
    let error = error.without_url();
    let mut cause: &dyn Error = &error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    ProductError::Unreachable(cause.to_string())
}
