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
    time::Millis,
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
pub(super) struct OldHolds(Option<Oldest>);

/// The hold that has waited longest.
struct Oldest {
    granted: Millis,
    sweep_at: Instant,
    pause: Duration,
}

impl OldHolds {
    pub async fn sweep(
        &mut self,
        app: &App,
        session: SessionId,
        look: &Look,
    ) -> anyhow::Result<()> {
        // While the oldest hold keeps changing the ledger is only slow, and copies would slow it
        // further. A lost hold soon is the oldest, and stays so.
        let same = |oldest: &&mut Oldest| Some(oldest.granted) == look.oldest_hold;
        let Some(oldest) = self.0.as_mut().filter(same) else {
            self.0 = look.oldest_hold.map(|granted| Oldest {
                granted,
                sweep_at: Instant::now() + SHORTEST_PAUSE,
                pause: SHORTEST_PAUSE,
            });
            return Ok(());
        };
        let cutoff = look.now - OLD;
        // Behind a backlog, or with nobody to read it, the first message is just waiting its turn.
        let flowing = app
            .relay
            .queue()
            .is_some_and(|queue| queue.waiting == 0 && queue.consumers > 0);
        if !flowing || oldest.granted > cutoff || Instant::now() < oldest.sweep_at {
            return Ok(());
        }
        oldest.pause = LONGEST_PAUSE.min(oldest.pause * 2);
        oldest.sweep_at = Instant::now() + oldest.pause;

        let ids = app
            .gate
            .holds_before(session, cutoff, HOLDS_A_SWEEP)
            .await?;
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
