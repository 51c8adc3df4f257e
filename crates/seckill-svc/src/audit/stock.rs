//! The gate's semaphores and holds against the ledger.

use std::{collections::HashMap, time::Duration};

use common::ids::{HoldId, ItemId, SessionId, SkuId};
use sqlx::PgConnection;

use super::{Failure, Kind, Problem};
use crate::{App, gate::Inspection};

/// The follower publishes a hold again after two seconds, so this is many failed tries.
const STUCK_AFTER: Duration = Duration::from_secs(30);

pub(super) async fn check(
    app: &App,
    ledger: &mut PgConnection,
    session: SessionId,
    problems: &mut Vec<Problem>,
) -> Result<(), Failure> {
    let Some(gate) = app.gate.inspect(session).await? else {
        return Ok(());
    };
    problems.extend(stuck_holds(session, &gate));
    let Some(holds) = &gate.holds else {
        let message = "too many purchases await a verdict for the stock to be compared";
        problems.push(Kind::Unchecked.in_session(session, message));
        return Ok(());
    };

    let mut held: HashMap<ItemId, i64> = HashMap::new();
    for grant in holds.iter().flat_map(|hold| &hold.grants) {
        *held.entry(grant.item).or_default() += i64::from(grant.num);
    }
    for (item, sku, unsold) in unsold_at(ledger, session, gate.cursor).await? {
        let [available, held] = [&gate.stock, &held].map(|units| *units.get(&item).unwrap_or(&0));
        if available.checked_add(held) != Some(unsold) {
            let message = format!(
                "Redis has {available} units available and {held} pending, \
                 but the ledger has {unsold} unsold"
            );
            problems.push(Kind::StockMismatch.in_item(session, sku, message));
        }
    }

    // Every live order has a placeholder, and so has every grant that the log has not overtaken.
    let ids = holds.iter().map(|hold| hold.id).collect();
    let (orders, decided) = orders_at(ledger, session, gate.cursor, ids).await?;
    let grants: usize = (holds.iter())
        .filter(|hold| !decided.contains(&hold.id) && !gate.displaced.contains(&hold.id))
        .map(|hold| hold.grants.len())
        .sum();
    let missing = orders + grants as i64 - gate.placeholders;
    if missing > 0 {
        let message = format!("purchases that have no placeholder in Redis: {missing}");
        problems.push(Kind::MissingPlaceholder.in_session(session, message));
    }
    Ok(())
}

fn stuck_holds(session: SessionId, gate: &Inspection) -> Option<Problem> {
    let message = if gate.longest_wait > STUCK_AFTER {
        let seconds = gate.longest_wait.as_secs();
        format!("a purchase has waited {seconds} s for its verdict; is order-svc running?")
    } else if gate.untimed_holds > 0 {
        let count = gate.untimed_holds;
        format!("holds that would never be published again: {count}")
    } else {
        return None;
    };
    Some(Kind::StuckHold.in_session(session, message))
}

/// Each item's units in no live order: the figure now, with the entries after `cursor` undone.
async fn unsold_at(
    ledger: &mut PgConnection,
    session: SessionId,
    cursor: i64,
) -> sqlx::Result<Vec<(ItemId, SkuId, i64)>> {
    sqlx::query_as(
        "WITH later AS (SELECT hold, body FROM entries WHERE session_id = $1 AND seq > $2)
         SELECT item_id, max(sku_id), sum(units) FROM (
             SELECT id AS item_id, sku_id, total - taken AS units
             FROM items WHERE session_id = $1 AND NOT removed
             UNION ALL
             SELECT item_id, NULL, num FROM later, LATERAL (
                 SELECT item_id, num FROM order_view
                 WHERE order_sn BETWEEN hold AND last_order_of(hold) OFFSET 0) o
             UNION ALL
             SELECT item_id, NULL, -num
             FROM later, jsonb_to_recordset(body -> 'closed') AS c (item_id integer, num integer)
             UNION ALL
             SELECT item_id, NULL, -t.by
             FROM later, jsonb_to_recordset(body -> 'totals') AS t (item_id integer, by integer)
         ) parts GROUP BY item_id HAVING max(sku_id) IS NOT NULL",
    )
    .bind(session)
    .bind(cursor)
    .fetch_all(ledger)
    .await
}

/// How many orders were live at `cursor`, and which of `holds` had a verdict by then.
async fn orders_at(
    ledger: &mut PgConnection,
    session: SessionId,
    cursor: i64,
    holds: Vec<HoldId>,
) -> sqlx::Result<(i64, Vec<HoldId>)> {
    sqlx::query_as(
        "SELECT coalesce(sum(made - closed), 0),
                ARRAY(SELECT hold FROM entries WHERE hold = ANY ($3) AND seq <= $2)
         FROM entry_view WHERE session_id = $1 AND seq <= $2",
    )
    .bind(session)
    .bind(cursor)
    .bind(holds)
    .fetch_one(ledger)
    .await
}
