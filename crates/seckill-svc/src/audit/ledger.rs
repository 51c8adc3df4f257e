//! The ledger against itself: orders, stock figures, the log and payments.
//!
//! Orders have no index by session, so each check reads the sessions' shelves once, whole.

use std::{collections::HashMap, time::Duration};

use common::{
    ids::{BuyerId, SessionId, SkuId},
    time::Millis,
};
use sqlx::{Connection, PgConnection};

use super::{Kind, MOST_PROBLEMS, Problem, Session, report::Checked};

/// How long past its grace an unpaid order may wait for expiry.
const EXPIRY_MARGIN: Duration = Duration::from_mins(1);

struct Reach {
    sessions: Vec<SessionId>,
    shelves: Vec<i32>,
    /// When the oldest of the sessions was created.
    since: Option<Millis>,
}

/// An item's stored figures, and what its orders and the log add up to.
#[derive(sqlx::FromRow)]
struct Figures {
    session_id: SessionId,
    sku_id: SkuId,
    removed: bool,
    total: i32,
    taken: i32,
    paid: i32,
    logged_total: i64,
    orders: i64,
    closed_orders: i64,
    live_units: i64,
    paid_units: i64,
    largest_order: i32,
    highest_limit: i32,
    mispriced: i64,
    overdue: i64,
}

pub(super) async fn check(
    ledger: &mut PgConnection,
    sessions: &[Session],
    problems: &mut Vec<Problem>,
) -> sqlx::Result<Checked> {
    let reach = &Reach {
        sessions: sessions.iter().map(|session| session.id).collect(),
        shelves: sessions.iter().map(|session| session.shelf).collect(),
        since: sessions.iter().map(|session| session.created_at).min(),
    };
    // A snapshot for each check: while one is open, Postgres cannot tidy a sale's busiest rows.
    let mut view = snapshot(ledger).await?;
    let items = figures(&mut view, reach).await?;
    problems.extend(items.iter().flat_map(Figures::problems));
    problems.extend(logs(&mut view, reach, &items).await?);
    view.commit().await?;

    let mut view = snapshot(ledger).await?;
    problems.extend(duplicates(&mut view, reach).await?);
    view.commit().await?;

    let mut view = snapshot(ledger).await?;
    problems.extend(payments(&mut view, reach).await?);
    view.commit().await?;

    Ok(Checked {
        sessions: sessions.len(),
        items: items.iter().filter(|item| !item.removed).count(),
        orders: items.iter().map(|item| item.orders).sum(),
    })
}

/// Just after a sale the statistics may still say that the tables are empty, and a nested loop
/// planned on that would never end.
async fn snapshot(ledger: &mut PgConnection) -> sqlx::Result<sqlx::PgTransaction<'_>> {
    let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL enable_nestloop = off";
    ledger.begin_with(begin).await
}

