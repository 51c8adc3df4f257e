//! Closing the orders that were not paid in time. All orders of a hold share a deadline, so it is
//! the holds that are indexed by it, and a new order costs nothing here.

use std::{sync::Arc, time::Duration};

use common::{
    ids::{HoldId, OrderSn, SessionId},
    ledger::MAX_ENTRY_ROWS,
    time::Millis,
};
use sqlx::PgConnection;

use super::close::{Closure, close};
use crate::{
    app::{App, Left},
    ledger::{Uptime, lock_sessions},
};

/// Expires one batch.
pub async fn expire(app: Arc<App>, uptime: Uptime) -> sqlx::Result<Left> {
    let Some(overdue) = uptime.overdue(app.settings.pay_grace) else {
        return Ok(Left::Nothing);
    };
    let mut ledger = app.pool.begin().await?;
    let (sessions, holds): (Vec<SessionId>, Vec<HoldId>) = overdue_holds(&mut ledger, overdue)
        .await?
        .into_iter()
        .unzip();
    if holds.is_empty() {
        return Ok(Left::Nothing);
    }
    // Read before the locks are taken, to keep them short: `close` checks each status again.
    let mut orders = unpaid_orders(&mut ledger, &holds).await?;
    let swept = orders.len() <= MAX_ENTRY_ROWS;
    orders.truncate(MAX_ENTRY_ROWS);

    lock_sessions(&mut ledger, &sessions).await?;
    close(&mut ledger, &orders, Closure::Expired, app.currency()).await?;
    if swept {
        sqlx::query("UPDATE entries SET due = NULL WHERE hold = ANY ($1)")
            .bind(holds)
            .execute(&mut *ledger)
            .await?;
    }
    ledger.commit().await?;
    Ok(Left::More)
}

/// Lets the audit, which runs in the other service, tell when an order is overdue.
pub async fn record_grace(app: Arc<App>, _: Uptime) -> sqlx::Result<Left> {
    sqlx::query("UPDATE shop SET pay_grace = $1 WHERE only_row AND pay_grace <> $1")
        .bind(Duration::from_secs(app.settings.pay_grace.as_secs()))
        .execute(&app.pool)
        .await?;
    Ok(Left::Nothing)
}

/// The oldest holds: as many as fill a batch, and at least one. None while another instance is
/// at work, since a second would only do the same again.
async fn overdue_holds(
    ledger: &mut PgConnection,
    overdue: Millis,
) -> sqlx::Result<Vec<(SessionId, HoldId)>> {
    sqlx::query_as(
        "SELECT session_id, hold FROM (
             SELECT session_id, hold, row_number() OVER oldest AS place,
                    sum((body -> 'verdict' ->> 'accepted')::integer) OVER oldest AS orders
             FROM entries
             WHERE due <= $1 AND (SELECT pg_try_advisory_xact_lock('orders'::regclass::oid::bigint))
             WINDOW oldest AS (ORDER BY due ROWS UNBOUNDED PRECEDING)
             ORDER BY due LIMIT $2
         ) holds WHERE place = 1 OR orders <= $2",
    )
    .bind(overdue)
    .bind(MAX_ENTRY_ROWS as i64)
    .fetch_all(ledger)
    .await
}

/// Up to one more than a batch holds.
async fn unpaid_orders(ledger: &mut PgConnection, holds: &[HoldId]) -> sqlx::Result<Vec<OrderSn>> {
    // OFFSET keeps this one range of the primary key per hold, whatever the statistics say.
    sqlx::query_scalar(
        "SELECT o.order_sn
         FROM unnest($1::uuid[]) AS h (hold),
              LATERAL (SELECT order_sn, status FROM orders
                       WHERE order_sn BETWEEN h.hold AND last_order_of(h.hold) OFFSET 0) o
         WHERE o.status = 'unpaid' LIMIT $2",
    )
    .bind(holds)
    .bind(MAX_ENTRY_ROWS as i64 + 1)
    .fetch_all(ledger)
    .await
}
