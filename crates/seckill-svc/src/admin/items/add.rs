//! New items.

use axum::response::Response;
use common::{
    http::{self, Path, Query},
    ids::{ItemId, SessionId, SkuId},
    ledger::{Entry, MAX_ENTRY_ROWS, TotalChange, append},
    money::Currency,
    reply::{Refusal, Reply},
};
use serde::Deserialize;
use serde_json::Value;
use sqlx::{PgConnection, PgPool, types::Json};

use super::{ItemBody, ItemTerms, check_all};
use crate::admin::{
    change::{Details, Editor},
    checks::{LARGE_BODY, MAX_ITEMS},
    history::{Action, Note},
    sessions::{self, AdminSession, WithItems},
};

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MoreItems {
    items: Vec<ItemBody>,
}

/// Adds items to a session, also while it sells.
#[utoipa::path(post, path = "/admin/sessions/{id}/items", tag = "Admin", security(("admin" = [])),
    params(("id" = SessionId, Path), ("If-Match" = Option<String>, Header), WithItems),
    request_body = MoreItems,
    responses((status = 200, description = "The session", body = Reply<AdminSession>),
              (status = 409, description = "The session has one of these SKUs already, or its draw is past")))]
pub async fn add_items(
    editor: Editor,
    Path(id): Path<SessionId>,
    Query(with_items): Query<WithItems>,
    http::Json(body): http::Json<MoreItems, LARGE_BODY>,
) -> Result<Response, Refusal> {
    let currency = editor.app.settings.shared.currency;
    let items = check_all(body.items, currency)?;
    let mut change = editor.open(id).await?;
    if change.session.terms.entries_have_closed() {
        let message = "items: cannot be added after drawTime, because nobody could enter for them";
        return Err(Refusal::Conflict(message.into()));
    }
    let present = "SELECT sku_id FROM items WHERE session_id = $1 AND NOT removed ORDER BY sku_id";
    let present = sqlx::query_scalar(present).bind(id);
    let present: Vec<SkuId> = present.fetch_all(&mut *change.ledger).await?;
    let is_present = |item: &ItemTerms| present.binary_search(&item.sku_id).is_ok();
    if let Some(place) = items.iter().position(is_present) {
        let sku = items[place].sku_id;
        let message = format!("items[{place}].skuId: the session has SKU {sku} already");
        return Err(Refusal::Conflict(message.into()));
    }
    if present.len() + items.len() > MAX_ITEMS {
        let message = format!("items: a session holds at most {MAX_ITEMS} items");
        return Err(Refusal::Conflict(message.into()));
    }
    let version = change.next_version();
    let notes = insert(&mut change.ledger, id, version, &items, currency).await?;
    change.commit(notes, Details::Fetch).await?;
    sessions::reply(&editor.app, id, with_items).await
}

/// A session's items, to make a copy from.
pub async fn terms_of(ledger: &PgPool, session: SessionId) -> sqlx::Result<Vec<ItemTerms>> {
    let query = sqlx::query_as(
        "SELECT sku_id, price, total, purchase_limit, sort, given
         FROM items JOIN item_details ON item_id = id WHERE session_id = $1 AND NOT removed",
    );
    query.bind(session).fetch_all(ledger).await
}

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
