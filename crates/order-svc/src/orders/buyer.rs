//! What buyers may do with their own orders.

use std::sync::Arc;

use axum::{
    extract::{FromRequestParts, State},
    http::request::Parts,
};
use common::{
    http::{Path, Query},
    ids::OrderSn,
    order::{Order, OrderRow, OrderStatus},
    paging::{self, Paging},
    reply::{Refusal, Reply},
    time::Millis,
    token::Buyer,
};

use super::find::{self, Cursor, no_such_order};
use crate::{app::App, ledger::bounded};

/// The token's buyer. As an extractor, it is checked before the path and the query are read.
pub struct Caller(Buyer);

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = Refusal;
    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        app.buyers.verify(&parts.headers, Millis::now()).map(Self)
    }
}

/// The buyer's orders, newest first.
#[utoipa::path(get, path = "/orders", tag = "Orders", params(Paging), security(("buyer" = [])),
    responses((status = 200, description = "A page of orders", body = Reply<Vec<Order>>)))]
pub async fn list_orders(
    State(app): State<Arc<App>>,
    Caller(buyer): Caller,
    Query(paging): Query<Paging>,
) -> Result<Reply<'static, Vec<Order>>, Refusal> {
    let (after, limit) = (paging.after()?, paging.limit()?);
    let mut orders = bounded(find::of_buyer(&app.pool, &buyer, after, limit + 1)).await?;
    let next = paging::cut(&mut orders, limit, Cursor::at);
    let orders = orders.into_iter().map(|order| order.show(app.currency()));
    Ok(Reply::page(orders.collect(), next))
}

/// One of the buyer's orders.
#[utoipa::path(get, path = "/orders/{orderSn}", tag = "Orders", params(("orderSn" = OrderSn, Path)),
    security(("buyer" = [])),
    responses((status = 200, description = "The order", body = Reply<Order>),
              (status = 404, description = "No such order, or another buyer's")))]
pub async fn show_order(
    State(app): State<Arc<App>>,
    Caller(buyer): Caller,
    Path(order_sn): Path<OrderSn>,
) -> Result<Reply<'static, Order>, Refusal> {
    let order = own_order(&app, &buyer, order_sn).await?;
    Ok(Reply::ok(order.show(app.currency())))
}

/// Cancels an unpaid order and puts its units back on sale. Safe to repeat.
#[utoipa::path(post, path = "/orders/{orderSn}/cancel", tag = "Orders",
    params(("orderSn" = OrderSn, Path)), security(("buyer" = [])),
    responses((status = 200, description = "The order, cancelled or expired", body = Reply<Order>),
              (status = 404, description = "No such order, or another buyer's"),
              (status = 409, description = "The order was paid")))]
pub async fn cancel_order(
    State(app): State<Arc<App>>,
    Caller(buyer): Caller,
    Path(order_sn): Path<OrderSn>,
) -> Result<Reply<'static, Order>, Refusal> {
    let mut order = own_order(&app, &buyer, order_sn).await?;
    if order.status == OrderStatus::Unpaid {
        app.cancels.submit(&order).await?;
        order = own_order(&app, &buyer, order_sn).await?;
    }
    match order.status {
        OrderStatus::Cancelled | OrderStatus::Expired => Ok(Reply::ok(order.show(app.currency()))),
        _ => Err(Refusal::Conflict(
            "the order was paid; only the shop can refund it".into(),
        )),
    }
}

async fn own_order(app: &App, buyer: &Buyer, order_sn: OrderSn) -> Result<OrderRow, Refusal> {
    let found = bounded(find::by_number(&app.pool, order_sn)).await?;
    let own = found.filter(|found| found.belongs_to(buyer));
    Ok(own.ok_or_else(no_such_order)?.order)
}
