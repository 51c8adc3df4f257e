//! Reading a session's orders. No index lists them: each verdict in the session's log names a
//! hold, and a hold's orders are one range of the primary key.

use common::{
    ids::{OrderSn, SessionId},
    order::{OrderRow, OrderStatus},
};
use sqlx::{PgPool, QueryBuilder};
use uuid::Uuid;

use crate::admin::cursor::Pair;

/// The most entries that one step looks at.
const WINDOW: i64 = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    OldestFirst,
    NewestFirst,
}

/// An entry's number, and the last order that was read there.
pub type Place = Pair<i64, OrderSn>;

pub struct Walk {
    session: SessionId,
    direction: Direction,
    log_head: i64,
    pub status: Option<OrderStatus>,
    /// `None` at the end.
    pub place: Option<Place>,
}

#[derive(sqlx::FromRow)]
struct Row {
    seq: i64,
    #[sqlx(flatten)]
    order: OrderRow,
}

impl Walk {
    /// Covers the orders that exist now.
    pub async fn start(
        ledger: &PgPool,
        session: SessionId,
        direction: Direction,
    ) -> sqlx::Result<Self> {
        let log_head = sqlx::query_scalar("SELECT log_head FROM sessions WHERE id = $1");
        let log_head = log_head.bind(session).fetch_optional(ledger).await?;
        let mut walk = Self {
            session,
            direction,
            log_head: log_head.unwrap_or(0),
            status: None,
            place: None,
        };
        walk.enter(match direction {
            Direction::OldestFirst => 1,
            Direction::NewestFirst => walk.log_head,
        });
        Ok(walk)
    }

    fn enter(&mut self, seq: i64) {
        let before_all = match self.direction {
            Direction::OldestFirst => Uuid::nil(),
            Direction::NewestFirst => Uuid::max(),
        };
        let in_log = (1..=self.log_head).contains(&seq);
        self.place = in_log.then_some(Pair(seq, OrderSn(before_all)));
    }

    /// The next orders: fewer than `limit`, even none, does not mean the end.
    pub async fn step(&mut self, ledger: &PgPool, limit: usize) -> sqlx::Result<Vec<OrderRow>> {
        let Some(Pair(near, last_read)) = self.place else {
            return Ok(Vec::new());
        };
        let (stride, beyond, order) = match self.direction {
            Direction::OldestFirst => (1, ">", "ASC"),
            Direction::NewestFirst => (-1, "<", "DESC"),
        };
        let far = near.saturating_add(stride * WINDOW).min(self.log_head);
        let verdicts = match self.status {
            Some(OrderStatus::Unpaid) => "due IS NOT NULL",
            _ => "hold IS NOT NULL",
        };
        let sorted = with_status(self.status, order);
        // A lateral join runs as a nested loop, which keeps the order of both sides and stops at
        // the limit. An outer ORDER BY would let Postgres read the whole window first.
        let mut query = QueryBuilder::new(format!(
            "SELECT seq, o.* FROM (
                 SELECT seq, hold, last_order_of(hold) AS last FROM entries
                 WHERE session_id = $1 AND seq BETWEEN $2 AND $3 AND {verdicts} ORDER BY seq {order}
             ) e, LATERAL (
                 SELECT * FROM order_view
                 WHERE order_sn BETWEEN hold AND last AND (seq <> $4 OR order_sn {beyond} $5)
                 {sorted} LIMIT {limit}
             ) o LIMIT {limit}"
        ));
        let rows: Vec<Row> = (query.build_query_as().bind(self.session))
            .bind(near.min(far))
            .bind(near.max(far))
            .bind(near)
            .bind(last_read)
            .fetch_all(ledger)
            .await?;
        match rows.last().filter(|_| rows.len() == limit) {
            Some(last) => self.place = Some(Pair(last.seq, last.order.order_sn)),
            None => self.enter(far.saturating_add(stride)),
        }
        Ok(rows.into_iter().map(|row| row.order).collect())
    }
}

/// The end of a query for orders of one status, or of any, by their number.
///
/// The status is spelled out rather than bound, so that its partial index applies. `ANY` keeps it
/// in the sort, which only that index serves: the primary key would pass over every newer order.
pub fn with_status(status: Option<OrderStatus>, order: &str) -> String {
    match status {
        None => format!("ORDER BY order_sn {order}"),
        // As text, or before a rush is analysed Postgres scans all of `one_live_order` for each hold.
        Some(OrderStatus::Unpaid) => {
            format!("AND status::text = 'unpaid' ORDER BY order_sn {order}")
        }
        Some(status) => format!(
            "AND status = ANY ('{{{}}}') ORDER BY status {order}, order_sn {order}",
            status.name()
        ),
    }
}
