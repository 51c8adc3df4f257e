//! What the shop may do with any order.

use std::sync::Arc;

use axum::{body::Body, extract::State};
use common::{
    http::{BODY_LIMIT, Path, Query, parse_json, read_body},
    ids::OrderSn,
    order::{Order, OrderStatus},
    reply::{Refusal, Reply},
};
use serde::{Deserialize, Serialize};

use super::{
    Found,
    close::{Closure, close_one},
    find::{self, no_such_order},
};
use crate::{app::App, ledger::bounded, shop::Shop};

#[derive(Serialize, utoipa::ToSchema)]
pub struct ShopOrder {
    #[serde(flatten)]
    order: Order,
    /// The order is from a rehearsal: ship nothing for it.
    test: bool,
}

/// Any order, for the shop's checkout.
#[utoipa::path(get, path = "/shop/orders/{orderSn}", tag = "Shop",
    params(("orderSn" = OrderSn, Path)), security(("shop" = [])),
    responses((status = 200, description = "The order", body = Reply<ShopOrder>),
              (status = 404, description = "No such order")))]
pub async fn show_any_order(
    State(app): State<Arc<App>>,
    _: Shop,
    Path(order_sn): Path<OrderSn>,
) -> Result<Reply<'static, ShopOrder>, Refusal> {
    let Found { order, test } = any_order(&app, order_sn).await?;
    let order = order.show(app.currency());
    Ok(Reply::ok(ShopOrder { order, test }))
}

// A misspelt `restock` would take units off the sale for good.
#[derive(Default, Deserialize, utoipa::ToSchema, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct RefundOptions {
    /// Put the units back on sale. Otherwise the item's total falls by as many.
    restock: Option<bool>,
}

/// Marks a paid order as refunded; the shop itself moves the money. Safe to repeat.
#[utoipa::path(post, path = "/shop/orders/{orderSn}/refund", tag = "Shop",
    params(("orderSn" = OrderSn, Path), RefundOptions), request_body = Option<RefundOptions>,
    security(("shop" = [])),
    responses((status = 200, description = "The refunded order", body = Reply<ShopOrder>),
              (status = 404, description = "No such order"),
              (status = 409, description = "The order was not paid")))]
pub async fn refund_order(
    State(app): State<Arc<App>>,
    _: Shop,
    Path(order_sn): Path<OrderSn>,
    Query(in_query): Query<RefundOptions>,
    body: Body,
) -> Result<Reply<'static, ShopOrder>, Refusal> {
    let in_body = match read_body(body, BODY_LIMIT).await?.trim_ascii() {
        [] => RefundOptions::default(),
        json => parse_json(json)?,
    };
    let restock = in_body.restock.or(in_query.restock).unwrap_or(false);
    let Found { order, test } = any_order(&app, order_sn).await?;
    let order = close_one(&app, order, Closure::Refunded { restock }).await?;
    if order.status != OrderStatus::Refunded {
        return Err(Refusal::Conflict(
            "only a paid order can be refunded".into(),
        ));
    }
    let order = order.show(app.currency());
    Ok(Reply::ok(ShopOrder { order, test }))
}

async fn any_order(app: &App, order_sn: OrderSn) -> Result<Found, Refusal> {
    (bounded(find::by_number(&app.pool, order_sn)).await?).ok_or_else(no_such_order)
}