async fn figures(ledger: &mut PgConnection, reach: &Reach) -> sqlx::Result<Vec<Figures>> {
    sqlx::query_as(
        "WITH by_price AS (
             SELECT item_id, price, count(*) AS orders, max(num) AS largest,
                    count(*) FILTER (WHERE status NOT IN ('unpaid', 'paid')) AS closed,
                    sum(num) FILTER (WHERE status IN ('unpaid', 'paid')) AS live,
                    sum(num) FILTER (WHERE status = 'paid') AS paid,
                    count(*) FILTER (WHERE status = 'unpaid'
                                       AND pay_by < (SELECT now() - pay_grace - $3 FROM shop)) AS overdue
             FROM shelf_view WHERE shelf = ANY ($2) GROUP BY 1, 2
         ), logged AS (
             SELECT item_id, sum(t.by) AS total
             FROM entries, jsonb_to_recordset(body -> 'totals') AS t (item_id integer, by integer)
             WHERE session_id = ANY ($1) AND hold IS NULL GROUP BY 1
         )
         SELECT i.session_id, i.sku_id, i.removed, i.total, i.taken,
                coalesce((SELECT paid FROM stock_view WHERE item_id = i.id), 0) AS paid,
                coalesce(max(l.total), 0) AS logged_total,
                coalesce(sum(o.orders), 0)::bigint AS orders,
                coalesce(sum(o.closed), 0)::bigint AS closed_orders,
                coalesce(sum(o.live), 0)::bigint AS live_units,
                coalesce(sum(o.paid), 0)::bigint AS paid_units,
                coalesce(max(o.largest), 0) AS largest_order,
                greatest(i.purchase_limit,
                         (SELECT max(purchase_limit) FROM past_terms WHERE item_id = i.id)) AS highest_limit,
                coalesce(sum(o.orders) FILTER (WHERE o.price <> i.price AND NOT EXISTS (
                    SELECT FROM past_terms t WHERE t.item_id = i.id AND t.price = o.price)), 0)::bigint AS mispriced,
                coalesce(sum(o.overdue), 0)::bigint AS overdue
         FROM items i LEFT JOIN by_price o ON o.item_id = i.id LEFT JOIN logged l ON l.item_id = i.id
         WHERE i.session_id = ANY ($1) GROUP BY i.id",
    )
    .bind(&reach.sessions)
    .bind(&reach.shelves)
    .bind(EXPIRY_MARGIN)
    .fetch_all(ledger)
    .await
}

impl Figures {
    fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        let mut found = |kind: Kind, message: String| {
            problems.push(kind.in_item(self.session_id, self.sku_id, message));
        };
        let (total, taken, live) = (self.total, self.taken, self.live_units);
        if live > total.into() {
            let message = format!("live orders hold {live} units of a total of {total}");
            found(Kind::Oversold, message);
        }
        if live != i64::from(taken) {
            let message = format!("{taken} units count as taken, but live orders hold {live}");
            found(Kind::TakenMismatch, message);
        }
        let (paid, units) = (self.paid, self.paid_units);
        if units != i64::from(paid) {
            let message = format!("{paid} units count as paid, but paid orders hold {units}");
            found(Kind::PaidMismatch, message);
        }
        let logged = self.logged_total;
        if logged != i64::from(total) && !self.removed {
            let message = format!("the total is {total}, but {logged} by the log");
            found(Kind::LogMismatch, message);
        }
        let (largest, limit) = (self.largest_order, self.highest_limit);
        if largest > limit {
            let message = format!("an order has {largest} units; the limit was at most {limit}");
            found(Kind::OverLimit, message);
        }
        if let count @ 1.. = self.mispriced {
            let message = format!("orders at a price that the item never had: {count}");
            found(Kind::WrongPrice, message);
        }
        if let count @ 1.. = self.overdue {
            let message = format!("unpaid orders that should have expired: {count}");
            found(Kind::OverdueOrder, message);
        }
        problems
    }
}

/// `items` must be from the same snapshot.
async fn logs(
    ledger: &mut PgConnection,
    reach: &Reach,
    items: &[Figures],
) -> sqlx::Result<Vec<Problem>> {
    let logs: Vec<(SessionId, i64, i64, i64, i64, i64)> = sqlx::query_as(
        "SELECT s.id, s.log_head, count(seq), coalesce(max(seq), 0),
                coalesce(sum(made), 0), coalesce(sum(closed), 0)
         FROM sessions s LEFT JOIN (SELECT * FROM entry_view WHERE session_id = ANY ($1)) e
                                ON e.session_id = s.id
         WHERE s.id = ANY ($1) GROUP BY s.id",
    )
    .bind(&reach.sessions)
    .fetch_all(ledger)
    .await?;
    let mut stored: HashMap<SessionId, (i64, i64)> = HashMap::new();
    for item in items {
        let (orders, closed) = stored.entry(item.session_id).or_default();
        *orders += item.orders;
        *closed += item.closed_orders;
    }

    let mut problems = Vec::new();
    for (session, head, entries, last, made, ended) in logs {
        let (orders, closed) = stored.get(&session).copied().unwrap_or_default();
        if (entries, last) != (head, head) {
            let message =
                format!("the log should have {head} entries; it has {entries}, to {last}");
            problems.push(Kind::LogGap.in_session(session, message));
        } else if (made, ended) != (orders, closed) {
            let message = format!(
                "the log made {made} orders and closed {ended}, but {orders} are stored, {closed} closed"
            );
            problems.push(Kind::LogMismatch.in_session(session, message));
        }
    }
    Ok(problems)
}

