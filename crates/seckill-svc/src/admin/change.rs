//! The frame of every edit: lock the session, check `If-Match`, keep the history, take effect.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{
    extract::FromRequestParts,
    http::{header::IF_MATCH, request::Parts},
};
use common::{
    ids::{SessionId, SkuId},
    reply::Refusal,
    time::Millis,
};
use sqlx::{Postgres, Transaction};

use super::{
    Admin,
    history::{self, Note},
    sessions::{self, SessionRow},
};
use crate::{App, catalog::HORIZON, upload};

/// How long a reply waits for the product service. Slower answers are stored when they come.
const DETAILS_WAIT: Duration = Duration::from_millis(300);

/// A caller who is about to change something.
pub struct Editor {
    pub app: Arc<App>,
    pub admin: Admin,
    /// The versions in `If-Match`; `None` when any will do.
    seen: Option<Vec<i64>>,
}

impl FromRequestParts<Arc<App>> for Editor {
    type Rejection = Refusal;
    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        let tags = parts.headers.get(IF_MATCH).filter(|tags| *tags != "*");
        // A proxy that compresses replies marks their tags as weak.
        let version = |tag: &str| {
            tag.trim()
                .trim_start_matches("W/")
                .trim_matches('"')
                .parse::<i64>()
        };
        let seen = tags.map(|tags| {
            let tags = tags.to_str().unwrap_or_default().split(',');
            tags.flat_map(version).collect()
        });
        let admin = parts.extensions.remove();
        Ok(Self {
            app: app.clone(),
            admin: admin.ok_or(Refusal::Unauthorized("no admin token".into()))?,
            seen,
        })
    }
}

impl Editor {
    /// Locks a session, to change one of its items.
    pub async fn lock(&self, id: SessionId) -> Result<Change<'_>, Refusal> {
        let mut ledger = self.app.ledger.begin().await?;
        let session = sessions::lock(&mut ledger, id).await?;
        Ok(Change {
            editor: self,
            ledger,
            session,
        })
    }

    /// Locks a session, to change it as a whole.
    pub async fn open(&self, id: SessionId) -> Result<Change<'_>, Refusal> {
        let mut change = self.lock(id).await?;
        change.require_seen(change.session.version, None).await?;
        Ok(change)
    }
}

/// A locked session. Dropping it undoes everything.
pub struct Change<'a> {
    editor: &'a Editor,
    pub ledger: Transaction<'static, Postgres>,
    /// As it was before the change.
    pub session: SessionRow,
}

impl Change<'_> {
    pub fn next_version(&self) -> i64 {
        self.session.version + 1
    }

    /// Refuses a caller who last looked before the edit that made `version`.
    pub async fn require_seen(&mut self, version: i64, sku: Option<SkuId>) -> Result<(), Refusal> {
        let current = version..=self.session.version;
        let saw_it = |seen: &Vec<i64>| seen.iter().any(|seen| current.contains(seen));
        if self.editor.seen.as_ref().is_none_or(saw_it) {
            return Ok(());
        }
        let who = history::last_editor(&mut self.ledger, self.session.id, sku).await?;
        let message = format!(
            "If-Match: {who} has changed this since you read it; read version {version} and try again"
        );
        Err(Refusal::Conflict(message.into()))
    }

    /// An edit that leaves everything as it was is not kept, and makes no new version.
    pub async fn commit(mut self, notes: Vec<Note>, details: Details) -> Result<(), Refusal> {
        if notes.iter().all(Note::is_empty) {
            return Ok(self.ledger.rollback().await?);
        }
        let id = self.session.id;
        sqlx::query("UPDATE sessions SET revision = revision + 1, version = $2 WHERE id = $1")
            .bind(id)
            .bind(self.next_version())
            .execute(&mut *self.ledger)
            .await?;
        history::record(&mut self.ledger, &self.editor.admin, Some(id), notes).await?;
        self.ledger.commit().await?;
        take_effect(&self.editor.app, &[id], details).await;
        Ok(())
    }
}

/// Whether a change brings SKUs that the product service must be asked about.
#[derive(Clone, Copy, PartialEq)]
pub enum Details {
    Keep,
    Fetch,
}

/// After a commit: waits, briefly, until this instance sells the sessions as they now are.
pub async fn take_effect(app: &App, sessions: &[SessionId], details: Details) {
    if details == Details::Fetch
        && let Some(products) = app.products.clone()
    {
        let (ledger, sessions) = (app.ledger.clone(), sessions.to_vec());
        let (done, refreshed) = tokio::sync::oneshot::channel();
        app.life.spawn(async move {
            for session in sessions {
                if let Err(error) = upload::refresh_details(&ledger, &products, session).await {
                    tracing::warn!(%error, %session, "product details wait for the next upload");
                }
            }
            done.send(()).ok();
        });
        tokio::time::timeout(DETAILS_WAIT, refreshed).await.ok();
    }
    let in_play = sqlx::query_as(
        "SELECT id, revision FROM sessions
         WHERE id = ANY ($1) AND NOT deleted AND NOT retired AND opens_at(start_time, rules) < $2",
    );
    let in_play = in_play.bind(sessions).bind(Millis::now() + HORIZON);
    if let Ok(in_play) = in_play.fetch_all(&app.ledger).await {
        let revisions: HashMap<SessionId, i64> = in_play.into_iter().collect();
        let wait = |id: &SessionId| app.catalog.await_revision(*id, revisions.get(id).copied());
        futures::future::join_all(sessions.iter().map(wait).collect::<Vec<_>>()).await;
    }
}
