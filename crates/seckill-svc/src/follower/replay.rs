//! Feeds the ledger's log to the gate, from its cursor on.

use std::time::Duration;

use common::{
    ids::{HoldId, SessionId},
    ledger::{Closing, Entry, within},
};
use futures::future::OptionFuture;
use sqlx::{PgPool, types::Json};

use super::LEDGER_WAIT;
use crate::{
    App,
    gate::{Applied, Page},
};

const ENTRIES_A_READ: i64 = 1000;
const BYTES_A_READ: i64 = 256 * 1024;
/// Roughly the most orders in one script call, which holds Redis for a few milliseconds.
const ORDERS_A_PAGE: usize = 2000;
/// The follower's other duties get a turn after this many reads.
const READS_A_PASS: usize = 8;
/// How long an instance that was overtaken in a long replay leaves it to the other.
const GIVE_WAY: Duration = Duration::from_millis(200);

/// Returns whether the log had anything past `start`.
pub(super) async fn catch_up(app: &App, session: SessionId, start: i64) -> anyhow::Result<bool> {
    let mut replay = Replay {
        app,
        session,
        cursor: start,
        holds_are_lost: false,
    };
    let (mut entries, mut more) = read(&app.ledger, session, start).await?;
    for reads in 1.. {
        // Postgres reads on while Redis applies.
        let end = replay.cursor + entries.len() as i64;
        let ahead = (more && reads < READS_A_PASS).then(|| read(&app.ledger, session, end));
        let (applied, ahead) = tokio::join!(replay.apply(&entries), OptionFuture::from(ahead));
        if applied? == Applied::CursorMoved {
            if more {
                tokio::time::sleep(GIVE_WAY).await;
            }
            return Ok(true);
        }
        let Some(ahead) = ahead else { break };
        (entries, more) = ahead?;
    }
    Ok(replay.cursor > start)
}

struct Replay<'a> {
    app: &'a App,
    session: SessionId,
    cursor: i64,
    /// A verdict usually just names a hold that Redis has. Once one is lost, more will be.
    holds_are_lost: bool,
}

impl Replay<'_> {
    async fn apply(&mut self, entries: &[Entry]) -> anyhow::Result<Applied> {
        let (app, session) = (self.app, self.session);
        let mut weight = 0;
        let pages = entries.split_inclusive(|entry| {
            weight += orders_in(entry);
            let full = weight >= ORDERS_A_PAGE;
            weight = if full { 0 } else { weight };
            full
        });
        for entries in pages {
            let mut applied = Applied::NeedsOrders;
            if !self.holds_are_lost {
                let page = page(self.cursor, entries, None);
                applied = app.gate.apply(session, &page).await?;
            }
            if applied == Applied::NeedsOrders {
                self.holds_are_lost = true;
                applied = apply_with_orders(app, session, self.cursor, entries).await?;
            }
            if applied == Applied::CursorMoved {
                return Ok(applied);
            }
            self.cursor += entries.len() as i64;
        }
        Ok(Applied::Done)
    }
}

/// The entries after `cursor`, and whether the log goes on past them.
async fn read(
    ledger: &PgPool,
    session: SessionId,
    cursor: i64,
) -> sqlx::Result<(Vec<Entry>, bool)> {
    let query = sqlx::query_as(
        "SELECT body, seq < (SELECT log_head FROM sessions WHERE id = $1)
         FROM (SELECT seq, body,
                      sum(pg_column_size(body)) OVER (ORDER BY seq) - pg_column_size(body) AS before
               FROM entries WHERE session_id = $1 AND seq > $2 AND seq <= $2 + $3) page
         WHERE before < $4 ORDER BY seq",
    );
    let query = query
        .bind(session)
        .bind(cursor)
        .bind(ENTRIES_A_READ)
        .bind(BYTES_A_READ);
    let rows: Vec<(Json<Entry>, bool)> = within(LEDGER_WAIT, query.fetch_all(ledger)).await?;
    let more = rows.last().is_some_and(|(_, more)| *more);
    Ok((
        rows.into_iter().map(|(Json(entry), _)| entry).collect(),
        more,
    ))
}

fn orders_in(entry: &Entry) -> usize {
    match entry {
        Entry::Verdict(verdict) => usize::from(verdict.accepted) + verdict.rejections.len(),
        Entry::Closed(orders) => orders.len(),
        Entry::Totals(changes) => changes.len(),
    }
}

async fn apply_with_orders(
    app: &App,
    session: SessionId,
    cursor: i64,
    entries: &[Entry],
) -> anyhow::Result<Applied> {
    let holds = entries.iter().filter_map(|entry| match entry {
        Entry::Verdict(verdict) => Some(verdict.hold),
        Entry::Closed(_) | Entry::Totals(_) => None,
    });
    let query = sqlx::query_as(
        "SELECT o.* FROM unnest($1::uuid[]) AS hold, LATERAL (
             SELECT order_sn, item_id, buyer, num FROM order_view
             WHERE order_sn BETWEEN hold AND last_order_of(hold) OFFSET 0) o
         ORDER BY order_sn",
    );
    let query = query.bind(holds.collect::<Vec<HoldId>>());
    let orders: Vec<Closing> = within(LEDGER_WAIT, query.fetch_all(&app.ledger)).await?;
    Ok(app
        .gate
        .apply(session, &page(cursor, entries, Some(&orders)))
        .await?)
}

/// `orders`, if given, are those of all the verdicts, sorted by number.
fn page(cursor: i64, entries: &[Entry], orders: Option<&[Closing]>) -> Page {
    let mut page = Page::new(cursor, cursor + entries.len() as i64);
    for entry in entries {
        match entry {
            Entry::Verdict(verdict) => {
                let hold = verdict.hold;
                page.reject(
                    hold,
                    verdict.rejections.iter().map(|rejection| &rejection.grant),
                );
                match orders {
                    None if verdict.accepted > 0 => page.settle(hold),
                    None => page.accept(hold, &[]),
                    Some(orders) => {
                        let first = orders.partition_point(|order| order.order_sn.hold() < hold);
                        let end = orders.partition_point(|order| order.order_sn.hold() <= hold);
                        page.accept(hold, &orders[first..end]);
                    }
                }
            }
            Entry::Closed(orders) => page.close(orders),
            Entry::Totals(changes) => page.change_totals(changes),
        }
    }
    page
}
