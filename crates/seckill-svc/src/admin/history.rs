//! Who changed what, and when.

use std::sync::Arc;

use axum::extract::State;
use common::{
    http::Query,
    ids::{SessionId, SkuId},
    paging::{self, Paging},
    reply::{Refusal, Reply},
    time::Millis,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sqlx::{PgConnection, Postgres, QueryBuilder, types::Json};

use super::{Admin, Answer};
use crate::App;

#[derive(Debug, Clone, Copy, Serialize, sqlx::Type, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Action {
    Create,
    Edit,
    Stop,
    Resume,
    Delete,
    AddItem,
    EditItem,
    RemoveItem,
    Ban,
    LiftBan,
}

/// A line of history that is still to be written.
pub struct Note {
    action: Action,
    sku: Option<SkuId>,
    changes: Map<String, Value>,
}

impl Note {
    /// Keeps the fields in which two JSON objects differ. `Null` stands for one that is not there.
    pub fn new(action: Action, sku: Option<SkuId>, from: &Value, to: &Value) -> Self {
        let objects = [from, to].into_iter().filter_map(Value::as_object);
        let changes = (objects.flat_map(Map::keys))
            .filter(|field| from[field] != to[field])
            .map(|field| (field.clone(), json!({"from": from[field], "to": to[field]})))
            .collect();
        Self {
            action,
            sku,
            changes,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }
}

/// Call it in the transaction that makes the change.
pub async fn record(
    ledger: &mut PgConnection,
    admin: &Admin,
    session: Option<SessionId>,
    notes: Vec<Note>,
) -> sqlx::Result<()> {
    let (actions, skus, changes): (Vec<_>, Vec<_>, Vec<_>) = (notes.into_iter())
        .map(|note| (note.action, note.sku, Json(note.changes)))
        .collect();
    sqlx::query(
        "INSERT INTO history (who, session_id, action, sku_id, changes)
         SELECT $1, $2, * FROM unnest($3::text[], $4::bigint[], $5::jsonb[])",
    )
    .bind(&admin.name)
    .bind(session)
    .bind(actions)
    .bind(skus)
    .bind(changes)
    .execute(ledger)
    .await?;
    Ok(())
}

#[derive(Serialize, sqlx::FromRow, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryLine {
    #[serde(serialize_with = "as_text")]
    #[schema(value_type = String)]
    id: i64,
    time: Millis,
    /// The name of the token.
    who: String,
    action: Action,
    session_id: Option<SessionId>,
    sku_id: Option<SkuId>,
    /// Each changed field, as `{"from": ..., "to": ...}`.
    #[schema(value_type = Object)]
    changes: Value,
}

fn as_text<S: serde::Serializer>(id: &i64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(id)
}

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct HistoryFilter {
    session_id: Option<SessionId>,
    /// One item of that session.
    sku_id: Option<SkuId>,
}

impl HistoryFilter {
    fn newest(&self, before: i64, limit: usize) -> QueryBuilder<Postgres> {
        let mut query = QueryBuilder::new(
            "SELECT id, changed_at AS time, who, action, session_id, sku_id, changes
             FROM history WHERE id < ",
        );
        query.push_bind(before);
        if let Some(session) = self.session_id {
            query.push(" AND session_id = ").push_bind(session);
        }
        if let Some(sku) = self.sku_id {
            query.push(" AND sku_id = ").push_bind(sku);
        }
        query.push(" ORDER BY id DESC LIMIT ").push(limit);
        query
    }
}

pub async fn last_editor(
    ledger: &mut PgConnection,
    session: SessionId,
    sku_id: Option<SkuId>,
) -> sqlx::Result<String> {
    let session_id = Some(session);
    let mut query = HistoryFilter { session_id, sku_id }.newest(i64::MAX, 1);
    let line: Option<HistoryLine> = query.build_query_as().fetch_optional(ledger).await?;
    Ok(line.map_or("somebody".to_owned(), |line| line.who))
}

/// Every change, newest first.
#[utoipa::path(get, path = "/admin/history", tag = "Admin", security(("admin" = [])),
    params(HistoryFilter, Paging),
    responses((status = 200, description = "A page of changes", body = Reply<Vec<HistoryLine>>)))]
pub async fn list_history(
    State(app): State<Arc<App>>,
    Query(filter): Query<HistoryFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Vec<HistoryLine>> {
    if filter.sku_id.is_some() && filter.session_id.is_none() {
        return Err(Refusal::field("skuId", "needs a sessionId"));
    }
    let limit = paging.limit()?;
    let mut query = filter.newest(paging.after()?.unwrap_or(i64::MAX), limit + 1);
    let mut lines: Vec<HistoryLine> = query.build_query_as().fetch_all(&app.ledger).await?;
    let next = paging::cut(&mut lines, limit, |line| line.id);
    Ok(Reply::page(lines, next))
}
