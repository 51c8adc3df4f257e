//! Payments that must go back.

use std::sync::Arc;

use axum::extract::State;
use common::{
    http::Query,
    ids::{SessionId, SkuId},
    money::{Money, Shown},
    paging::{self, Paging},
    reply::Reply,
    time::Millis,
};
use serde::Serialize;

use crate::{App, admin::Answer};

#[derive(Serialize, sqlx::FromRow, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
struct RefundFacts {
    payment_id: String,
    /// As the shop sent it, so perhaps no order's number.
    order_sn: String,
    session_id: Option<SessionId>,
    sku_id: Option<SkuId>,
    #[sqlx(rename = "buyer")]
    member_id: Option<String>,
    reference: Option<String>,
    /// `late`, `cancelled`, `wrong_amount`, `paid_already` or `unknown_order`.
    cause: String,
    #[sqlx(rename = "received_at")]
    receive_time: Millis,
    test: bool,
}

#[derive(sqlx::FromRow)]
struct Row {
    id: i64,
    amount: Money,
    charged: Option<Money>,
    #[sqlx(flatten)]
    facts: RefundFacts,
}

#[derive(Serialize, utoipa::ToSchema)]
pub struct AdminRefund {
    #[serde(flatten)]
    facts: RefundFacts,
    amount: Shown,
    charged: Option<Shown>,
    currency: &'static str,
}

/// The payments that must go back, oldest first.
#[utoipa::path(get, path = "/admin/refunds", operation_id = "list_refunds_for_admin", tag = "Admin", security(("admin" = [])), params(Paging),
    responses((status = 200, description = "A page of refunds due", body = Reply<Vec<AdminRefund>>)))]
pub async fn list_refunds_due(
    State(app): State<Arc<App>>,
    Query(paging): Query<Paging>,
) -> Answer<Vec<AdminRefund>> {
    let (after, limit) = (paging.after()?.unwrap_or(0_i64), paging.limit()?);
    let mut rows: Vec<Row> =
        sqlx::query_as("SELECT * FROM refunds_due_view WHERE id > $1 ORDER BY id LIMIT $2")
            .bind(after)
            .bind(limit as i64 + 1)
            .fetch_all(&app.ledger)
            .await?;
    let next = paging::cut(&mut rows, limit, |row| row.id);
    let currency = app.settings.shared.currency;
    let show = |row: Row| AdminRefund {
        facts: row.facts,
        amount: currency.show(row.amount),
        charged: row.charged.map(|charged| currency.show(charged)),
        currency: currency.code(),
    };
    Ok(Reply::page(rows.into_iter().map(show).collect(), next))
}
