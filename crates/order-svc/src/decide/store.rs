//! The transaction that decides a batch: lock, read, judge, write.

use std::{collections::HashMap, time::Duration};

use common::{
    ids::{BuyerId, HoldId, ItemId, OrderSn, SessionId},
    ledger::{Entry, append},
    messages::{Grant, Hold, Verdict},
    money::Money,
    order::Bought,
    time::Millis,
};
use sqlx::{Connection, PgConnection, types::Json};

use super::{
    copy::write_orders,
    judge::{Facts, Item, Judgement, LiveOrders, Session, judge},
};

pub type Verdicts = HashMap<HoldId, Verdict>;

#[derive(Clone, Copy, PartialEq)]
enum Duplicates {
    Unlikely,
    Likely,
}

/// Returns the verdict of every hold, once all are committed.
///
/// The gate lets a buyer through twice only after Redis has lost data. So the first try does not
/// look for the buyers' orders, and leaves it to the unique index to object.
pub async fn decide(
    ledger: &mut PgConnection,
    holds: &[Hold],
    pay_window: Duration,
) -> sqlx::Result<Verdicts> {
    match attempt(ledger, holds, pay_window, Duplicates::Unlikely).await {
        Err(sqlx::Error::Database(error)) if error.is_unique_violation() => {
            attempt(ledger, holds, pay_window, Duplicates::Likely).await
        }
        result => result,
    }
}

async fn attempt(
    ledger: &mut PgConnection,
    holds: &[Hold],
    pay_window: Duration,
    duplicates: Duplicates,
) -> sqlx::Result<Verdicts> {
    let mut ledger = ledger.begin().await?;
    let facts = lock_and_read(&mut ledger, holds, pay_window).await?;
    let mut judgement = judge(holds, &facts, LiveOrders::new());
    // A buyer who has an order should hear of it, whatever else is wrong with the grant.
    let rejects = (judgement.verdicts.iter()).any(|(_, verdict)| !verdict.rejections.is_empty());
    if rejects || duplicates == Duplicates::Likely {
        judgement = judge(
            holds,
            &facts,
            live_orders(&mut ledger, holds, &facts).await?,
        );
    }
    write(&mut ledger, &judgement, &facts).await?;
    ledger.commit().await?;
    for (_, verdict) in &judgement.verdicts {
        crate::telemetry::count(verdict);
    }

    let mut verdicts = facts.decided;
    verdicts.extend((judgement.verdicts.into_iter()).map(|(_, verdict)| (verdict.hold, verdict)));
    Ok(verdicts)
}

async fn lock_and_read(
    ledger: &mut PgConnection,
    holds: &[Hold],
    pay_window: Duration,
) -> sqlx::Result<Facts> {
    let sessions: Vec<Session> = sqlx::query_as(
        "SELECT id, shelf, stopped, deleted OR retired OR closed_for >= end_time AS gone
         FROM sessions WHERE id = ANY ($1) AND NOT purged ORDER BY id FOR NO KEY UPDATE",
    )
    .bind(distinct(holds.iter().map(|hold| hold.session)))
    .fetch_all(&mut *ledger)
    .await?;

    // A statement of its own, so that it sees all that the last owner of the locks committed.
    type ItemRow = (ItemId, SessionId, Money, i32, i32);
    let grants = holds.iter().flat_map(|hold| &hold.grants);
    let (now, entries, items): (Millis, Vec<Json<Entry>>, Vec<ItemRow>) = sqlx::query_as(
        "SELECT clock_timestamp(),
                ARRAY(SELECT body FROM entries WHERE hold = ANY ($1)),
                ARRAY(SELECT (id, session_id, price, purchase_limit, total - taken)
                      FROM items WHERE id = ANY ($2) AND removed IS NOT TRUE)",
    )
    .bind(distinct(holds.iter().map(|hold| hold.id)))
    .bind(distinct(grants.map(|grant| grant.item)))
    .fetch_one(ledger)
    .await?;

    let items = (items.into_iter()).map(|(id, session, price, limit, left)| {
        (
            id,
            Item {
                session,
                price,
                limit,
                left,
            },
        )
    });
    let decided = entries.into_iter().filter_map(|Json(entry)| match entry {
        Entry::Verdict(verdict) => Some((verdict.hold, verdict)),
        _ => None,
    });
    Ok(Facts {
        now,
        pay_by: now + pay_window,
        sessions: (sessions.into_iter().map(|session| (session.id, session))).collect(),
        items: items.collect(),
        decided: decided.collect(),
    })
}

fn distinct<T: Ord>(values: impl Iterator<Item = T>) -> Vec<T> {
    let mut values: Vec<T> = values.collect();
    values.sort_unstable();
    values.dedup();
    values
}

async fn live_orders<'a>(
    ledger: &mut PgConnection,
    holds: &'a [Hold],
    facts: &Facts,
) -> sqlx::Result<LiveOrders<'a>> {
    let (shelves, grants): (Vec<i32>, Vec<&Grant>) = holds
        .iter()
        .filter(|hold| !facts.decided.contains_key(&hold.id))
        .filter_map(|hold| Some((facts.sessions.get(&hold.session)?.shelf, &hold.grants)))
        .flat_map(|(shelf, grants)| grants.iter().map(move |grant| (shelf, grant)))
        .unzip();
    let (items, buyers): (Vec<ItemId>, Vec<&BuyerId>) = grants
        .iter()
        .map(|grant| (grant.item, &grant.buyer))
        .unzip();
    // LIMIT keeps this one probe of the index per grant, whatever the statistics say.
    let found: Vec<(i64, OrderSn, i32)> = sqlx::query_as(
        "SELECT g.place - 1, o.order_sn, o.num
         FROM unnest($1::integer[], $2::text[], $3::integer[])
                  WITH ORDINALITY AS g (shelf, buyer, item_id, place),
              LATERAL (SELECT order_sn, num FROM orders
                       WHERE shelf = g.shelf AND buyer = g.buyer AND item_id = g.item_id
                         AND status IN ('unpaid', 'paid') LIMIT 1) o",
    )
    .bind(shelves)
    .bind(buyers)
    .bind(items)
    .fetch_all(ledger)
    .await?;
    let live = found.into_iter().filter_map(|(index, order_sn, num)| {
        let grant = *grants.get(index as usize)?;
        Some(((grant.item, &grant.buyer), Bought { order_sn, num }))
    });
    Ok(live.collect())
}

async fn write(
    ledger: &mut PgConnection,
    judgement: &Judgement<'_>,
    facts: &Facts,
) -> sqlx::Result<()> {
    if !judgement.orders.is_empty() {
        write_orders(ledger, &judgement.orders, facts.now, facts.pay_by).await?;
        let taken = distinct(judgement.taken.iter());
        let (items, units): (Vec<&ItemId>, Vec<&i32>) = taken.into_iter().unzip();
        // On sorted ids, `width_bucket` is a binary search.
        sqlx::query(
            "UPDATE items SET taken = taken + ($2::integer[])[width_bucket(id, $1::integer[])]
             WHERE id = ANY ($1)",
        )
        .bind(items)
        .bind(units)
        .execute(&mut *ledger)
        .await?;
    }
    // A session that does not exist has no log, and its verdict is the same every time.
    let entries: Vec<(SessionId, Entry)> = (judgement.verdicts.iter())
        .filter(|(session, _)| facts.sessions.contains_key(session))
        .map(|(session, verdict)| (*session, Entry::Verdict(verdict.clone())))
        .collect();
    if !entries.is_empty() {
        append(ledger, &entries).await?;
    }
    Ok(())
}
