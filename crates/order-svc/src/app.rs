//! What every handler and background job works with.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use common::{limits::Guard, money::Currency, service::Life, telemetry::Trouble};
use sqlx::PgPool;
use tokio::sync::watch;

use crate::{
    Settings,
    decide::Progress,
    ledger::{Pulse, Uptime, bounded},
    orders::Cancels,
};

pub struct App {
    pub settings: Settings,
    pub life: Life,
    pub pool: PgPool,
    pub pulse: Pulse,
    pub progress: Arc<Progress>,
    pub buyers: Guard,
    pub cancels: Cancels,
    /// The number of the newest event, for waking long polls.
    pub feed_head: watch::Sender<i64>,
}

/// What a job has left after one bounded step.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Left {
    More,
    Nothing,
}

impl App {
    pub fn currency(&self) -> Currency {
        self.settings.shared.currency
    }

    /// Runs `step` for as long as it has more to do, and again on the pulse's first beat after `rest`.
    pub fn repeat<Step>(
        self: &Arc<Self>,
        job: &'static str,
        rest: Duration,
        step: fn(Arc<Self>, Uptime) -> Step,
    ) where
        Step: Future<Output = sqlx::Result<Left>> + Send + 'static,
    {
        let (app, mut pulse) = (self.clone(), self.pulse.clone());
        self.life.spawn(async move {
            let mut trouble = Trouble::of(job);
            loop {
                let (uptime, began) = (*pulse.borrow_and_update(), Instant::now());
                if let Some(uptime) = uptime
                    && trouble.note(bounded(step(app.clone(), uptime)).await) == Some(Left::More)
                {
                    // At least half of the time, its locks are free for a live sale.
                    tokio::time::sleep(began.elapsed()).await;
                    continue;
                }
                tokio::time::sleep(rest).await;
                if pulse.changed().await.is_err() {
                    return;
                }
            }
        });
    }
}
