//! New items.

use common::{
    ids::{ItemId, SessionId},
    ledger::{Entry, MAX_ENTRY_ROWS, TotalChange, append},
    money::Currency,
};
use serde_json::Value;
use sqlx::{PgConnection, types::Json};

use super::ItemTerms;
use crate::admin::history::{Action, Note};

/// Stores items of a locked session, and puts their totals in its log.
pub async fn insert(
    ledger: &mut PgConnection,
    session: SessionId,
    version: i64,
    items: &[ItemTerms],
    currency: Currency,
) -> sqlx::Result<Vec<Note>> {
    fn column<'a, T>(items: &'a [ItemTerms], field: impl Fn(&'a ItemTerms) -> T) -> Vec<T> {
        items.iter().map(field).collect()
    }
    let totals: Vec<(ItemId, i32)> = sqlx::query_as(
        "WITH added AS (
             INSERT INTO items (session_id, sku_id, price, total, purchase_limit, sort)
             SELECT $1, * FROM unnest($3::bigint[], $4::bigint[], $5::integer[], $6::integer[], $7::integer[])
             RETURNING id, sku_id, total
         ), details AS (
             INSERT INTO item_details (item_id, given, version)
             SELECT id, given, $2
             FROM added JOIN unnest($3::bigint[], $8::jsonb[]) AS new (sku_id, given) USING (sku_id)
         )
         SELECT id, total FROM added",
    )
    .bind(session)
    .bind(version)
    .bind(column(items, |item| item.sku_id))
    .bind(column(items, |item| item.price))
    .bind(column(items, |item| item.total))
    .bind(column(items, |item| item.purchase_limit))
    .bind(column(items, |item| item.sort))
    .bind(column(items, |item| Json(&item.given)))
    .fetch_all(&mut *ledger)
    .await?;

    // A total of 0 is logged too: the gate learns of an item only from its log.
    let entry = |totals: &[(ItemId, i32)]| {
        let changes = (totals.iter()).map(|&(item_id, by)| TotalChange { item_id, by });
        (session, Entry::Totals(changes.collect()))
    };
    let entries: Vec<_> = totals.chunks(MAX_ENTRY_ROWS).map(entry).collect();
    append(ledger, &entries).await?;

    Ok(column(items, |item| {
        let added = item.for_history(currency);
        Note::new(Action::AddItem, Some(item.sku_id), &Value::Null, &added)
    }))
}
