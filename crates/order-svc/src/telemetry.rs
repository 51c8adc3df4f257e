//! This service's metrics and tracer. docs/monitoring.md explains each figure.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use common::{
    messages::Verdict,
    service::Life,
    telemetry::{
        Trouble,
        metrics::{self, Histogram, Page},
        traces::Tracer,
    },
};
use parking_lot::Mutex;
use sqlx::PgPool;

use crate::{Settings, ledger};

const LOOK_EVERY: Duration = Duration::from_secs(2);
/// Keeps the count cheap, however many refunds are due.
const MOST_REFUNDS: i64 = 10_000;

pub static TRACER: Tracer = Tracer::of("order-svc");
pub static DECIDE_TIME: Histogram = Histogram::of_times();
pub static DECIDE_BATCH: Histogram = Histogram::of_sizes();
static ACCEPTED: AtomicU64 = AtomicU64::new(0);
static REJECTED: AtomicU64 = AtomicU64::new(0);

/// What the ledger says is left to do.
#[derive(Clone, Copy, sqlx::FromRow)]
struct Backlog {
    refunds_due: i64,
    overdue_seconds: f64,
}

/// Counts a verdict that this instance has just committed.
pub fn count(verdict: &Verdict) {
    ACCEPTED.fetch_add(verdict.accepted.into(), Relaxed);
    REJECTED.fetch_add(verdict.rejections.len() as u64, Relaxed);
}

pub fn start(settings: &Settings, pool: &PgPool, life: &Life) -> anyhow::Result<()> {
    TRACER.start(&settings.shared.traces, life)?;
    let backlog = Arc::new(Mutex::new(None));
    life.spawn(watch(pool.clone(), settings.pay_grace, backlog.clone()));
    metrics::report(move |page| write(page, *backlog.lock()));
    Ok(())
}

async fn watch(pool: PgPool, grace: Duration, backlog: Arc<Mutex<Option<Backlog>>>) {
    let mut trouble = Trouble::of("reading the backlog");
    loop {
        let query = sqlx::query_as(
            "SELECT (SELECT count(*) FROM (SELECT FROM refunds_due_view LIMIT $1) due) AS refunds_due,
                    greatest(0, (SELECT date_part('epoch', now() - $2 - min(due)) FROM entries))
                        AS overdue_seconds",
        );
        let query = query.bind(MOST_REFUNDS).bind(grace);
        let seen = trouble.note(ledger::bounded(query.fetch_one(&pool)).await);
        *backlog.lock() = seen;
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

fn write(page: &mut Page, backlog: Option<Backlog>) -> fmt::Result {
    let mut verdicts = page.counter("seckill_verdicts", "Grants decided and committed.")?;
    for (verdict, count) in [("accepted", &ACCEPTED), ("rejected", &REJECTED)] {
        let count = count.load(Relaxed) as f64;
        verdicts.with(&[("verdict", verdict)])?.is(count)?;
    }
    page.histogram("seckill_decide_seconds", "Time to commit a batch.")?
        .of(&DECIDE_TIME)?;
    page.histogram("seckill_decide_batch_size", "Grants in a transaction.")?
        .of(&DECIDE_BATCH)?;
    page.gauge("seckill_refunds_due", "Payments that must be paid back.")?
        .is(backlog.map(|it| it.refunds_due as f64))?;
    let help = "How long the most overdue order has waited to expire.";
    page.gauge("seckill_expiry_lag_seconds", help)?
        .is(backlog.map(|it| it.overdue_seconds))
}
