//! Sessions as the admin API shows them.

use std::sync::Arc;

use axum::{extract::State, response::Response};
use common::{
    http::{Path, Query},
    ids::SessionId,
    paging::{self, Paging},
    reply::{Refusal, Reply},
    time::Millis,
};
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgPool, Postgres, QueryBuilder};

use super::body::SessionTerms;
use crate::{
    App,
    admin::{
        Answer,
        checks::AtField,
        cursor::Pair,
        items::{self, AdminItem, Select},
        times::{Edge, TypedTime},
        versioned,
    },
};

/// Selects `SessionRow`s; conditions follow with `AND`.
const SESSIONS: &str = "
    SELECT id, name, start_time, end_time, mode, rules, test, stopped, version, created_at, retired
    FROM sessions WHERE NOT deleted";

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
    /// Those in paid orders.
    paid: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[sqlx(skip)]
    items: Option<Vec<AdminItem>>,
}

/// Selects an `AdminSession` for each row that `narrow` leaves.
fn with_sums(narrow: impl FnOnce(&mut QueryBuilder<Postgres>)) -> QueryBuilder<Postgres> {
    let mut query = QueryBuilder::new(format!("SELECT * FROM ({SESSIONS}"));
    narrow(&mut query);
    query.push(
        ") s, LATERAL (
             SELECT count(*) AS item_count, coalesce(sum(total), 0) AS total,
                    coalesce(sum(taken), 0) AS taken, coalesce(sum(paid), 0) AS paid
             FROM stock_view WHERE session_id = s.id) sums",
    );
    query
}

fn no_such_session(id: SessionId) -> Refusal {
    Refusal::NotFound(format!("there is no session {id}").into())
}

fn by_id(id: SessionId) -> QueryBuilder<Postgres> {
    let mut query = QueryBuilder::new(SESSIONS);
    query.push(" AND id = ").push_bind(id);
    query
}

pub async fn find(ledger: &PgPool, id: SessionId) -> Result<SessionRow, Refusal> {
    let row = by_id(id).build_query_as().fetch_optional(ledger).await?;
    row.ok_or_else(|| no_such_session(id))
}

pub async fn lock(ledger: &mut PgConnection, id: SessionId) -> Result<SessionRow, Refusal> {
    let mut query = by_id(id);
    let row = query.push(" FOR NO KEY UPDATE").build_query_as();
    let row = row.fetch_optional(ledger).await?;
    row.ok_or_else(|| no_such_session(id))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct WithItems {
    /// `false` leaves the items out of the reply.
    items: Option<bool>,
}

/// One session, with its version as the `ETag`.
#[utoipa::path(get, path = "/admin/sessions/{id}", tag = "Admin", security(("admin" = [])),
    params(("id" = SessionId, Path), WithItems),
    responses((status = 200, description = "The session", body = Reply<AdminSession>)))]
pub async fn show_session(
    State(app): State<Arc<App>>,
    Path(id): Path<SessionId>,
    Query(items): Query<WithItems>,
) -> Result<Response, Refusal> {
    reply(&app, id, items).await
}

pub async fn reply(app: &App, id: SessionId, with: WithItems) -> Result<Response, Refusal> {
    let mut query = with_sums(|query| _ = query.push(" AND id = ").push_bind(id));
    let session = query.build_query_as().fetch_optional(&app.ledger).await?;
    let mut session: AdminSession = session.ok_or_else(|| no_such_session(id))?;
    if with.items.unwrap_or(true) {
        session.items = Some(items::load(app, &session.row, Select::All).await?);
    }
    Ok(versioned(session.row.version, session))
}

#[derive(Clone, Copy, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
enum Direction {
    Asc,
    Desc,
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct SessionFilter {
    /// Only those that start at this time or later.
    #[param(inline)]
    from: Option<TypedTime>,
    /// Only those that start before this time, or by the end of this day.
    #[param(inline)]
    to: Option<TypedTime>,
    /// Only rehearsals, or none of them.
    test: Option<bool>,
    /// By start time; `desc` by default.
    #[param(inline)]
    order: Option<Direction>,
}

/// The sessions without their items, latest start first.
#[utoipa::path(get, path = "/admin/sessions", tag = "Admin", security(("admin" = [])),
    params(SessionFilter, Paging),
    responses((status = 200, description = "A page of sessions", body = Reply<Vec<AdminSession>>)))]
pub async fn list_sessions(
    State(app): State<Arc<App>>,
    Query(filter): Query<SessionFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Vec<AdminSession>> {
    let zone = app.settings.time_zone;
    let read = |time: Option<TypedTime>, edge| time.map(|it| it.read(zone, edge)).transpose();
    let from = read(filter.from, Edge::Start).at("from")?;
    let to = read(filter.to, Edge::End).at("to")?;
    let (after, limit) = (paging.after::<Pair<u64, SessionId>>()?, paging.limit()?);
    let (beyond, order) = match filter.order.unwrap_or(Direction::Desc) {
        Direction::Asc => (">", " ORDER BY start_time, id"),
        Direction::Desc => ("<", " ORDER BY start_time DESC, id DESC"),
    };
    let mut query = with_sums(|query| {
        if let Some(from) = from {
            query.push(" AND start_time >= ").push_bind(from);
        }
        if let Some(to) = to {
            query.push(" AND start_time < ").push_bind(to);
        }
        if let Some(test) = filter.test {
            query.push(" AND test = ").push_bind(test);
        }
        if let Some(Pair(start, id)) = after {
            let start = Millis(0) + std::time::Duration::from_millis(start);
            query.push(format!(" AND (start_time, id) {beyond} ("));
            query.push_bind(start).push(", ").push_bind(id).push(")");
        }
        query.push(order).push(" LIMIT ").push(limit + 1);
    });
    let sessions = query.push(order).build_query_as();
    let mut sessions: Vec<AdminSession> = sessions.fetch_all(&app.ledger).await?;
    let next = paging::cut(&mut sessions, limit, |session| {
        Pair(session.row.terms.start_time.0, session.row.id)
    });
    Ok(Reply::page(sessions, next))
}
