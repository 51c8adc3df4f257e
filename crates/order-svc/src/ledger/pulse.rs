//! Whether Postgres answers, since when, and what its clock says.

use std::time::Duration;

use common::{ledger::within, service::Life, telemetry::Trouble, time::Millis};
use sqlx::{PgConnection, PgPool};
use tokio::sync::watch;

use super::Link;
use crate::decide::CONNECTION_NAME;

const BEAT_EVERY: Duration = Duration::from_millis(200);
/// A longer silence is an outage, whether Postgres, the link or this process stood still.
const SILENCE: Duration = Duration::from_secs(2);

/// A stretch of time, by Postgres's clock, in which this process could reach it.
#[derive(Debug, Clone, Copy)]
pub struct Uptime {
    pub since: Millis,
    pub now: Millis,
}

impl Uptime {
    /// The latest deadline whose grace is over. There is none for one grace after a start or an
    /// outage, so that notices which could not be delivered meanwhile still land.
    pub fn overdue(self, grace: Duration) -> Option<Millis> {
        (self.now.since(self.since) >= grace).then(|| self.now - grace)
    }
}

/// Changes several times a second; `None` while Postgres is away.
pub type Pulse = watch::Receiver<Option<Uptime>>;

pub fn take_pulse(pool: &PgPool, life: &Life) -> Pulse {
    let (beats, pulse) = watch::channel(None::<Uptime>);
    let mut link = Link::new(pool, "seckill pulse");
    life.spawn(async move {
        let mut trouble = Trouble::of("reaching Postgres");
        loop {
            let mut connection = link.take().await;
            let now = trouble.note(within(SILENCE, beat(&mut connection)).await);
            if now.is_some() {
                link.keep(connection);
            }
            beats.send_modify(|uptime| {
                *uptime = now.map(|now| {
                    let unbroken = uptime.filter(|last| now.since(last.now) <= SILENCE);
                    let since = unbroken.map_or(now, |last| last.since);
                    Uptime { since, now }
                });
            });
            tokio::time::sleep(BEAT_EVERY).await;
        }
    });
    let watched = pulse.clone();
    life.ready_when("Postgres is away", move || watched.borrow().is_some());
    pulse
}

/// Reads the clock, and ends the transaction of any decider that has gone silent. One that is
/// frozen or cut off in the middle of a COPY is beyond Postgres's own timeouts, and would keep its
/// sessions locked against every other instance.
async fn beat(connection: &mut PgConnection) -> sqlx::Result<Millis> {
    sqlx::query_scalar(
        "SELECT now(), (
             SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
             WHERE application_name = $1 AND datname = current_database() AND usename = current_user
               AND backend_xid IS NOT NULL AND wait_event = 'ClientRead'
               AND state_change < now() - interval '2 seconds'
         ) FROM feed",
    )
    .bind(CONNECTION_NAME)
    .fetch_one(connection)
    .await
}
