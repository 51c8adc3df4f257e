//! Finding orders. Each filter has a way in that reads little more than its page.

use std::sync::Arc;

use axum::extract::State;
use common::{
    http::Query,
    ids::{BuyerId, OrderSn, SessionId},
    order::{Order, OrderRow, OrderStatus},
    paging::{self, Paging},
    reply::{Refusal, Reply},
};
use serde::Deserialize;
use sqlx::{PgPool, QueryBuilder};
use uuid::Uuid;

use super::walk::{Direction, Walk, with_status};
use crate::{App, admin::Answer};

/// After this many steps through a session's log, a page goes out even if it is not full.
const MAX_STEPS: usize = 5;

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct OrderFilter {
    /// The buyer.
    member_id: Option<BuyerId>,
    order_sn: Option<OrderSn>,
    status: Option<OrderStatus>,
    session_id: Option<SessionId>,
}

type Page = (Vec<OrderRow>, Option<String>);

/// Orders, newest first. A page may be short and still have a `next`.
#[utoipa::path(get, path = "/admin/orders", tag = "Admin", security(("admin" = [])),
    params(OrderFilter, Paging),
    responses((status = 200, description = "A page of orders", body = Reply<Vec<Order>>)))]
pub async fn search_orders(
    State(app): State<Arc<App>>,
    Query(filter): Query<OrderFilter>,
    Query(paging): Query<Paging>,
) -> Answer<Vec<Order>> {
    let (orders, next) = match (filter.session_id, &filter.member_id, filter.order_sn) {
        (Some(session), None, None) => through_log(&app.ledger, session, &filter, &paging).await?,
        _ => through_index(&app.ledger, &filter, &paging).await?,
    };
    let currency = app.settings.shared.currency;
    let orders = orders.into_iter().map(|order| order.show(currency));
    Ok(Reply::page(orders.collect(), next))
}

async fn through_log(
    ledger: &PgPool,
    session: SessionId,
    filter: &OrderFilter,
    paging: &Paging,
) -> Result<Page, Refusal> {
    let (after, limit) = (paging.after()?, paging.limit()?);
    let mut walk = Walk::start(ledger, session, Direction::NewestFirst).await?;
    walk.status = filter.status;
    walk.place = after.or(walk.place);
    let mut orders = Vec::new();
    for _ in 0..MAX_STEPS {
        orders.extend(walk.step(ledger, limit - orders.len()).await?);
        if orders.len() == limit {
            // No `next` on a last page that happens to be full.
            let place = walk.place;
            let at_end = walk.step(ledger, 1).await?.is_empty() && walk.place.is_none();
            walk.place = place.filter(|_| !at_end);
            break;
        }
    }
    Ok((orders, walk.place.map(|place| place.to_string())))
}

async fn through_index(
    ledger: &PgPool,
    filter: &OrderFilter,
    paging: &Paging,
) -> Result<Page, Refusal> {
    let before = paging.after()?.unwrap_or(OrderSn(Uuid::max()));
    let limit = paging.limit()?;
    let (sorted, rows) = (with_status(filter.status, "DESC"), limit + 1);
    let narrow = "($2::text IS NULL OR buyer = $2) AND ($3::bigint IS NULL OR session_id = $3)";
    let newest = format!("order_sn < $1 {sorted} LIMIT {rows}");
    let sql = match (filter.order_sn, &filter.member_id, filter.status) {
        (Some(_), ..) => {
            format!("SELECT * FROM order_view WHERE order_sn = $4 AND {narrow} AND {newest}")
        }
        (None, Some(_), _) => format!(
            "WITH own AS MATERIALIZED (
                 SELECT * FROM shelf_view WHERE shelf = ANY (shelves()) AND buyer = $2)
             SELECT * FROM own WHERE {narrow} AND {newest}"
        ),
        // Only verdicts that expiry has not dealt with have unpaid orders. See `Walk::step` for
        // why there is no outer ORDER BY.
        (None, None, Some(OrderStatus::Unpaid)) => format!(
            "WITH open AS MATERIALIZED (SELECT hold FROM entries WHERE due IS NOT NULL)
             SELECT o.* FROM (SELECT hold FROM open WHERE hold <= $1 ORDER BY hold DESC) e, LATERAL (
                 SELECT * FROM order_view
                 WHERE order_sn BETWEEN hold AND last_order_of(hold) AND {newest}
             ) o LIMIT {rows}"
        ),
        (None, None, _) => format!("SELECT * FROM order_view WHERE {newest}"),
    };
    let mut orders: Vec<OrderRow> = (QueryBuilder::new(sql).build_query_as().bind(before))
        .bind(&filter.member_id)
        .bind(filter.session_id)
        .bind(filter.order_sn)
        .fetch_all(ledger)
        .await?;
    let next = paging::cut(&mut orders, limit, |order| order.order_sn);
    Ok((orders, next))
}
