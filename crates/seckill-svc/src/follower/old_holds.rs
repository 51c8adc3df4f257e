//! Holds that have waited too long for a verdict: their publisher crashed, or never heard from
//! Redis, or the message was lost. A grant is never rolled back on a timeout, because its
//! message may still arrive; it is published again, and the ledger decides it once.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use common::{
    ids::{HoldId, SessionId},
    ledger::within,
    telemetry::traces::Spans,
};

use super::LEDGER_WAIT;
use crate::{
    App,
    gate::{Look, Page},
};

const OLD: Duration = Duration::from_secs(2);
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
const HOLDS_A_SWEEP: usize = 200;

#[derive(Default)]
pub(super) struct OldHolds {
    /// The oldest hold of the last sweep, and when that was.
    last: Option<(HoldId, Instant)>,
    pause: Duration,
}

impl OldHolds {
    pub async fn sweep(
        &mut self,
        app: &App,
        session: SessionId,
        look: &Look,
    ) -> anyhow::Result<()> {
        let cutoff = look.now - OLD;
        if look.oldest_hold.is_none_or(|granted| granted > cutoff) {
            *self = Self::default();
            return Ok(());
        }
        // Behind a backlog, or with nobody to read it, the first message is just waiting its turn.
        let flowing = app
            .relay
            .queue()
            .is_some_and(|queue| queue.waiting == 0 && queue.consumers > 0);
        if !flowing || self.last.is_some_and(|(_, at)| at.elapsed() < self.pause) {
            return Ok(());
        }

        let ids = app
            .gate
            .holds_before(session, cutoff, HOLDS_A_SWEEP)
            .await?;
        let Some(&oldest) = ids.first() else {
            return Ok(());
        };
        let stuck = self
            .last
            .replace((oldest, Instant::now()))
            .is_some_and(|(last, _)| last == oldest);
        self.pause = if stuck {
            LONGEST_PAUSE.min(self.pause * 2)
        } else {
            SHORTEST_PAUSE
        };

        let query =
            sqlx::query_as("SELECT hold, seq FROM entries WHERE hold = ANY ($1)").bind(&ids);
        let decided: Vec<(HoldId, i64)> = within(LEDGER_WAIT, query.fetch_all(&app.ledger)).await?;
        let decided: HashMap<HoldId, i64> = decided.into_iter().collect();
        for id in ids {
            let verdict_at = decided.get(&id);
            if verdict_at.is_some_and(|seq| *seq > look.cursor) {
                continue;
            }
            let Some(hold) = app.gate.hold(session, id).await? else {
                continue;
            };
            if verdict_at.is_some() {
                // Its verdict is already counted, so this copy of the hold counts twice.
                let mut undo = Page::new(look.cursor, look.cursor);
                undo.reject(id, hold.grants.iter());
                undo.accept(id, &[]);
                app.gate.apply(session, &undo).await?;
            } else {
                tracing::info!(%session, hold = %id, "publishing a hold again");
                drop(
                    app.relay
                        .publish(serde_json::to_vec(&hold)?, &Spans::default()),
                );
            }
        }
        Ok(())
    }
}
