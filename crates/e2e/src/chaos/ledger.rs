//! What really happened: the rows in Postgres, and the feed that the shop reads.

use std::collections::HashMap;

use serde_json::Value;
use sqlx::postgres::PgRow;
use sqlx::{FromRow, PgExecutor, Row};

use super::crowd::Crowd;
use super::{Mode, Site};
use crate::wait::Patience;

#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "order_status", rename_all = "snake_case")]
pub enum Status {
    Unpaid,
    Paid,
    Cancelled,
    Expired,
    Refunded,
}

/// Times are epoch milliseconds, and money is cents.
#[derive(Clone, Debug, FromRow)]
pub struct Order {
    pub order_sn: String,
    pub kill_id: String,
    pub buyer: String,
    pub num: i64,
    pub price: i64,
    pub status: Status,
    pub created: i64,
    pub pay_by: i64,
}

impl Order {
    pub fn is_live(&self) -> bool {
        matches!(self.status, Status::Unpaid | Status::Paid)
    }
}

#[derive(Clone, Debug)]
pub struct Item {
    /// As the sale was created.
    pub total: i64,
    pub limit: i64,
    pub mode: Mode,
}

#[derive(Clone, Debug)]
pub struct Payment {
    pub order_sn: String,
    pub cents: i64,
    /// If not, a refund is due.
    pub paid: bool,
}

#[derive(Clone, Debug)]
pub struct Ledger {
    /// By `killId`.
    pub items: HashMap<String, Item>,
    /// Oldest first.
    pub orders: Vec<Order>,
    /// By `paymentId`.
    pub payments: HashMap<String, Payment>,
    /// The place and time of each turn in a lottery, by `killId` and buyer.
    pub turns: HashMap<(String, String), (usize, i64)>,
    /// Read after the rows, so it may be ahead of them.
    pub events: Vec<Value>,
}

impl Ledger {
    pub(super) async fn feed_head(site: &Site) -> i64 {
        let head = sqlx::query_scalar("SELECT head FROM feed").fetch_one(&site.db);
        head.await.expect("the feed's head")
    }

    pub(super) async fn read(crowd: &Crowd, feed_start: i64) -> Self {
        let begin = (crowd.site.db).begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ");
        let mut snapshot = begin.await.expect("a transaction");
        let orders = orders(&mut *snapshot, crowd).await.expect("the orders");
        let payment = |row: PgRow| {
            let payment = Payment {
                order_sn: row.get(1),
                cents: row.get(2),
                paid: row.get(3),
            };
            (row.get(0), payment)
        };
        // The ledger also holds earlier trials.
        let payments = sqlx::query(
            "SELECT payment_id, order_sn, amount, cause IS NULL FROM payments
             WHERE order_sn = ANY ($1)",
        )
        .bind(Vec::from_iter(orders.iter().map(|it| it.order_sn.as_str())));
        let payments = payments.map(payment).fetch_all(&mut *snapshot).await;
        let turn = |row: PgRow| {
            let place = row.get::<i32, _>(2) as usize;
            ((row.get(0), row.get(1)), (place, row.get(3)))
        };
        let turns = sqlx::query(
            "SELECT session_id || '-' || sku_id, buyer, place,
                    floor(extract(epoch FROM called_at) * 1000)::bigint
             FROM turns JOIN items i ON i.id = item_id JOIN sessions s ON s.id = session_id
             WHERE mode = 'lottery' AND session_id || '-' || sku_id = ANY ($1)",
        )
        .bind(kill_ids(crowd));
        let turns = turns.map(turn).fetch_all(&mut *snapshot).await;
        snapshot.rollback().await.expect("the transaction ends");
        let items = crowd.offers.iter().map(|offer| {
            let (total, limit, mode) = (offer.sale.stock.into(), offer.limit, offer.mode);
            (offer.sale.kill_id.clone(), Item { total, limit, mode })
        });
        Self {
            items: items.collect(),
            orders,
            payments: payments.expect("the payments").into_iter().collect(),
            turns: turns.expect("the turns").into_iter().collect(),
            events: events(&crowd.site, feed_start).await,
        }
    }
}

fn kill_ids(crowd: &Crowd) -> Vec<&str> {
    let offers = crowd.offers.iter();
    offers.map(|offer| offer.sale.kill_id.as_str()).collect()
}

/// The orders of the crowd's sales, oldest first.
pub(super) async fn orders(db: impl PgExecutor<'_>, crowd: &Crowd) -> sqlx::Result<Vec<Order>> {
    sqlx::query_as(
        "SELECT replace(order_sn::text, '-', '') AS order_sn, kill_id, buyer, num::bigint, price,
                status, floor(extract(epoch FROM created_at) * 1000)::bigint AS created,
                floor(extract(epoch FROM pay_by) * 1000)::bigint AS pay_by
         FROM orders JOIN (SELECT id, session_id || '-' || sku_id AS kill_id FROM items) i
              ON i.id = item_id
         WHERE kill_id = ANY ($1) ORDER BY created_at",
    )
    .bind(kill_ids(crowd))
    .fetch_all(db)
    .await
}

async fn events(site: &Site, start: i64) -> Vec<Value> {
    let (mut events, mut after, mut patience) = (Vec::new(), start.to_string(), Patience::new());
    loop {
        let path = format!("/shop/events?wait=0&limit=1000&after={after}");
        let page = site.shop.get(&path).await;
        match page.data().as_array() {
            None => patience.wait(&format!("the feed answers: {page:?}")).await,
            Some(more) if more.is_empty() => return events,
            Some(more) => {
                events.extend_from_slice(more);
                after = page.body["next"].as_str().expect("a cursor").to_owned();
            }
        }
    }
}
