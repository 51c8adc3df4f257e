//! A session's orders.

use std::{collections::HashMap, io, sync::Arc};

use axum::{extract::State, response::Response};
use common::{
    http::{Path, Query},
    ids::{SessionId, SkuId},
    ledger::within,
    money::Currency,
    order::OrderRow,
    reply::Refusal,
};
use futures::stream;

use super::{
    BATCH_WAIT, ROWS_A_BATCH,
    sheet::{Sheet, Style, download},
};
use crate::{
    App,
    admin::{
        orders::{Direction, Walk},
        sessions,
    },
};

const COLUMNS: &str = "order_sn,status,member_id,session_id,sku_id,sku_name,num,seckill_price,\
                       amount,currency,create_time,pay_by";

/// A session's orders as CSV, oldest first.
#[utoipa::path(get, path = "/admin/sessions/{id}/orders.csv", tag = "Admin", security(("admin" = [])),
    params(("id" = SessionId, Path), Style),
    responses((status = 200, description = "The file", body = String, content_type = "text/csv")))]
pub async fn export_orders(
    State(app): State<Arc<App>>,
    Path(id): Path<SessionId>,
    Query(style): Query<Style>,
) -> Result<Response, Refusal> {
    sessions::find(&app.ledger, id).await?;
    let walk = Walk::start(&app.ledger, id, Direction::OldestFirst).await?;
    let names = sqlx::query_as(
        "SELECT sku_id, coalesce(given ->> 'skuName', fetched ->> 'skuName')
         FROM items JOIN item_details ON item_id = id WHERE session_id = $1 AND NOT removed",
    );
    let names: Vec<(SkuId, Option<String>)> = names.bind(id).fetch_all(&app.ledger).await?;
    let names: HashMap<_, _> = names.into_iter().collect();

    let batches = stream::try_unfold(
        (app, walk, names),
        move |(app, mut walk, names)| async move {
            if walk.place.is_none() {
                return Ok(None);
            }
            let orders = within(BATCH_WAIT, walk.step(&app.ledger, ROWS_A_BATCH)).await?;
            let mut sheet = Sheet::new(style, app.settings.time_zone);
            for order in orders {
                let name = names.get(&order.sku_id).and_then(Option::as_deref);
                write(&mut sheet, &order, name, app.settings.shared.currency)?;
            }
            Ok(Some((sheet.finish()?, (app, walk, names))))
        },
    );
    let name = format!("orders-{id}.csv");
    Ok(download(&name, COLUMNS, style, batches))
}

fn write(
    sheet: &mut Sheet,
    order: &OrderRow,
    sku_name: Option<&str>,
    currency: Currency,
) -> io::Result<()> {
    sheet.text(order.order_sn)?;
    sheet.value(order.status.name())?;
    sheet.text(&order.buyer)?;
    sheet.text(order.session_id)?;
    sheet.text(order.sku_id)?;
    sheet.optional_text(sku_name)?;
    sheet.value(order.num)?;
    sheet.value(currency.show(order.price))?;
    sheet.value(currency.show(order.price.times(order.num)))?;
    sheet.value(currency.code())?;
    sheet.time(order.created_at)?;
    sheet.time(order.pay_by)?;
    sheet.end_row()
}
