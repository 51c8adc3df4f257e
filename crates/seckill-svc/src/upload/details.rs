//! Copies items' names and pictures from the product service into the ledger, where they outlive
//! its outages.

use std::{pin::pin, time::Duration};

use common::{
    ids::{ItemId, SessionId, SkuId},
    ledger::within,
};
use futures::{StreamExt, stream};
use product_client::{ProductClient, SkuInfo};
use serde_json::{Map, Value};
use sqlx::{PgPool, types::Json};

use super::LEDGER_WAIT;

/// What the product service said of an item: its details, or the problem. With a problem, the
/// details are this instance's last, which must not replace those that another has stored since.
type Answer = (ItemId, Option<Json<SkuInfo>>, Option<String>);

const LOOKUPS_AT_ONCE: usize = 16;
const ITEMS_A_WRITE: usize = 2000;
const GATHER_FOR: Duration = Duration::from_millis(500);

/// A SKU that cannot be looked up keeps its last details, and its item names the problem.
pub async fn refresh(
    ledger: &PgPool,
    products: &ProductClient,
    session: SessionId,
) -> sqlx::Result<()> {
    let items =
        sqlx::query_as("SELECT id, sku_id FROM items WHERE session_id = $1 AND NOT removed");
    let items: Vec<(ItemId, SkuId)> =
        within(LEDGER_WAIT, items.bind(session).fetch_all(ledger)).await?;
    let lookups = stream::iter(items).map(|(item, sku)| async move {
        match products.sku(sku.0).await {
            Ok(Some(info)) if has_nul(&info) => {
                (item, None, Some("the details hold a NUL character".into()))
            }
            Ok(Some(info)) => (item, Some(Json(info)), None),
            Ok(None) => (
                item,
                None,
                Some(format!("the product service does not know SKU {sku}")),
            ),
            Err(error) => {
                let stale = products
                    .last_known(sku.0)
                    .await
                    .filter(|info| !has_nul(info));
                (item, stale.map(Json), Some(error.to_string()))
            }
        }
    });
    // Each write makes every instance load the session again, so answers are gathered; but only
    // for a moment, so that a slow SKU holds back no other.
    let answers = lookups.buffer_unordered(LOOKUPS_AT_ONCE);
    let mut answers = pin!(tokio_stream::StreamExt::chunks_timeout(
        answers,
        ITEMS_A_WRITE,
        GATHER_FOR
    ));
    while let Some(answers) = answers.next().await {
        within(LEDGER_WAIT, store(ledger, session, answers)).await?;
    }
    Ok(())
}

async fn store(ledger: &PgPool, session: SessionId, answers: Vec<Answer>) -> sqlx::Result<()> {
    let (items, fetched, problems): (Vec<ItemId>, Vec<_>, Vec<Option<String>>) =
        answers.into_iter().collect();
    let mut transaction = ledger.begin().await?;
    sqlx::query("SELECT FROM sessions WHERE id = $1 FOR NO KEY UPDATE")
        .bind(session)
        .execute(&mut *transaction)
        .await?;
    sqlx::query(
        "WITH changed AS (
             UPDATE item_details d
             SET fetched = coalesce(usable.fetched, d.fetched), problem = new.problem
             FROM unnest($2::integer[], $3::jsonb[], $4::text[]) AS new (item_id, fetched, problem)
             JOIN item_details old USING (item_id)
             LEFT JOIN LATERAL (SELECT new.fetched) usable ON new.problem IS NULL OR old.fetched = '{}'
             WHERE d.item_id = new.item_id
               AND (usable.fetched <> old.fetched OR new.problem IS DISTINCT FROM old.problem)
             RETURNING usable.fetched <> old.fetched AS shows)
         UPDATE sessions SET revision = revision + 1
         WHERE id = $1 AND EXISTS (SELECT FROM changed WHERE shows)",
    )
    .bind(session)
    .bind(items)
    .bind(fetched)
    .bind(problems)
    .execute(&mut *transaction)
    .await?;
    transaction.commit().await
}

/// Postgres cannot store that character.
pub fn has_nul(object: &Map<String, Value>) -> bool {
    fn holds_nul(value: &Value) -> bool {
        match value {
            Value::String(text) => text.contains('\0'),
            Value::Array(values) => values.iter().any(holds_nul),
            Value::Object(object) => has_nul(object),
            _ => false,
        }
    }
    object
        .iter()
        .any(|(key, value)| key.contains('\0') || holds_nul(value))
}
