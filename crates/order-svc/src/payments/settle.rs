//! What a payment does to the ledger. It locks only its order, so it never waits for a sale.

use common::{
    ids::{ItemId, OrderSn},
    money::Money,
    order::{OrderRow, OrderStatus},
};
use sqlx::PgConnection;

use super::{
    Payment,
    payment::{PaymentRow, RefundCause, ShopId},
};
use crate::{
    app::App,
    events::{self, PaidOrder},
    orders::Found,
};

/// How many payments for one item can commit side by side.
const STRIPES: i16 = 16;

/// A notice that was found sound.
pub struct Received {
    pub payment_id: ShopId,
    pub order_as_named: ShopId,
    /// `None` when the name is no order number at all.
    pub order: Option<OrderSn>,
    pub amount: Money,
    pub charged: Option<Money>,
    pub reference: Option<ShopId>,
}

#[derive(sqlx::FromRow)]
struct Locked {
    #[sqlx(flatten)]
    found: Found,
    item_id: ItemId,
}

pub async fn settle(app: &App, received: Received) -> sqlx::Result<Payment> {
    let mut ledger = app.pool.begin().await?;
    let locked: Option<Locked> = sqlx::query_as(
        "SELECT o.*, i.session_id, i.sku_id, s.test
         FROM orders o JOIN items i ON i.id = o.item_id JOIN sessions s ON s.id = i.session_id
         WHERE o.order_sn = $1 AND s.deleted IS NOT TRUE FOR NO KEY UPDATE OF o",
    )
    .bind(received.order)
    .fetch_optional(&mut *ledger)
    .await?;
    let found = locked.as_ref().map(|locked| &locked.found);
    let test = found.is_some_and(|found| found.test);
    let cause = why_not(found.map(|found| &found.order), received.amount);

    let Some(stored) = store(&mut ledger, &received, found, cause).await? else {
        let first = PaymentRow::find(&mut *ledger, &received.payment_id).await?;
        return Ok(first.ok_or(sqlx::Error::RowNotFound)?.show(app.currency()));
    };
    let payment = stored.show(app.currency());
    match locked.filter(|_| cause.is_none()) {
        Some(Locked { found, item_id }) => {
            let order = mark_paid(&mut ledger, found.order, item_id).await?;
            let news = (!test).then(|| PaidOrder {
                order: order.show(app.currency()),
                payment: payment.clone(),
            });
            events::record(&mut ledger, news).await?;
        }
        None => events::record(&mut ledger, (!test).then(|| payment.clone())).await?,
    }
    ledger.commit().await?;
    Ok(payment)
}

/// An order past its deadline can be paid until expiry has closed it: it still has its units.
fn why_not(order: Option<&OrderRow>, amount: Money) -> Option<RefundCause> {
    let Some(order) = order else {
        return Some(RefundCause::UnknownOrder);
    };
    match order.status {
        OrderStatus::Unpaid if amount == order.price.times(order.num) => None,
        OrderStatus::Unpaid => Some(RefundCause::WrongAmount),
        OrderStatus::Paid | OrderStatus::Refunded => Some(RefundCause::PaidAlready),
        OrderStatus::Cancelled => Some(RefundCause::Cancelled),
        OrderStatus::Expired => Some(RefundCause::Late),
    }
}

/// Returns `None` for a repeat.
async fn store(
    ledger: &mut PgConnection,
    received: &Received,
    found: Option<&Found>,
    cause: Option<RefundCause>,
) -> sqlx::Result<Option<PaymentRow>> {
    sqlx::query_as(
        "INSERT INTO payments
             (payment_id, order_sn, amount, charged, reference, cause, session_id, sku_id, buyer, test)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
         ON CONFLICT (payment_id) DO NOTHING RETURNING *",
    )
    .bind(&received.payment_id)
    .bind(&received.order_as_named)
    .bind(received.amount)
    .bind(received.charged)
    .bind(&received.reference)
    .bind(cause)
    .bind(found.map(|found| found.order.session_id))
    .bind(found.map(|found| found.order.sku_id))
    .bind(found.map(|found| &found.order.buyer))
    .bind(found.is_some_and(|found| found.test))
    .fetch_optional(ledger)
    .await
}

async fn mark_paid(
    ledger: &mut PgConnection,
    order: OrderRow,
    item: ItemId,
) -> sqlx::Result<OrderRow> {
    sqlx::query("UPDATE orders SET status = 'paid' WHERE order_sn = $1")
        .bind(order.order_sn)
        .execute(&mut *ledger)
        .await?;
    add_paid_units(ledger, item, order.num).await?;
    let status = OrderStatus::Paid;
    Ok(OrderRow { status, ..order })
}

/// Notes that the shop has refunded a paid order.
pub async fn take_back(
    ledger: &mut PgConnection,
    order: &OrderRow,
    item: ItemId,
) -> sqlx::Result<()> {
    sqlx::query("UPDATE payments SET paid_back_at = now() WHERE order_sn = $1 AND cause IS NULL")
        .bind(order.order_sn.to_string())
        .execute(&mut *ledger)
        .await?;
    add_paid_units(ledger, item, -order.num).await
}

async fn add_paid_units(ledger: &mut PgConnection, item: ItemId, units: i32) -> sqlx::Result<()> {
    sqlx::query(
        "INSERT INTO paid_units AS p (item_id, stripe, units) VALUES ($1, $2, $3)
         ON CONFLICT (item_id, stripe) DO UPDATE SET units = p.units + $3",
    )
    .bind(item)
    .bind(rand::random_range(0..STRIPES))
    .bind(units)
    .execute(ledger)
    .await?;
    Ok(())
}
