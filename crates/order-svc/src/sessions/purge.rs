//! Removing the orders, the log and the lines of a deleted rehearsal. Its payments stay.

use std::sync::Arc;

use common::ids::{ItemId, SessionId};
use sqlx::PgConnection;

use crate::{
    app::{App, Left},
    ledger::Uptime,
};

/// A step ends with the entry that brings it to this many orders.
const ORDERS_PER_STEP: i64 = 5000;
const ENTRIES_PER_STEP: i64 = 1000;
const BUYERS_PER_STEP: i64 = 10_000;
/// A page of a draw holds a thousand buyers.
const PAGES_PER_STEP: i64 = 100;

/// Takes the oldest entries of one such session, with the orders that they made.
pub async fn purge(app: Arc<App>, _: Uptime) -> sqlx::Result<Left> {
    let mut ledger = app.pool.begin().await?;
    let session: Option<SessionId> = sqlx::query_scalar(
        "SELECT id FROM sessions WHERE test AND deleted AND NOT purged
         ORDER BY id LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED",
    )
    .fetch_optional(&mut *ledger)
    .await?;
    let Some(session) = session else {
        return Ok(Left::Nothing);
    };
    let entries: i64 = sqlx::query_scalar(
        "WITH oldest AS (
             SELECT seq, sum((body -> 'verdict' ->> 'accepted')::integer)
                 OVER (ORDER BY seq ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS before
             FROM entries WHERE session_id = $1 ORDER BY seq LIMIT $2
         ), gone AS (
             DELETE FROM entries
             WHERE session_id = $1 AND seq <= (SELECT max(seq) FROM oldest WHERE coalesce(before, 0) < $3)
             RETURNING hold
         ), orders_gone AS (
             DELETE FROM orders WHERE order_sn = ANY (ARRAY(
                 SELECT o.order_sn FROM gone,
                     LATERAL (SELECT order_sn FROM orders
                              WHERE order_sn BETWEEN hold AND last_order_of(hold) OFFSET 0) o))
         )
         SELECT count(*) FROM gone",
    )
    .bind(session)
    .bind(ENTRIES_PER_STEP)
    .bind(ORDERS_PER_STEP)
    .fetch_one(&mut *ledger)
    .await?;
    if entries == 0 && thin_lines(&mut ledger, session).await? == 0 {
        sqlx::query(
            "WITH emptied AS (UPDATE items SET taken = 0 WHERE session_id = $1 AND NOT removed RETURNING id),
                  unpaid AS (DELETE FROM paid_units WHERE item_id = ANY (ARRAY(SELECT id FROM emptied)))
             UPDATE sessions SET purged = true WHERE id = $1",
        )
        .bind(session)
        .execute(&mut *ledger)
        .await?;
    }
    ledger.commit().await?;
    Ok(Left::More)
}

/// Deletes some of what a lottery or a waiting room keeps of its buyers. Returns how many rows.
async fn thin_lines(ledger: &mut PgConnection, session: SessionId) -> sqlx::Result<i64> {
    let items = sqlx::query_scalar("SELECT id FROM items WHERE session_id = $1");
    let items: Vec<ItemId> = items.bind(session).fetch_all(&mut *ledger).await?;
    sqlx::query_scalar(
        "WITH entrants_gone AS (
             DELETE FROM entrants WHERE ctid = ANY (ARRAY(
                 SELECT ctid FROM entrants WHERE item_id = ANY ($1) LIMIT $2)) RETURNING 1
         ), turns_gone AS (
             DELETE FROM turns WHERE ctid = ANY (ARRAY(
                 SELECT ctid FROM turns WHERE item_id = ANY ($1) LIMIT $2)) RETURNING 1
         ), pages_gone AS (
             DELETE FROM draw_pages WHERE ctid = ANY (ARRAY(
                 SELECT ctid FROM draw_pages WHERE item_id = ANY ($1) LIMIT $3)) RETURNING 1
         )
         SELECT (SELECT count(*) FROM entrants_gone) + (SELECT count(*) FROM turns_gone)
              + (SELECT count(*) FROM pages_gone)",
    )
    .bind(items)
    .bind(BUYERS_PER_STEP)
    .bind(PAGES_PER_STEP)
    .fetch_one(ledger)
    .await
}
