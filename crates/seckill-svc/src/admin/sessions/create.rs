//! New sessions.

use axum::response::Response;
use common::{
    http::{Json, Path, Query},
    ids::SessionId,
    money::Currency,
    reply::{Refusal, Reply},
};
use serde::Deserialize;
use serde_json::{Value, json};
use sqlx::PgConnection;

use super::{
    body::{NewSession, SessionBody},
    read::{self, AdminSession, WithItems},
};
use crate::admin::{
    Admin,
    change::{Details, Editor, take_effect},
    checks::{self, AtField, LARGE_BODY},
    history::{self, Action, Note},
    items,
    times::{Edge, TypedTime},
};

/// Creates a session. Due within three days, it is on sale on every instance within a second.
#[utoipa::path(post, path = "/admin/sessions", tag = "Admin", security(("admin" = [])),
    params(WithItems), request_body = SessionBody,
    responses((status = 200, description = "The session", body = Reply<AdminSession>)))]
pub async fn create_session(
    editor: Editor,
    Query(items): Query<WithItems>,
    Json(body): Json<SessionBody, LARGE_BODY>,
) -> Result<Response, Refusal> {
    create(&editor, &body.check(&editor.app.settings)?, items).await
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CloneBody {
    start_time: TypedTime,
    /// By default the copy is as long as the original.
    end_time: Option<TypedTime>,
    name: Option<String>,
    test: Option<bool>,
}

/// Copies a session to a new time, with each item's full total.
#[utoipa::path(post, path = "/admin/sessions/{id}/clone", tag = "Admin", security(("admin" = [])),
    params(("id" = SessionId, Path), WithItems), request_body = CloneBody,
    responses((status = 200, description = "The new session", body = Reply<AdminSession>)))]
pub async fn clone_session(
    editor: Editor,
    Path(id): Path<SessionId>,
    Query(with_items): Query<WithItems>,
    Json(body): Json<CloneBody>,
) -> Result<Response, Refusal> {
    let (ledger, zone) = (&editor.app.ledger, editor.app.settings.time_zone);
    let mut terms = read::find(ledger, id).await?.terms;
    terms.move_to(body.start_time.read(zone, Edge::Start).at("startTime")?);
    if let Some(end) = body.end_time {
        terms.end_time = end.read(zone, Edge::End).at("endTime")?;
    }
    if let Some(name) = body.name {
        terms.name = checks::name(&name).at("name")?;
    }
    terms.test = body.test.unwrap_or(terms.test);
    terms.check()?;
    let items = items::terms_of(ledger, id).await?;
    create(&editor, &NewSession { terms, items }, with_items).await
}

async fn create(editor: &Editor, new: &NewSession, items: WithItems) -> Result<Response, Refusal> {
    new.terms.check_new_lottery()?;
    let Editor { app, admin, .. } = editor;
    let mut ledger = app.ledger.begin().await?;
    let id = insert(&mut ledger, admin, new, app.settings.shared.currency).await?;
    ledger.commit().await?;
    take_effect(app, &[id], Details::Fetch).await;
    read::reply(app, id, items).await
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
    .bind(sqlx::types::Json(&terms.rules))
    .bind(terms.test)
    .fetch_one(&mut *ledger)
    .await?;
    let mut notes = items::insert(ledger, id, 1, items, currency).await?;
    // Last, so that it heads its items in a list that shows the newest first.
    notes.push(Note::new(Action::Create, None, &Value::Null, &json!(terms)));
    history::record(ledger, admin, Some(id), notes).await?;
    Ok(id)
}
