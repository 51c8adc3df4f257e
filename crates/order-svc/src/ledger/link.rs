//! A connection outside the pool, for a loop that must neither queue behind requests nor be slow
//! to notice that Postgres is back.

use std::time::Duration;

use common::{ledger::within, telemetry::Trouble};
use futures::{StreamExt, stream::FuturesUnordered};
use sqlx::{Connection, PgConnection, PgPool, postgres::PgConnectOptions};

const CONNECT_EVERY: Duration = Duration::from_millis(250);
/// A login costs both sides CPU time, so attempts piled on a slow one would all time out.
const OVERLAP_AFTER: Duration = Duration::from_millis(1500);
const CONNECT_WAIT: Duration = Duration::from_secs(3);

pub struct Link {
    options: PgConnectOptions,
    kept: Option<PgConnection>,
    trouble: Trouble,
}

impl Link {
    /// `name` is the connection's `application_name`.
    pub fn new(pool: &PgPool, name: &'static str) -> Self {
        let options = (*pool.connect_options()).clone().application_name(name);
        Self {
            // A link repeats a few statements, which would otherwise be planned anew each time.
            options: options.options([("plan_cache_mode", "force_generic_plan")]),
            kept: None,
            trouble: Trouble::of(name),
        }
    }

    /// Waits for as long as Postgres is away. Attempts overlap, so that one which hangs on a dead
    /// route does not delay the next.
    pub async fn take(&mut self) -> PgConnection {
        if let Some(connection) = self.kept.take() {
            return connection;
        }
        let mut attempts = FuturesUnordered::new();
        let mut ticks = tokio::time::interval(OVERLAP_AFTER);
        ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                Some(attempt) = attempts.next() => {
                    if let Some(connection) = self.trouble.note(attempt) {
                        return connection;
                    }
                    if attempts.is_empty() {
                        ticks.reset_after(CONNECT_EVERY);
                    }
                }
                _ = ticks.tick() => {
                    attempts.push(within(CONNECT_WAIT, PgConnection::connect_with(&self.options)));
                }
            }
        }
    }

    /// Only for a connection whose work went well. Dropping any other rolls its work back.
    pub fn keep(&mut self, connection: PgConnection) {
        self.kept = Some(connection);
    }
}
