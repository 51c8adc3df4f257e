//! Items as the admin API shows them: their terms, and where their units are.

use std::sync::Arc;

use axum::{extract::State, response::Response};
use common::{
    http::{Path, Query},
    ids::{ItemId, KillId, SessionId, SkuId},
    money::{Money, Shown},
    paging::{self, Paging},
    reply::{Refusal, Reply},
    time::Millis,
};
use serde::Serialize;
use serde_json::value::RawValue;
use sqlx::{QueryBuilder, types::Json};
use uuid::Uuid;

use crate::{
    App,
    admin::{
        Answer,
        cursor::Pair,
        sessions::{self, SessionRow},
        versioned,
    },
    catalog::{HORIZON, Mode, random_code},
};

#[derive(Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AdminItem {
    kill_id: KillId,
    promotion_session_id: SessionId,
    sku_id: SkuId,
    seckill_price: Shown,
    currency: &'static str,
    /// The total.
    seckill_count: i32,
    seckill_limit: i32,
    seckill_sort: i32,
    start_time: Millis,
    end_time: Millis,
    mode: Mode,
    stopped: bool,
    random_code: String,
    /// What buyers see: `givenSkuInfo` over the product service's fields.
    #[schema(value_type = Object)]
    sku_info: Box<RawValue>,
    #[schema(value_type = Object)]
    given_sku_info: Box<RawValue>,
    /// Why the product details are missing or old.
    problem: Option<String>,
    /// For `If-Match`.
    version: i64,
    /// On offer; `null` while the gate cannot tell.
    available: Option<i32>,
    /// On their way through the queue; `null` while the gate cannot tell.
    pending: Option<i32>,
    /// The same as `available`, under the listings' name.
    remaining: Option<i32>,
    unpaid: i32,
    paid: i32,
}

#[derive(sqlx::FromRow)]
struct Row {
    id: ItemId,
    sku_id: SkuId,
    price: Money,
    total: i32,
    taken: i32,
    paid: i32,
    purchase_limit: i32,
    sort: i32,
    secret_code: Uuid,
    shown: Json<Box<RawValue>>,
    given: Json<Box<RawValue>>,
    problem: Option<String>,
    version: i64,
}

/// Which of a session's items to load.
pub enum Select {
    All,
    One(SkuId),
    Page {
        after: Option<Pair<i32, SkuId>>,
        rows: usize,
    },
}

/// In the order of the listings.
pub async fn load(app: &App, session: &SessionRow, select: Select) -> sqlx::Result<Vec<AdminItem>> {
    // OFFSET 0 keeps each join a lookup by key, whatever Postgres believes of the tables' sizes.
    let mut query = QueryBuilder::new(
        "SELECT id, sku_id, price, total, taken, purchase_limit, sort, secret_code,
                (SELECT paid FROM stock_view WHERE item_id = id), details.*
         FROM items, LATERAL (
             SELECT fetched || given AS shown, given, problem, version
             FROM item_details WHERE item_id = id OFFSET 0) details
         WHERE NOT removed AND session_id = ",
    );
    query.push_bind(session.id);
    match select {
        Select::All => query.push(" ORDER BY sort, sku_id"),
        Select::One(sku) => query.push(" AND sku_id = ").push_bind(sku),
        Select::Page { after, rows } => {
            if let Some(Pair(sort, sku)) = after {
                query.push(" AND (sort, sku_id) > (").push_bind(sort);
                query.push(", ").push_bind(sku).push(")");
            }
            query.push(" ORDER BY sort, sku_id LIMIT ").push(rows)
        }
    };
    let rows: Vec<Row> = query.build_query_as().fetch_all(&app.ledger).await?;

    // The gate is read second, so an order that is decided meanwhile still counts as pending.
    let in_play = !session.retired && session.terms.opens_at() < Millis::now() + HORIZON;
    let gate = if in_play {
        let ids: Vec<ItemId> = rows.iter().map(|row| row.id).collect();
        Some(app.gate.stock(session.id, &ids).await.unwrap_or_default())
    } else {
        None
    };
    let currency = app.settings.shared.currency;
    let show = |row: Row| {
        let unsold = row.total - row.taken;
        let available = gate.as_ref().map_or(Some(unsold), |stock| {
            stock.get(&row.id).map(|units| unsold.min(*units).max(0))
        });
        let nameless = app.products.is_none() && row.shown.get() == "{}";
        let no_source = "no skuInfo was given, and no product service is set";
        AdminItem {
            kill_id: KillId {
                session: session.id,
                sku: row.sku_id,
            },
            promotion_session_id: session.id,
            sku_id: row.sku_id,
            seckill_price: currency.show(row.price),
            currency: currency.code(),
            seckill_count: row.total,
            seckill_limit: row.purchase_limit,
            seckill_sort: row.sort,
            start_time: session.terms.start_time,
            end_time: session.terms.end_time,
            mode: session.terms.mode,
            stopped: session.stopped,
            random_code: random_code(row.secret_code, row.price),
            sku_info: row.shown.0,
            given_sku_info: row.given.0,
            problem: row.problem.or(nameless.then(|| no_source.to_owned())),
            version: row.version,
            available,
            pending: available.map(|available| unsold - available),
            remaining: available,
            unpaid: row.taken - row.paid,
            paid: row.paid,
        }
    };
    Ok(rows.into_iter().map(show).collect())
}

pub fn no_such_item(id: KillId) -> Refusal {
    Refusal::NotFound(format!("there is no item {id}").into())
}

/// One item, with its version as the `ETag`.
#[utoipa::path(get, path = "/admin/items/{killId}", tag = "Admin", security(("admin" = [])),
    params(("killId" = KillId, Path)),
    responses((status = 200, description = "The item", body = Reply<AdminItem>)))]
pub async fn show_item(
    State(app): State<Arc<App>>,
    Path(id): Path<KillId>,
) -> Result<Response, Refusal> {
    reply(&app, id).await
}

pub async fn reply(app: &App, id: KillId) -> Result<Response, Refusal> {
    let session = sessions::find(&app.ledger, id.session).await?;
    let mut found = load(app, &session, Select::One(id.sku)).await?;
    let item = found.pop().ok_or_else(|| no_such_item(id))?;
    Ok(versioned(item.version, item))
}

/// A session's items with their stock, in the order of the listings.
#[utoipa::path(get, path = "/admin/sessions/{id}/items", tag = "Admin", security(("admin" = [])),
    params(("id" = SessionId, Path), Paging),
    responses((status = 200, description = "A page of items", body = Reply<Vec<AdminItem>>)))]
pub async fn list_items(
    State(app): State<Arc<App>>,
    Path(id): Path<SessionId>,
    Query(paging): Query<Paging>,
) -> Answer<Vec<AdminItem>> {
    let (after, limit) = (paging.after()?, paging.limit()?);
    let session = sessions::find(&app.ledger, id).await?;
    let rows = limit + 1;
    let mut items = load(&app, &session, Select::Page { after, rows }).await?;
    let next = paging::cut(&mut items, limit, |it| Pair(it.seckill_sort, it.sku_id));
    Ok(Reply::page(items, next))
}
