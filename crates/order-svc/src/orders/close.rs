//! The one way in which an order stops being live.

use common::{
    ids::{ItemId, OrderSn},
    ledger::{Closing, Entry, TotalChange, append},
    money::Currency,
    order::{OrderRow, OrderStatus},
    reply::Refusal,
};
use sqlx::PgConnection;

use super::find::{self, no_such_order};
use crate::{
    app::App,
    events::{self, ClosedOrder},
    ledger::{bounded, lock_sessions},
    payments,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Closure {
    Cancelled,
    Expired,
    Refunded { restock: bool },
}

impl Closure {
    /// The status before and after.
    fn step(self) -> (OrderStatus, OrderStatus) {
        match self {
            Self::Cancelled => (OrderStatus::Unpaid, OrderStatus::Cancelled),
            Self::Expired => (OrderStatus::Unpaid, OrderStatus::Expired),
            Self::Refunded { .. } => (OrderStatus::Paid, OrderStatus::Refunded),
        }
    }

    fn restocks(self) -> bool {
        self != Self::Refunded { restock: false }
    }
}

#[derive(sqlx::FromRow)]
struct Closed {
    #[sqlx(flatten)]
    order: OrderRow,
    item_id: ItemId,
    test: bool,
}

/// Closes `order` if its status allows that, and returns it as it then is.
pub async fn close_one(app: &App, order: OrderRow, closure: Closure) -> Result<OrderRow, Refusal> {
    // No order ever returns to a status, so a repeat needs no lock.
    if order.status != closure.step().0 {
        return Ok(order);
    }
    let found = bounded(async {
        let mut ledger = app.pool.begin().await?;
        lock_sessions(&mut ledger, &[order.session_id]).await?;
        close(&mut ledger, &[order.order_sn], closure, app.currency()).await?;
        let found = find::by_number(&mut *ledger, order.order_sn).await?;
        ledger.commit().await?;
        Ok(found)
    });
    Ok(found.await?.ok_or_else(no_such_order)?.order)
}

/// Closes those of `orders` whose status allows it, frees their units, and tells the gate and the
/// shop. Their sessions must be locked, and one entry must have room for them.
pub async fn close(
    ledger: &mut PgConnection,
    orders: &[OrderSn],
    closure: Closure,
    currency: Currency,
) -> sqlx::Result<()> {
    let (before, after) = closure.step();
    // The status is compared as text so that only the primary key can serve this statement: the
    // index of live orders would fit too, and be read whole.
    let closed: Vec<Closed> = sqlx::query_as(
        "WITH closed AS (
             UPDATE orders SET status = $3
             WHERE order_sn = ANY ($1) AND status::text = $2::order_status::text RETURNING *
         ), freed AS (
             UPDATE items i
             SET taken = taken - units, total = CASE WHEN $4 THEN total ELSE total - units END
             FROM (SELECT item_id, sum(num) AS units FROM closed GROUP BY 1) c WHERE i.id = c.item_id
             RETURNING i.id, i.session_id, i.sku_id,
                       (SELECT test FROM sessions WHERE id = i.session_id)
         )
         SELECT c.*, f.session_id, f.sku_id, f.test
         FROM closed c JOIN freed f ON f.id = c.item_id ORDER BY f.session_id, c.order_sn",
    )
    .bind(orders)
    .bind(before)
    .bind(after)
    .bind(closure.restocks())
    .fetch_all(&mut *ledger)
    .await?;
    if closed.is_empty() {
        return Ok(());
    }
    if before == OrderStatus::Paid {
        for Closed { order, item_id, .. } in &closed {
            payments::take_back(ledger, order, *item_id).await?;
        }
    }
    write_log(ledger, &closed, closure).await?;
    let news = (closed.into_iter().filter(|closed| !closed.test)).map(|closed| ClosedOrder {
        order: closed.order.show(currency),
        restocked: closure.restocks(),
    });
    events::record(ledger, news).await
}

/// `closed` is sorted by session.
async fn write_log(
    ledger: &mut PgConnection,
    closed: &[Closed],
    closure: Closure,
) -> sqlx::Result<()> {
    let mut entries = Vec::new();
    for closed in closed.chunk_by(|a, b| a.order.session_id == b.order.session_id) {
        let session = closed[0].order.session_id;
        if !closure.restocks() {
            // The total falls first, so that the gate never has these units on offer.
            let changes = closed.iter().map(|closed| TotalChange {
                item_id: closed.item_id,
                by: -closed.order.num,
            });
            entries.push((session, Entry::Totals(changes.collect())));
            sqlx::query("UPDATE sessions SET revision = revision + 1 WHERE id = $1")
                .bind(session)
                .execute(&mut *ledger)
                .await?;
        }
        let closings = closed.iter().map(|closed| Closing {
            order_sn: closed.order.order_sn,
            item_id: closed.item_id,
            buyer: closed.order.buyer.clone(),
            num: closed.order.num,
        });
        entries.push((session, Entry::Closed(closings.collect())));
    }
    append(ledger, &entries).await
}
