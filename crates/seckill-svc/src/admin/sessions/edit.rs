//! Editing, stopping and deleting a session.

use axum::response::Response;
use common::{
    http::{Json, Path, Query},
    ids::SessionId,
    reply::{Refusal, Reply},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    body::SessionTerms,
    read::{self, AdminSession, WithItems},
    rules::{self, RulesChange},
};
use crate::{
    Settings,
    admin::{
        Answer,
        change::{Change, Details, Editor},
        checks::{self, AtField},
        history::{Action, Note},
        lines,
        times::{Edge, TypedTime},
    },
    catalog::{Eligibility, Mode},
};

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SessionPatch {
    name: Option<String>,
    /// Fixed once the session has an order.
    start_time: Option<TypedTime>,
    end_time: Option<TypedTime>,
    /// Fixed once the session has an order.
    mode: Option<Mode>,
    /// Lottery: when entries open.
    reserve_start: Option<TypedTime>,
    /// Lottery: when entries close and the draw runs.
    draw_time: Option<TypedTime>,
    /// Lottery and queue: the length of a buyer's turn.
    buy_window_seconds: Option<u32>,
    /// Queue: most buyers let in per second and item.
    admit_rate: Option<u32>,
    /// `null` removes it.
    #[serde(default, deserialize_with = "rules::nullable")]
    eligibility: Option<Option<Eligibility>>,
    /// Never changes.
    test: Option<bool>,
}

impl SessionPatch {
    fn apply(self, mut terms: SessionTerms, settings: &Settings) -> Result<SessionTerms, Refusal> {
        let zone = settings.time_zone;
        if let Some(name) = self.name {
            terms.name = checks::name(&name).at("name")?;
        }
        if let Some(start) = self.start_time {
            terms.start_time = start.read(zone, Edge::Start).at("startTime")?;
        }
        if let Some(end) = self.end_time {
            terms.end_time = end.read(zone, Edge::End).at("endTime")?;
        }
        let rules = RulesChange {
            mode: self.mode,
            reserve_start: self.reserve_start,
            draw_time: self.draw_time,
            buy_window_seconds: self.buy_window_seconds,
            admit_rate: self.admit_rate,
            eligibility: self.eligibility,
        };
        rules.apply(&mut terms, zone)?;
        // Grants that are still in the queue would turn real, or real ones disposable.
        if self.test.is_some_and(|test| test != terms.test) {
            let message = "test: cannot be changed; clone the session instead";
            return Err(Refusal::Conflict(message.into()));
        }
        terms.check()?;
        Ok(terms)
    }
}

/// Changes the fields that the body names.
#[utoipa::path(patch, path = "/admin/sessions/{id}", tag = "Admin", security(("admin" = [])),
    params(("id" = SessionId, Path), ("If-Match" = Option<String>, Header), WithItems),
    request_body = SessionPatch,
    responses((status = 200, description = "The session", body = Reply<AdminSession>),
              (status = 409, description = "It has orders, or somebody else has edited it")))]
pub async fn edit_session(
    editor: Editor,
    Path(id): Path<SessionId>,
    Query(items): Query<WithItems>,
    Json(patch): Json<SessionPatch>,
) -> Result<Response, Refusal> {
    let mut change = editor.open(id).await?;
    let old = change.session.terms.clone();
    let new = patch.apply(old.clone(), &editor.app.settings)?;
    if new.start_time != old.start_time {
        require_no_orders(&mut change, "startTime: cannot be changed").await?;
    }
    if new.mode != old.mode {
        require_no_orders(&mut change, "mode: cannot be changed").await?;
        new.check_new_lottery()?;
    }
    if new.end_time > old.end_time {
        require_not_closed(&mut change).await?;
    }
    lines::require_turns_kept(&mut change.ledger, id, &old, &new).await?;
    lines::follow_rules(&mut change.ledger, id, &old, &new).await?;
    lines::follow_start(&mut change.ledger, id, &old, &new).await?;
    // A later end brings a retired session back into play.
    sqlx::query(
        "UPDATE sessions SET name = $2, start_time = $3, end_time = $4, mode = $5, rules = $6,
                             retired = retired AND $4 <= end_time
         WHERE id = $1",
    )
    .bind(id)
    .bind(&new.name)
    .bind(new.start_time)
    .bind(new.end_time)
    .bind(new.mode)
    .bind(sqlx::types::Json(&new.rules))
    .execute(&mut *change.ledger)
    .await?;
    let note = Note::new(Action::Edit, None, &json!(old), &json!(new));
    change.commit(vec![note], Details::Keep).await?;
    read::reply(&editor.app, id, items).await
}

