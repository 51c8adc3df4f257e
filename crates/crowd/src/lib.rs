//! Sends every buyer of a crowd once, over a fixed number of connections. It drives `seckill load`
//! and the benchmark.

mod connection;
#[cfg(test)]
mod tests;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

pub use connection::{Connection, Endpoint, Response};

const OPENING_AT_ONCE: usize = 256;

pub struct Crowd {
    /// Buyers are numbered from 0 up to this.
    pub size: u32,
    pub connections: u32,
    /// Arrivals a second. Without it, a buyer arrives whenever a connection is free.
    pub rate: Option<u32>,
    /// What each buyer POSTs to.
    pub path: String,
    pub token: Box<dyn Fn(u32) -> String + Send + Sync>,
}

/// How one buyer fared. Times count from the crowd's start.
pub struct Visit<'a> {
    pub buyer: u32,
    pub arrived: Duration,
    pub answered: Duration,
    pub response: Result<Response<'a>>,
}

impl Visit<'_> {
    pub fn latency(&self) -> Duration {
        self.answered.saturating_sub(self.arrived)
    }
}

pub trait Observer: Send + 'static {
    /// `Break` keeps the rest of the crowd at home.
    fn observe(&mut self, visit: Visit) -> ControlFlow<()>;
}

struct Run<O> {
    crowd: Crowd,
    start: Instant,
    next: AtomicU32,
    observer: Mutex<O>,
}

impl Crowd {
    pub async fn send<O: Observer>(self, endpoint: &Arc<Endpoint>, observer: O) -> Result<O> {
        // Opened before the clock starts, as buyers who wait on the page have theirs.
        let connections: Vec<_> = stream::iter(0..self.connections)
            .map(|_| Connection::opened(endpoint))
            .buffer_unordered(OPENING_AT_ONCE)
            .try_collect()
            .await?;
        let run = Arc::new(Run {
            crowd: self,
            start: Instant::now(),
            next: AtomicU32::new(0),
            observer: Mutex::new(observer),
        });
        let senders: JoinSet<_> = connections
            .into_iter()
            .map(|connection| run.clone().buy_through(connection))
            .collect();
        senders.join_all().await;
        let run = Arc::into_inner(run).context("a sender is still running")?;
        Ok(run.observer.into_inner())
    }
}

impl<O: Observer> Run<O> {
    async fn buy_through(self: Arc<Self>, mut connection: Connection) {
        let crowd = &self.crowd;
        loop {
            let buyer = self.next.fetch_add(1, Ordering::Relaxed);
            if buyer >= crowd.size {
                return;
            }
            let token = (crowd.token)(buyer);
            let arrived = self.arrival(buyer).await;
            let response = connection.call("POST", &crowd.path, &token).await;
            let visit = Visit {
                buyer,
                arrived,
                answered: self.start.elapsed(),
                response,
            };
            if self.observer.lock().observe(visit).is_break() {
                self.next.store(crowd.size, Ordering::Relaxed);
            }
        }
    }

    /// Waits for the buyer's turn. At a fixed rate the buyer arrives on schedule even if no
    /// connection is free, so a slow server cannot hide its backlog from the percentiles.
    async fn arrival(&self, buyer: u32) -> Duration {
        let Some(rate) = self.crowd.rate else {
            return self.start.elapsed();
        };
        let due = Duration::from_secs(buyer.into()) / rate.max(1);
        if due > self.start.elapsed() {
            sleep_until(self.start + due).await;
        }
        due
    }
}
