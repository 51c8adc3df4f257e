//! Keeps the gate and the catalog in step with the ledger. This is all the recovery there is.
//!
//! One supervisor asks Postgres which sessions are in play and runs a follower for each. Every
//! instance does so, and any number at once are safe.

mod lag;
mod old_holds;
mod replay;
mod session;
mod viewer;

use std::{collections::HashMap, sync::Arc, time::Duration};

use common::{ids::SessionId, ledger::within, telemetry::Trouble};
pub use lag::Lag;
use sqlx::PgPool;
use tokio::{sync::watch, time::timeout};

use crate::{App, catalog::HORIZON};

const POLL_EVERY: Duration = Duration::from_millis(100);
const LEDGER_WAIT: Duration = Duration::from_secs(3);

/// Where a session stands in the ledger.
#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::FromRow)]
pub struct Head {
    pub id: SessionId,
    pub revision: i64,
    pub log_head: i64,
}

/// The sessions that open within three days and are not deleted or retired.
pub async fn in_play(ledger: &PgPool) -> sqlx::Result<Vec<Head>> {
    let query = sqlx::query_as(
        "SELECT id, revision, log_head FROM sessions
         WHERE NOT deleted AND NOT retired AND opens_at(start_time, rules) < now() + $1",
    );
    within(LEDGER_WAIT, query.bind(HORIZON).fetch_all(ledger)).await
}

pub fn start(app: &Arc<App>) {
    let checked = Arc::downgrade(app);
    app.life.ready_when("the sales are not loaded", move || {
        checked.upgrade().is_some_and(|app| app.catalog.is_loaded())
    });
    app.life.spawn(supervise(app.clone()));
}

async fn supervise(app: Arc<App>) {
    // A follower is told `None` while Postgres is away, and ends when its sender is dropped.
    let mut followers: HashMap<SessionId, watch::Sender<Option<Head>>> = HashMap::new();
    let mut trouble = Trouble::of("reading the sessions in play");
    loop {
        let sessions: Option<HashMap<SessionId, Option<Head>>> =
            match trouble.note(in_play(&app.ledger).await) {
                Some(heads) => Some(
                    heads
                        .into_iter()
                        .map(|head| (head.id, Some(head)))
                        .collect(),
                ),
                None if app.catalog.is_loaded() => {
                    Some(followers.keys().map(|id| (*id, None)).collect())
                }
                // Redis's copy lets an instance that starts in an outage join the sale.
                None => (app.gate.uploaded().await.ok())
                    .filter(|ids| !ids.is_empty())
                    .map(|ids| ids.into_iter().map(|id| (id, None)).collect()),
            };
        if let Some(sessions) = sessions {
            followers.retain(|id, _| sessions.contains_key(id));
            let mut first_passes = Vec::new();
            for (id, head) in sessions {
                let follower = followers.entry(id).or_insert_with(|| {
                    let (sender, heads) = watch::channel(head);
                    first_passes.push(session::spawn(&app, id, heads));
                    sender
                });
                follower.send_if_modified(|known| std::mem::replace(known, head) != head);
            }
            if !app.catalog.is_loaded() {
                futures::future::join_all(first_passes).await;
                // A pass may have failed, and a session that is missing would be `not_found`.
                let mut in_ledger = followers.iter().filter(|(_, head)| head.borrow().is_some());
                if in_ledger.all(|(id, _)| app.catalog.has(*id)) {
                    app.catalog.set_loaded();
                }
            }
        }
        timeout(POLL_EVERY, app.catalog.stale.notified()).await.ok();
    }
}
