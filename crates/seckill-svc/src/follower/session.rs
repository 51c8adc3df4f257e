//! One session's follower.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;
use common::{ids::SessionId, ledger::within, telemetry::Trouble, time::Millis};
use tokio::sync::{oneshot, watch};

use super::{Head, LEDGER_WAIT, old_holds::OldHolds, replay, viewer::Viewer};
use crate::{
    App, admission,
    catalog::{Definition, Live, Phase, Sale},
    gate::Look,
    upload,
};

/// Wake-ups that come sooner than this after a pass share the next one.
const LEAST_PAUSE: Duration = Duration::from_millis(5);
/// How long after the last request a session is still watched closely.
const BUSY_FOR: Duration = Duration::from_secs(10);
const RETIRE_AFTER: Duration = Duration::from_hours(24);

struct Follower {
    app: Arc<App>,
    live: Arc<Live>,
    definition: Option<Arc<Definition>>,
    installed_revision: i64,
    busy_until: Instant,
    viewer: Viewer,
    old_holds: OldHolds,
}

/// Follows a session until `heads` closes. The receiver resolves after the first pass.
pub(super) fn spawn(
    app: &Arc<App>,
    id: SessionId,
    heads: watch::Receiver<Option<Head>>,
) -> oneshot::Receiver<()> {
    let follower = Follower {
        app: app.clone(),
        live: Arc::new(Live::new(id)),
        definition: None,
        installed_revision: 0,
        busy_until: Instant::now(),
        viewer: Viewer::default(),
        old_holds: OldHolds::default(),
    };
    let (passed, first_pass) = oneshot::channel();
    app.life.spawn(follower.run(heads, passed));
    first_pass
}

impl Follower {
    async fn run(mut self, mut heads: watch::Receiver<Option<Head>>, passed: oneshot::Sender<()>) {
        let (mut passed, mut woken) = (Some(passed), false);
        let mut trouble = Trouble::of("following a session");
        let mut line_trouble = Trouble::of("following a session's lines");
        loop {
            let head = *heads.borrow_and_update();
            if self.live.take_asked() {
                self.busy_until = Instant::now() + BUSY_FOR;
            }
            let result = self.pass(head, woken).await;
            if let (Some(_), Some(definition)) = (head, &self.definition) {
                line_trouble.note(admission::follow(&self.app, &self.live, definition).await);
            }
            // Last, so that the gate is ready when buyers first see the item; but even after a
            // failure, so that the listings do not depend on Redis.
            self.install();
            let pause = self.pause(trouble.note(result).is_none());
            drop(passed.take());

            tokio::time::sleep(LEAST_PAUSE).await;
            woken = tokio::select! {
                changed = heads.changed() => if changed.is_ok() { false } else { break },
                () = self.live.wake.notified() => true,
                () = tokio::time::sleep(pause) => false,
            };
        }
        self.app.catalog.set(self.live.session, None);
        // If this fails, the next upload clears the keys.
        self.app.gate.remove(self.live.session).await.ok();
    }

    fn is_busy(&self) -> bool {
        Instant::now() < self.busy_until
    }

    fn pause(&self, failed: bool) -> Duration {
        let phase = self.definition.as_ref().map(|it| it.phase(Millis::now()));
        Duration::from_millis(match phase {
            _ if failed || self.is_busy() => 100,
            Some(Phase::Live) => 250,
            _ => 1000,
        })
    }

    /// `head` is `None` while Postgres is away: the pass then does what needs only Redis.
    async fn pass(&mut self, head: Option<Head>, woken: bool) -> anyhow::Result<()> {
        let (app, session) = (self.app.clone(), self.live.session);
        if head.is_some_and(|head| head.revision > self.revision()) {
            let load = Definition::load(&app.ledger, session);
            self.definition = Some(within(LEDGER_WAIT * 3, load).await?);
        }

        let mut look = self.look().await?;
        let uploaded = look.as_ref().map_or(0, |look| look.revision);
        if uploaded > self.revision() {
            if let Some(newer) = app.gate.definition(session).await? {
                self.definition = Some(Arc::new(newer));
            }
        } else if let Some(definition) = &self.definition
            && uploaded < definition.revision
            && head.is_some()
        {
            upload::upload(&app, definition).await?;
            look = self.look().await?;
        }
        let mut look = look.context("the session is not in Redis")?;
        let definition = self.definition.clone().context("no definition yet")?;

        if let Some(head) = head
            && (woken || !look.open || head.log_head > look.cursor)
            && replay::catch_up(&app, session, look.cursor).await?
        {
            look = self.look().await?.context("the session left Redis")?;
        }
        self.live.lag.note(head, &look);
        let busy = self.is_busy();
        self.viewer
            .publish(&app, &self.live, &definition, &look, busy)
            .await?;

        if head.is_some() {
            self.viewer.find_paid_up(&app, busy).await?;
            self.old_holds.sweep(&app, session, &look).await?;
            self.retire_if_settled(&definition, &look).await?;
        }
        Ok(())
    }

    fn revision(&self) -> i64 {
        self.definition
            .as_ref()
            .map_or(0, |definition| definition.revision)
    }

    async fn look(&mut self) -> anyhow::Result<Option<Look>> {
        Ok(self.viewer.look(&self.app, &self.live).await?)
    }

    fn install(&mut self) {
        if let Some(definition) = &self.definition
            && definition.revision > self.installed_revision
        {
            self.installed_revision = definition.revision;
            let sale = Sale::new(definition.clone(), self.live.clone());
            self.app.catalog.set(definition.id, Some(Arc::new(sale)));
        }
    }

    /// A day after its end, a session with no holds and no unpaid orders leaves play.
    async fn retire_if_settled(&self, definition: &Definition, look: &Look) -> sqlx::Result<()> {
        if look.oldest_hold.is_none() && look.now > definition.end_time + RETIRE_AFTER {
            let retire = sqlx::query(
                "UPDATE sessions SET retired = true
                 WHERE id = $1 AND log_head = $2 AND end_time < now() - $3
                   AND NOT EXISTS (SELECT FROM entries WHERE session_id = $1 AND due IS NOT NULL)",
            );
            let retire = retire
                .bind(definition.id)
                .bind(look.cursor)
                .bind(RETIRE_AFTER);
            within(LEDGER_WAIT, retire.execute(&self.app.ledger)).await?;
        }
        Ok(())
    }
}
