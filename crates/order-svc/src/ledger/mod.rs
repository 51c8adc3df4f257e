//! How this service talks to Postgres.

mod link;
mod pulse;

use std::time::Duration;

use common::{ids::SessionId, ledger::within, service::Life, settings::Shared};
pub use link::Link;
pub use pulse::{Pulse, Uptime, take_pulse};
use sqlx::{PgConnection, PgPool};

const CALL_WAIT: Duration = Duration::from_secs(10);

pub async fn open(settings: &Shared, life: &Life) -> anyhow::Result<PgPool> {
    let pool = common::ledger::open(settings, life).await?;
    // Every query here has its index. Left to choose, Postgres plans a scan while a table is small,
    // and keeps that plan while a sale adds a million rows in a minute.
    let options = (*pool.connect_options()).clone();
    pool.set_connect_options(options.options([("enable_seqscan", "off")]));
    Ok(pool)
}

/// The deadline of one request's or one job's work in Postgres.
pub async fn bounded<T>(call: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    within(CALL_WAIT, call).await
}

/// Comes before locking any of their orders, and before reading anything that the locks guard.
pub async fn lock_sessions(ledger: &mut PgConnection, sessions: &[SessionId]) -> sqlx::Result<()> {
    sqlx::query("SELECT FROM sessions WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE")
        .bind(sessions)
        .execute(ledger)
        .await?;
    Ok(())
}
