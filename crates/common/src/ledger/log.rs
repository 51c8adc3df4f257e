//! Each session's log: everything that the gate must know of, in the order it was committed.

use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, types::Json};

use crate::{
    ids::{BuyerId, HoldId, ItemId, OrderSn, SessionId},
    messages::Verdict,
    time::Millis,
};

/// The most closings or changes in one entry, so that applying one never stalls Redis.
pub const MAX_ENTRY_ROWS: usize = 1000;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Verdict(Verdict),
    /// Orders that gave their units back.
    Closed(Vec<Closing>),
    /// An item's first change raises its total from 0.
    Totals(Vec<TotalChange>),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, sqlx::FromRow)]
pub struct Closing {
    pub order_sn: OrderSn,
    pub item_id: ItemId,
    pub buyer: BuyerId,
    pub num: i32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TotalChange {
    pub item_id: ItemId,
    pub by: i32,
}

/// Gives `entries` their sessions' next numbers, in the order given. Call it in the transaction
/// that makes the change, with the sessions locked.
pub async fn append(ledger: &mut PgConnection, entries: &[(SessionId, Entry)]) -> sqlx::Result<()> {
    let sessions: Vec<SessionId> = entries.iter().map(|(session, _)| *session).collect();
    let bodies: Vec<Json<&Entry>> = entries.iter().map(|(_, entry)| Json(entry)).collect();
    let (holds, dues): (Vec<Option<HoldId>>, Vec<Option<Millis>>) = entries
        .iter()
        .map(|(_, entry)| match entry {
            Entry::Verdict(verdict) => (
                Some(verdict.hold),
                (verdict.accepted > 0).then_some(verdict.pay_by),
            ),
            Entry::Closed(_) | Entry::Totals(_) => (None, None),
        })
        .unzip();
    sqlx::query(
        "WITH new AS (
             SELECT * FROM unnest($1::bigint[], $2::uuid[], $3::timestamptz[], $4::jsonb[])
                 WITH ORDINALITY AS new (session_id, hold, due, body, place)
         ), head AS (
             UPDATE sessions s SET log_head = log_head + added
             FROM (SELECT session_id, count(*) AS added FROM new GROUP BY 1) n
             WHERE s.id = n.session_id
             RETURNING session_id, log_head - added AS before
         )
         INSERT INTO entries (session_id, seq, hold, due, body)
         SELECT session_id, before + row_number() OVER (PARTITION BY session_id ORDER BY place),
                hold, due, body
         FROM new JOIN head USING (session_id)",
    )
    .bind(sessions)
    .bind(holds)
    .bind(dues)
    .bind(bodies)
    .execute(ledger)
    .await?;
    Ok(())
}
