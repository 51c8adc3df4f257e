//! The money that the shop owes back.

use std::sync::Arc;

use axum::extract::State;
use common::{
    http::{Path, Query},
    paging::{self, Paging},
    reply::{Refusal, Reply},
};

use super::{
    Payment,
    payment::{PaymentRow, ShopId},
};
use crate::{app::App, ledger::bounded, shop::Shop};

/// Payments that bought nothing and are not yet paid back, oldest first.
#[utoipa::path(get, path = "/shop/refunds", tag = "Shop", params(Paging), security(("shop" = [])),
    responses((status = 200, description = "A page of payments", body = Reply<Vec<Payment>>)))]
pub async fn list_refunds_due(
    State(app): State<Arc<App>>,
    _: Shop,
    Query(paging): Query<Paging>,
) -> Result<Reply<'static, Vec<Payment>>, Refusal> {
    let limit = paging.limit()?;
    let due = sqlx::query_as(
        "SELECT * FROM payments WHERE cause IS NOT NULL AND paid_back_at IS NULL AND id > $1
         ORDER BY id LIMIT $2",
    )
    .bind(paging.after::<i64>()?.unwrap_or(0))
    .bind(limit as i64 + 1);
    let mut due: Vec<PaymentRow> = bounded(due.fetch_all(&app.pool)).await?;
    let next = paging::cut(&mut due, limit, |payment| payment.id);
    let due = due.into_iter().map(|payment| payment.show(app.currency()));
    Ok(Reply::page(due.collect(), next))
}

/// Takes a payment off the list of refunds due. Safe to repeat.
#[utoipa::path(post, path = "/shop/refunds/{paymentId}/done", tag = "Shop",
    params(("paymentId" = String, Path)), security(("shop" = [])),
    responses((status = 200, description = "The payment", body = Reply<Payment>),
              (status = 404, description = "No such payment"),
              (status = 409, description = "The payment paid for its order")))]
pub async fn mark_paid_back(
    State(app): State<Arc<App>>,
    _: Shop,
    Path(payment_id): Path<ShopId>,
) -> Result<Reply<'static, Payment>, Refusal> {
    let mark = sqlx::query_as::<_, PaymentRow>(
        "UPDATE payments
         SET paid_back_at = coalesce(paid_back_at, CASE WHEN cause IS NOT NULL THEN now() END)
         WHERE payment_id = $1 RETURNING *",
    )
    .bind(payment_id);
    match bounded(mark.fetch_optional(&app.pool)).await? {
        Some(payment) if payment.cause.is_some() => Ok(Reply::ok(payment.show(app.currency()))),
        Some(_) => Err(Refusal::Conflict(
            "paymentId: this payment paid for its order; refund the order instead".into(),
        )),
        None => Err(Refusal::NotFound("paymentId: no such payment".into())),
    }
}
