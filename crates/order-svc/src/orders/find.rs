//! Reading orders. Those of a deleted rehearsal count as gone, purged yet or not.

use std::{fmt, str::FromStr};

use common::{
    ids::{Invalid, OrderSn},
    order::OrderRow,
    reply::Refusal,
    time::Millis,
    token::Buyer,
};
use sqlx::{PgExecutor, PgPool};

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Found {
    #[sqlx(flatten)]
    pub order: OrderRow,
    /// Whether its session is a rehearsal.
    pub test: bool,
}

impl Found {
    pub fn belongs_to(&self, buyer: &Buyer) -> bool {
        self.order.buyer == buyer.id && (self.test || !buyer.test_only)
    }
}

pub fn no_such_order() -> Refusal {
    Refusal::NotFound("orderSn: no such order".into())
}

pub async fn by_number(
    ledger: impl PgExecutor<'_>,
    order_sn: OrderSn,
) -> sqlx::Result<Option<Found>> {
    sqlx::query_as(
        "SELECT o.*, s.test FROM order_view o JOIN sessions s ON s.id = o.session_id
         WHERE o.order_sn = $1 AND s.deleted IS NOT TRUE",
    )
    .bind(order_sn)
    .fetch_optional(ledger)
    .await
}

/// A place in a buyer's list of orders.
pub struct Cursor(Millis, OrderSn);

impl Cursor {
    pub fn at(order: &OrderRow) -> Self {
        Self(order.created_at, order.order_sn)
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.0.0, self.1)
    }
}

impl FromStr for Cursor {
    type Err = Invalid;
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let cursor = text.split_once('-').and_then(|(time, order_sn)| {
            let time = Millis(time.parse().ok()?);
            // Far beyond any order, and well within what Postgres can store.
            (time.0 < 1 << 48).then_some(Self(time, order_sn.parse().ok()?))
        });
        cursor.ok_or(Invalid("a cursor"))
    }
}

/// Newest first.
pub async fn of_buyer(
    pool: &PgPool,
    buyer: &Buyer,
    after: Option<Cursor>,
    limit: usize,
) -> sqlx::Result<Vec<OrderRow>> {
    let (time, order_sn) = after.map(|Cursor(time, order_sn)| (time, order_sn)).unzip();
    // MATERIALIZED leaves the planner no way in but the buyer's indexes.
    sqlx::query_as(
        "WITH own AS MATERIALIZED (
             SELECT * FROM shelf_view WHERE shelf = ANY (shelves()) AND buyer = $1
         )
         SELECT o.* FROM own o JOIN sessions s ON s.id = o.session_id
         WHERE s.deleted IS NOT TRUE AND (s.test OR NOT $2)
           AND ($3::timestamptz IS NULL OR (o.created_at, o.order_sn) < ($3, $4))
         ORDER BY o.created_at DESC, o.order_sn DESC LIMIT $5",
    )
    .bind(&buyer.id)
    .bind(buyer.test_only)
    .bind(time)
    .bind(order_sn)
    .bind(limit as i64)
    .fetch_all(pool)
    .await
}
