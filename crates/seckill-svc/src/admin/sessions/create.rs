//! New sessions.

use std::sync::Arc;

use axum::{Extension, extract::State, response::Response};
use common::{
    http::Json,
    ids::SessionId,
    money::Currency,
    reply::{Refusal, Reply},
};
use serde_json::{Value, json};
use sqlx::PgConnection;

use super::{
    body::{NewSession, SessionBody},
    read::{self, AdminSession},
};
use crate::{
    App,
    admin::{
        Admin,
        change::take_effect,
        checks::LARGE_BODY,
        history::{self, Action, Note},
        items,
    },
};

/// Creates a session. Due within three days, it is on sale on every instance within a second.
#[utoipa::path(post, path = "/admin/sessions", tag = "Admin", security(("admin" = [])),
    request_body = SessionBody,
    responses((status = 200, description = "The session, with its items", body = Reply<AdminSession>)))]
pub async fn create_session(
    State(app): State<Arc<App>>,
    Extension(admin): Extension<Admin>,
    Json(body): Json<SessionBody, LARGE_BODY>,
) -> Result<Response, Refusal> {
    create(&app, &admin, &body.check(&app.settings)?).await
}

async fn create(app: &Arc<App>, admin: &Admin, new: &NewSession) -> Result<Response, Refusal> {
    let mut ledger = app.ledger.begin().await?;
    let id = insert(&mut ledger, admin, new, app.settings.shared.currency).await?;
    ledger.commit().await?;
    take_effect(app, id, true).await;
    read::reply(app, id, true).await
}

pub async fn insert(
    ledger: &mut PgConnection,
    admin: &Admin,
    NewSession { terms, items }: &NewSession,
    currency: Currency,
) -> sqlx::Result<SessionId> {
    let id = sqlx::query_scalar(
        "INSERT INTO sessions (name, start_time, end_time, mode, rules, test)
         VALUES ($1, $2, $3, $4, $5, $6) RETURNING id",
    )
    .bind(&terms.name)
    .bind(terms.start_time)
    .bind(terms.end_time)
    .bind(terms.mode)
    .bind(&terms.rules)
    .bind(terms.test)
    .fetch_one(&mut *ledger)
    .await?;
    let mut notes = items::insert(ledger, id, 1, items, currency).await?;
    // Last, so that it heads its items in a list that shows the newest first.
    notes.push(Note::new(Action::Create, None, &Value::Null, &json!(terms)));
    history::record(ledger, admin, Some(id), notes).await?;
    Ok(id)
}
