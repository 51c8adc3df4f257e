//! The upload: on a schedule, and at start, one instance refreshes the product details of the next
//! three days' sessions and puts them in Redis.

mod details;
mod record;
mod schedule;

use std::{sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use common::{ledger::within, telemetry::Trouble};
pub use details::{has_nul, refresh as refresh_details};
pub use record::Record;
pub use schedule::Schedule;
use tokio_cron_scheduler::{Job, JobScheduler};

use crate::{App, catalog::Definition, follower};

const LOCK: &str = "upload:lock";
const RETRY_PAUSE: Duration = Duration::from_millis(500);
const LEDGER_WAIT: Duration = Duration::from_secs(10);

pub async fn start(app: &Arc<App>, schedule: Schedule) -> anyhow::Result<()> {
    let scheduler = JobScheduler::new().await?;
    scheduler.start().await?;
    let app = app.clone();
    app.life.clone().spawn(async move {
        // A run that is still going when the next is due takes that one's place.
        loop {
            let mut trouble = Trouble::of("uploading");
            app.uploads.due();
            while trouble.note(run(&app).await).is_none() {
                tokio::time::sleep(RETRY_PAUSE).await;
            }
            app.uploads.done();
            let due = async { wait_until(&scheduler, schedule.next_after(Utc::now())?).await };
            if let Err(error) = due.await {
                return app.life.fail(error.context("the upload schedule broke"));
            }
        }
    });
    Ok(())
}

/// One-shot jobs, because the scheduler's own cron jobs keep one UTC offset all year.
async fn wait_until(scheduler: &JobScheduler, time: DateTime<Utc>) -> anyhow::Result<()> {
    let due = Arc::new(tokio::sync::Notify::new());
    // The scheduler counts whole seconds, and may fire a part of one early.
    while let Ok(left) = (time - Utc::now()).to_std() {
        let fire = due.clone();
        scheduler
            .add(Job::new_one_shot(left, move |_, _| fire.notify_one())?)
            .await?;
        due.notified().await;
    }
    Ok(())
}

async fn run(app: &App) -> anyhow::Result<()> {
    app.gate
        .with_lock(LOCK, upload_all(app))
        .await?
        .unwrap_or(Ok(()))
}

async fn upload_all(app: &App) -> anyhow::Result<()> {
    // Read first, so that a session made meanwhile is not taken for a leftover.
    let uploaded = app.gate.uploaded().await?;
    let sessions = follower::in_play(&app.ledger).await?;
    for leftover in uploaded {
        if !sessions.iter().any(|session| session.id == leftover) {
            app.gate.remove(leftover).await?;
        }
    }
    for session in &sessions {
        if let Some(products) = &app.products {
            refresh_details(&app.ledger, products, session.id).await?;
        }
        let definition = within(LEDGER_WAIT, Definition::load(&app.ledger, session.id)).await?;
        upload(app, &definition).await?;
    }
    tracing::info!(sessions = sessions.len(), "uploaded");
    Ok(())
}

/// Idempotent, and never replaces a newer revision, so the followers call it without the lock.
pub async fn upload(app: &App, definition: &Definition) -> anyhow::Result<()> {
    let log_head =
        sqlx::query_scalar("SELECT log_head FROM sessions WHERE id = $1").bind(definition.id);
    let log_head = within(LEDGER_WAIT, log_head.fetch_one(&app.ledger)).await?;
    Ok(app.gate.upload(definition, log_head).await?)
}
