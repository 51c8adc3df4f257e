//! This service's metrics and tracer. docs/monitoring.md explains each figure.

use std::{fmt, sync::Arc, time::Duration};

use common::{
    reply::Reason,
    telemetry::{
        metrics::{self, Histogram, Page},
        traces::Tracer,
    },
};
use parking_lot::Mutex;

use crate::{App, catalog::Live};

const COUNT_DEAD_EVERY: Duration = Duration::from_secs(2);

pub static TRACER: Tracer = Tracer::of("seckill-svc");
pub static PURCHASE_TIME: Histogram = Histogram::of_times();
pub static GRANT_TIME: Histogram = Histogram::of_times();
pub static GRANT_BATCH: Histogram = Histogram::of_sizes();
static DEAD_LETTERS: Mutex<Option<u32>> = Mutex::new(None);

pub fn start(app: &Arc<App>) -> anyhow::Result<()> {
    TRACER.start(&app.settings.shared.traces, &app.life)?;
    app.life.spawn(count_dead_letters(app.clone()));
    let app = app.clone();
    metrics::report(move |page| {
        purchases(&app, page)?;
        sessions(&app, page)?;
        queues(&app, page)?;
        uploads(&app, page)
    });
    Ok(())
}

async fn count_dead_letters(app: Arc<App>) {
    loop {
        let count = app.relay.dead_letters().await;
        *DEAD_LETTERS.lock() = count;
        tokio::time::sleep(COUNT_DEAD_EVERY).await;
    }
}

fn purchases(app: &App, page: &mut Page) -> fmt::Result {
    let answers = app.answers.read();
    let mut metric = page.counter("seckill_kill", "Answers of /kill.")?;
    for reason in Reason::ALL.iter().filter(|reason| **reason != Reason::Ok) {
        let count = answers.get(reason).copied().unwrap_or(0);
        metric
            .with(&[("reason", reason.name())])?
            .is(count as f64)?;
    }
    let help = "Time to answer a /kill that was not refused from memory.";
    page.histogram("seckill_purchase_seconds", help)?
        .of(&PURCHASE_TIME)?;
    page.histogram("seckill_grant_seconds", "Time of a batch's call to Redis.")?
        .of(&GRANT_TIME)?;
    page.histogram("seckill_grant_batch_size", "Purchases in a call to Redis.")?
        .of(&GRANT_BATCH)
}

/// Each figure is that of the worst session.
fn sessions(app: &App, page: &mut Page) -> fmt::Result {
    let Ok(sales) = app.catalog.snapshot() else {
        return Ok(());
    };
    let worst = |figure: fn(&Live) -> f64| {
        let figures = sales.values().map(|sale| figure(&sale.live));
        figures.fold(0.0, f64::max)
    };
    page.gauge("seckill_sessions", "Sessions in play.")?
        .is(sales.len() as f64)?;
    let help = "Age of the oldest grant that has no verdict in Redis.";
    page.gauge("seckill_oldest_hold_age_seconds", help)?
        .is(worst(|it| it.lag.hold_age(it.redis_now()).as_secs_f64()))?;
    let help = "Time since Redis was last seen level with the ledger.";
    page.gauge("seckill_follower_lag_seconds", help)?
        .is(worst(|it| it.lag.time().as_secs_f64()))?;
    let help = "Entries of the ledger's log that Redis has yet to apply.";
    page.gauge("seckill_follower_lag_entries", help)?
        .is(worst(|it| it.lag.entries() as f64))
}

fn queues(app: &App, page: &mut Page) -> fmt::Result {
    let queue = app.relay.queue();
    page.gauge("seckill_queue_messages", "Holds that wait in RabbitMQ.")?
        .is(queue.map(|queue| f64::from(queue.waiting)))?;
    page.gauge("seckill_queue_consumers", "Readers of the order queue.")?
        .is(queue.map(|queue| f64::from(queue.consumers)))?;
    page.gauge("seckill_dead_letters", "Messages in the dead-letter queue.")?
        .is(DEAD_LETTERS.lock().map(f64::from))
}

fn uploads(app: &App, page: &mut Page) -> fmt::Result {
    let seconds = |time: Duration| time.as_secs_f64();
    page.gauge("seckill_upload_age_seconds", "Time since the last upload.")?
        .is(app.uploads.age().map(seconds))?;
    let help = "How long an upload has been due and not done.";
    page.gauge("seckill_upload_overdue_seconds", help)?
        .is(seconds(app.uploads.overdue()))
}