async fn duplicates(ledger: &mut PgConnection, reach: &Reach) -> sqlx::Result<Vec<Problem>> {
    let found: Vec<(SessionId, SkuId, i64, BuyerId)> = sqlx::query_as(
        "SELECT i.session_id, i.sku_id, count(*), min(buyer)
         FROM (SELECT buyer, item_id FROM order_view
               WHERE shelf = ANY ($2) AND status IN ('unpaid', 'paid')
               GROUP BY shelf, buyer, item_id HAVING count(*) > 1) twice
              JOIN items i ON i.id = item_id
         WHERE i.session_id = ANY ($1) GROUP BY 1, 2 LIMIT $3",
    )
    .bind(&reach.sessions)
    .bind(&reach.shelves)
    .bind(MOST_PROBLEMS as i64)
    .fetch_all(ledger)
    .await?;
    let problem = |(session, sku, count, buyer): (_, _, i64, BuyerId)| {
        let buyer = buyer.as_str();
        let message = format!("buyers with more than one live order: {count}, such as {buyer:?}");
        Kind::DuplicateOrder.in_item(session, sku, message)
    };
    Ok(found.into_iter().map(problem).collect())
}

/// Payments that paid for an order, and orders that were paid for, must pair off.
async fn payments(ledger: &mut PgConnection, reach: &Reach) -> sqlx::Result<Vec<Problem>> {
    // The day's margin is for a clock that was set back.
    let found: Vec<(SessionId, SkuId, String, i64, String)> = sqlx::query_as(
        "SELECT session_id, sku_id, fault, count(*), min(order_sn) FROM (
             SELECT coalesce(o.session_id, p.session_id) AS session_id,
                    coalesce(o.sku_id, p.sku_id) AS sku_id, order_sn,
                    CASE WHEN p.amount IS NULL THEN 'paid orders without a payment'
                         WHEN o.amount IS NULL THEN 'payments whose order is not paid'
                         WHEN o.amount <> p.amount THEN 'orders paid with another amount'
                         WHEN o.refunded <> p.refunded
                             THEN 'refunds recorded for the order or the payment alone'
                    END AS fault
             FROM (SELECT replace(order_sn::text, '-', '') COLLATE \"C\" AS order_sn, session_id, sku_id,
                          price::numeric * num AS amount, status = 'refunded' AS refunded
                   FROM shelf_view
                   WHERE shelf = ANY ($2) AND session_id = ANY ($1) AND status IN ('paid', 'refunded')) o
             FULL JOIN (SELECT order_sn, session_id, sku_id, amount, paid_back_at IS NOT NULL AS refunded
                        FROM payment_view
                        WHERE received_at > $3 - interval '1 day' AND session_id = ANY ($1)
                          AND cause IS NULL) p USING (order_sn)
         ) pairs WHERE fault IS NOT NULL GROUP BY 1, 2, 3 LIMIT $4",
    )
    .bind(&reach.sessions)
    .bind(&reach.shelves)
    .bind(reach.since)
    .bind(MOST_PROBLEMS as i64)
    .fetch_all(ledger)
    .await?;
    let problem = |(session, sku, fault, count, order): (_, _, String, i64, String)| {
        let message = format!("{fault}: {count}, such as order {order}");
        Kind::PaymentMismatch.in_item(session, sku, message)
    };
    Ok(found.into_iter().map(problem).collect())
}