/// After `session.closed` the shop may have sold the unsold units elsewhere.
async fn require_not_closed(change: &mut Change<'_>) -> Result<(), Refusal> {
    let closed = sqlx::query_scalar("SELECT closed_for >= end_time FROM sessions WHERE id = $1");
    let closed = closed.bind(change.session.id);
    let closed: bool = closed.fetch_one(&mut *change.ledger).await?;
    if closed {
        let message = "endTime: cannot be extended, because the session has closed and its unsold \
                       units have gone back to the shop; clone the session instead";
        return Err(Refusal::Conflict(message.into()));
    }
    Ok(())
}

async fn require_no_orders(change: &mut Change<'_>, refused: &str) -> Result<(), Refusal> {
    // The sort keeps the scan on this session's part of the log.
    let first_orders = sqlx::query(
        "SELECT FROM entries
         WHERE session_id = $1 AND hold IS NOT NULL AND body -> 'verdict' -> 'accepted' > '0'
         ORDER BY seq LIMIT 1",
    );
    let found = (first_orders.bind(change.session.id)).fetch_optional(&mut *change.ledger);
    match found.await? {
        Some(_) => Err(Refusal::Conflict(
            format!("{refused}, because the session has orders").into(),
        )),
        None => Ok(()),
    }
}

/// Deletes a session that has never had an order, or a rehearsal with its orders.
#[utoipa::path(delete, path = "/admin/sessions/{id}", tag = "Admin", security(("admin" = [])),
    params(("id" = SessionId, Path), ("If-Match" = Option<String>, Header)),
    responses((status = 200, description = "Deleted"),
              (status = 409, description = "It has orders or lottery entries, or somebody else has edited it")))]
pub async fn delete_session(editor: Editor, Path(id): Path<SessionId>) -> Answer<()> {
    let mut change = editor.open(id).await?;
    if !change.session.terms.test {
        let refused = "it can be stopped but not deleted";
        require_no_orders(&mut change, refused).await?;
        lines::require_no_entries(&mut change, None, refused).await?;
    }
    let delete = sqlx::query("UPDATE sessions SET deleted = true WHERE id = $1");
    delete.bind(id).execute(&mut *change.ledger).await?;
    let terms = json!(change.session.terms);
    let note = Note::new(Action::Delete, None, &terms, &Value::Null);
    change.commit(vec![note], Details::Keep).await?;
    Ok(Reply::ok(()))
}

/// Stops a session: no order is created after this has answered. Earlier orders stay.
#[utoipa::path(post, path = "/admin/sessions/{id}/stop", tag = "Admin", security(("admin" = [])),
    params(("id" = SessionId, Path), WithItems),
    responses((status = 200, description = "The session", body = Reply<AdminSession>)))]
pub async fn stop_session(
    editor: Editor,
    Path(id): Path<SessionId>,
    Query(items): Query<WithItems>,
) -> Result<Response, Refusal> {
    set_stopped(&editor, id, true).await?;
    read::reply(&editor.app, id, items).await
}

/// Puts a stopped session back on sale.
#[utoipa::path(post, path = "/admin/sessions/{id}/resume", tag = "Admin", security(("admin" = [])),
    params(("id" = SessionId, Path), WithItems),
    responses((status = 200, description = "The session", body = Reply<AdminSession>)))]
pub async fn resume_session(
    editor: Editor,
    Path(id): Path<SessionId>,
    Query(items): Query<WithItems>,
) -> Result<Response, Refusal> {
    set_stopped(&editor, id, false).await?;
    read::reply(&editor.app, id, items).await
}

/// Orders are decided under the same lock, which is what makes a stop final.
async fn set_stopped(editor: &Editor, id: SessionId, stopped: bool) -> Result<(), Refusal> {
    let mut change = editor.open(id).await?;
    let update = sqlx::query("UPDATE sessions SET stopped = $2 WHERE id = $1");
    (update.bind(id).bind(stopped).execute(&mut *change.ledger)).await?;
    let action = if stopped {
        Action::Stop
    } else {
        Action::Resume
    };
    let [from, to] = [change.session.stopped, stopped].map(|it| json!({"stopped": it}));
    let note = Note::new(action, None, &from, &to);
    change.commit(vec![note], Details::Keep).await
}
