//! Who changed what, and when.

use common::ids::{SessionId, SkuId};
use serde::Serialize;
use serde_json::{Map, Value, json};
use sqlx::{PgConnection, types::Json};

use super::Admin;

#[derive(Debug, Clone, Copy, Serialize, sqlx::Type, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Action {
    Create,
    AddItem,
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
