//! Getting a batch decided through whatever happens to Postgres.

use std::time::{Duration, Instant};

use anyhow::Context;
use common::{ledger::within, messages::Hold, telemetry::Trouble};
use sqlx::PgPool;

use super::{
    Progress,
    store::{self, Verdicts},
};
use crate::ledger::Link;

pub const CONNECTION_NAME: &str = "seckill decider";

/// A try that takes longer is given up, as its link may be dead. In case Postgres is merely slow,
/// the next one gets twice as long, and the next batch a multiple of what this one needed.
const FIRST_PATIENCE: Duration = Duration::from_secs(2);
const MOST_PATIENCE: Duration = Duration::from_secs(16);
const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// After this long without a connection the batch goes back: another instance may have one.
const HAND_BACK_AFTER: Duration = Duration::from_secs(3);

pub struct Decider {
    link: Link,
    pay_window: Duration,
    last_took: Duration,
    trouble: Trouble,
}

impl Decider {
    pub fn new(pool: &PgPool, pay_window: Duration) -> Self {
        Self {
            link: Link::new(pool, CONNECTION_NAME),
            pay_window,
            last_took: Duration::ZERO,
            trouble: Trouble::of("deciding orders"),
        }
    }

    pub async fn wait_for_postgres(&mut self) {
        let connection = self.link.take().await;
        self.link.keep(connection);
    }

    /// Tries until the verdicts are committed. Trying again is safe even after a commit whose
    /// answer was lost, because the next try finds the stored verdicts.
    pub async fn decide(
        &mut self,
        holds: &[Hold],
        progress: &Progress,
    ) -> anyhow::Result<Verdicts> {
        let mut patience = (self.last_took * 4).clamp(FIRST_PATIENCE, MOST_PATIENCE);
        loop {
            let connected = tokio::time::timeout(HAND_BACK_AFTER, self.link.take()).await;
            let mut connection = connected.context("Postgres is away")?;
            let began = Instant::now();
            let decision = store::decide(&mut connection, holds, self.pay_window);
            if let Some(verdicts) = self.trouble.note(within(patience, decision).await) {
                self.link.keep(connection);
                self.last_took = began.elapsed();
                return Ok(verdicts);
            }
            drop(connection);
            if began.elapsed() >= patience {
                patience = MOST_PATIENCE.min(patience * 2);
            }
            progress.catching_up();
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }
}
