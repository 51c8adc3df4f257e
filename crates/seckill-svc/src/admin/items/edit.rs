//! Editing and removing an item, also while it sells.

use axum::response::Response;
use common::{
    http::{Json, Path},
    ids::{ItemId, KillId},
    ledger::{Entry, TotalChange, append},
    money::{Currency, TypedAmount},
    reply::{Refusal, Reply},
};
use serde::Deserialize;
use serde_json::Value;

use super::{
    ItemTerms,
    read::{self, AdminItem, no_such_item},
};
use crate::admin::{
    Answer,
    change::{Change, Details, Editor},
    checks::{self, AtField, SkuInfo},
    history::{Action, Note},
    lines,
};

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ItemPatch {
    /// A new price changes the `randomCode`.
    seckill_price: Option<TypedAmount>,
    /// The new total, sold units included.
    #[schema(minimum = 0, maximum = 1000000000)]
    seckill_count: Option<i64>,
    #[schema(minimum = 1, maximum = 100000)]
    seckill_limit: Option<i64>,
    seckill_sort: Option<i64>,
    /// Changes only the fields that it names; `null` removes one.
    #[schema(value_type = Option<Object>)]
    sku_info: Option<SkuInfo>,
}

impl ItemPatch {
    fn apply(self, mut terms: ItemTerms, currency: Currency) -> Result<ItemTerms, Refusal> {
        if let Some(price) = self.seckill_price {
            terms.price = checks::price(&price.0, currency).at("seckillPrice")?;
        }
        if let Some(total) = self.seckill_count {
            terms.total = checks::total(total).at("seckillCount")?;
        }
        if let Some(limit) = self.seckill_limit {
            terms.purchase_limit = checks::limit(limit).at("seckillLimit")?;
        }
        if let Some(sort) = self.seckill_sort {
            terms.sort = checks::sort(sort).at("seckillSort")?;
        }
        terms.given.extend(self.sku_info.unwrap_or_default());
        terms.given = checks::sku_info(terms.given).at("skuInfo")?;
        Ok(terms)
    }
}

#[derive(sqlx::FromRow)]
struct Stored {
    id: ItemId,
    taken: i32,
    version: i64,
    #[sqlx(flatten)]
    terms: ItemTerms,
}

/// While the session is locked, no order changes `taken`.
async fn open(editor: &Editor, id: KillId) -> Result<(Change<'_>, Stored), Refusal> {
    let mut change = editor.lock(id.session).await?;
    let item: Stored = sqlx::query_as(
        "SELECT id, taken, version, sku_id, price, total, purchase_limit, sort, given
         FROM items JOIN item_details ON item_id = id
         WHERE session_id = $1 AND sku_id = $2 AND NOT removed",
    )
    .bind(id.session)
    .bind(id.sku)
    .fetch_optional(&mut *change.ledger)
    .await?
    .ok_or_else(|| no_such_item(id))?;
    change.require_seen(item.version, Some(id.sku)).await?;
    Ok((change, item))
}

/// Changes the fields that the body names.
#[utoipa::path(patch, path = "/admin/items/{killId}", tag = "Admin", security(("admin" = [])),
    params(("killId" = KillId, Path), ("If-Match" = Option<String>, Header)),
    request_body = ItemPatch,
    responses((status = 200, description = "The item", body = Reply<AdminItem>),
              (status = 409, description = "The total is below what is taken or kept for those drawn, or somebody else has edited the item")))]
pub async fn edit_item(
    editor: Editor,
    Path(id): Path<KillId>,
    Json(patch): Json<ItemPatch>,
) -> Result<Response, Refusal> {
    let currency = editor.app.settings.shared.currency;
    let (mut change, item) = open(&editor, id).await?;
    let new = patch.apply(item.terms.clone(), currency)?;
    if new.total < item.taken {
        let (total, taken) = (new.total, item.taken);
        let message = format!("seckillCount: {total} is below the {taken} already taken");
        return Err(Refusal::Conflict(message.into()));
    }
    lines::require_units_kept(&mut change, (item.id, item.taken), &item.terms, &new).await?;
    sqlx::query(
        "WITH details AS (UPDATE item_details SET given = $6, version = $7 WHERE item_id = $1)
         UPDATE items SET price = $2, total = $3, purchase_limit = $4, sort = $5 WHERE id = $1",
    )
    .bind(item.id)
    .bind(new.price)
    .bind(new.total)
    .bind(new.purchase_limit)
    .bind(new.sort)
    .bind(sqlx::types::Json(&new.given))
    .bind(change.next_version())
    .execute(&mut *change.ledger)
    .await?;
    log_total(&mut change, &item, new.total).await?;
    let [from, to] = [&item.terms, &new].map(|terms| terms.for_history(currency));
    let note = Note::new(Action::EditItem, Some(id.sku), &from, &to);
    change.commit(vec![note], Details::Keep).await?;
    read::reply(&editor.app, id).await
}

/// Removes an item that has no unpaid or paid orders.
#[utoipa::path(delete, path = "/admin/items/{killId}", tag = "Admin", security(("admin" = [])),
    params(("killId" = KillId, Path), ("If-Match" = Option<String>, Header)),
    responses((status = 200, description = "Removed"),
              (status = 409, description = "It has orders or lottery entries, or somebody else has edited it")))]
pub async fn remove_item(editor: Editor, Path(id): Path<KillId>) -> Answer<()> {
    let (mut change, item) = open(&editor, id).await?;
    if item.taken > 0 {
        let message = format!(
            "the item cannot be removed, because it has orders; to sell no more, set seckillCount to {}",
            item.taken
        );
        return Err(Refusal::Conflict(message.into()));
    }
    lines::require_no_entries(&mut change, Some(item.id), "the item cannot be removed").await?;
    let remove = sqlx::query("UPDATE items SET removed = true, total = 0 WHERE id = $1");
    remove.bind(item.id).execute(&mut *change.ledger).await?;
    log_total(&mut change, &item, 0).await?;
    let from = item.terms.for_history(editor.app.settings.shared.currency);
    let note = Note::new(Action::RemoveItem, Some(id.sku), &from, &Value::Null);
    change.commit(vec![note], Details::Keep).await?;
    Ok(Reply::ok(()))
}

async fn log_total(change: &mut Change<'_>, item: &Stored, total: i32) -> sqlx::Result<()> {
    let (item_id, by) = (item.id, total - item.terms.total);
    if by == 0 {
        return Ok(());
    }
    let entry = Entry::Totals(vec![TotalChange { item_id, by }]);
    append(&mut change.ledger, &[(change.session.id, entry)]).await
}
