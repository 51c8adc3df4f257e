//! Sessions as the admin API shows them.

use std::sync::Arc;

use axum::{
    extract::State,
    http::header::ETAG,
    response::{IntoResponse, Response},
};
use common::{
    http::{Path, Query},
    ids::SessionId,
    reply::{Refusal, Reply},
    time::Millis,
};
use serde::{Deserialize, Serialize};
use sqlx::PgExecutor;

use super::body::SessionTerms;
use crate::{
    App,
    admin::items::{self, AdminItem, Select},
};

#[derive(Serialize, sqlx::FromRow, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SessionRow {
    pub id: SessionId,
    #[serde(flatten)]
    #[sqlx(flatten)]
    pub terms: SessionTerms,
    pub stopped: bool,
    /// For `If-Match`. It rises with every edit of the session or its items.
    pub version: i64,
    #[sqlx(rename = "created_at")]
    pub create_time: Millis,
    #[serde(skip)]
    pub retired: bool,
}

#[derive(Serialize, sqlx::FromRow, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdminSession {
    #[serde(flatten)]
    #[sqlx(flatten)]
    row: SessionRow,
    item_count: i64,
    /// Units of all its items.
    total: i64,
    /// Those in unpaid and paid orders.
    taken: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[sqlx(skip)]
    items: Option<Vec<AdminItem>>,
}

/// Selects `AdminSession` rows; `$rest` filters and orders them.
macro_rules! select_sessions {
    ($rest:literal) => {
        concat!(
            "SELECT s.*, sums.* FROM (SELECT * FROM sessions WHERE NOT deleted AND ",
            $rest,
            ") s, LATERAL (
                 SELECT count(*) AS item_count, coalesce(sum(total), 0) AS total,
                        coalesce(sum(taken), 0) AS taken
                 FROM items WHERE session_id = s.id AND NOT removed) sums"
        )
    };
}

pub fn no_such_session(id: SessionId) -> Refusal {
    Refusal::NotFound(format!("there is no session {id}").into())
}

pub async fn find(ledger: impl PgExecutor<'_>, id: SessionId) -> Result<SessionRow, Refusal> {
    let query = sqlx::query_as("SELECT * FROM sessions WHERE id = $1 AND NOT deleted");
    let row = query.bind(id).fetch_optional(ledger).await?;
    row.ok_or_else(|| no_such_session(id))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct WithItems {
    /// `false` leaves the items out of the reply.
    items: Option<bool>,
}

impl WithItems {
    pub fn wanted(&self) -> bool {
        self.items.unwrap_or(true)
    }
}

/// One session, with its version as the `ETag`.
#[utoipa::path(get, path = "/admin/sessions/{id}", tag = "Admin", security(("admin" = [])),
    params(("id" = String, Path), WithItems),
    responses((status = 200, description = "The session", body = Reply<AdminSession>)))]
pub async fn show_session(
    State(app): State<Arc<App>>,
    Path(id): Path<SessionId>,
    Query(items): Query<WithItems>,
) -> Result<Response, Refusal> {
    reply(&app, id, items.wanted()).await
}

pub async fn reply(app: &App, id: SessionId, with_items: bool) -> Result<Response, Refusal> {
    let query = sqlx::query_as(select_sessions!("id = $1")).bind(id);
    let session: Option<AdminSession> = query.fetch_optional(&app.ledger).await?;
    let mut session = session.ok_or_else(|| no_such_session(id))?;
    if with_items {
        session.items = Some(items::load(app, &session.row, Select::ALL).await?);
    }
    let tag = format!("\"{}\"", session.row.version);
    Ok(([(ETAG, tag)], Reply::ok(session)).into_response())
}
