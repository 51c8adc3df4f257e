//! Ends the turns that are over, and gives new ones as the stock allows. It all happens under the
//! line's lock, so any number of instances may try, and a crash leaves nothing half done.

use std::time::{Duration, Instant};

use common::{ids::ItemId, ledger::within, time::Millis};
use sqlx::PgConnection;

use super::{
    line::{self, Line},
    lottery, queue,
};
use crate::{
    App,
    catalog::{Definition, Mode, Phase},
    purchase::lapses,
};

/// Units stay kept this long after a turn, for a purchase that was on its way to the gate.
const GRACE: Duration = Duration::from_secs(2);
const MOST_AT_ONCE: i32 = 100_000;
const TEND_WAIT: Duration = Duration::from_secs(15);
/// On top of that, for each entry of a draw.
const DRAW_WAIT: Duration = Duration::from_micros(100);
const GATE_WAIT: Duration = Duration::from_secs(1);

/// Whether there may be anything to do.
pub(super) fn are_due(line: &Line, definition: &Definition, now: Millis) -> bool {
    match line.shuffled {
        None => now >= Line::shuffle_time(definition),
        Some(_) => line.open_from < line.size && definition.phase(now) != Phase::Ended,
    }
}

pub(super) async fn tend(app: &App, definition: &Definition, seen: &Line) -> sqlx::Result<()> {
    let to_draw = seen.shuffled.map_or(seen.size.unsigned_abs(), |_| 0);
    let patience = TEND_WAIT + DRAW_WAIT * to_draw;
    within(patience, tend_locked(app, definition, seen.item_id)).await
}

async fn tend_locked(app: &App, definition: &Definition, item: ItemId) -> sqlx::Result<()> {
    #[derive(sqlx::FromRow)]
    struct Locked {
        #[sqlx(flatten)]
        line: Line,
        now: Millis,
    }
    let mut ledger = line::begin(&app.ledger).await?;
    let lock = sqlx::query_as(
        "SELECT *, clock_timestamp() AS now FROM lines
         WHERE item_id = $1 AND rest_until <= now()
           AND (SELECT revision FROM sessions WHERE id = $2) = $3 FOR UPDATE",
    );
    let lock = (lock.bind(item).bind(definition.id)).bind(definition.revision);
    let Some(Locked { mut line, now }) = lock.fetch_optional(&mut *ledger).await? else {
        return Ok(());
    };
    let began = Instant::now();

    let mut may_call = !definition.stopped && definition.phase(now) != Phase::Ended;
    if line.shuffled.is_none() {
        if now < Line::shuffle_time(definition) {
            return Ok(());
        }
        line.shuffled = Some(line.size);
        if definition.mode == Mode::Lottery {
            lottery::draw(&mut ledger, &line).await?;
            // The winners are known with the draw, even if the sale is stopped for now.
            may_call = true;
        }
    }
    line.open_from = first_open_turn(&mut ledger, definition, &line, now).await?;
    if definition.stopped {
        line.resumed_at = now;
    }
    if may_call {
        call(app, &mut ledger, definition, &mut line, now).await?;
    }

    // Resting in proportion keeps a line with very many open turns from hogging Postgres.
    let rest = (began.elapsed() * 4).clamp(Duration::from_millis(50), Duration::from_secs(1));
    sqlx::query(
        "UPDATE lines SET shuffled = $2, called = $3, open_from = $4, resumed_at = $5,
                flowed_to = $6, rest_until = clock_timestamp() + $7 * interval '1 ms'
         WHERE item_id = $1",
    )
    .bind(item)
    .bind(line.shuffled)
    .bind(line.called)
    .bind(line.open_from)
    .bind(line.resumed_at)
    .bind(line.flowed_to)
    .bind(rest.as_millis() as i32)
    .execute(&mut *ledger)
    .await?;
    ledger.commit().await
}

async fn first_open_turn(
    ledger: &mut PgConnection,
    definition: &Definition,
    line: &Line,
    now: Millis,
) -> sqlx::Result<i32> {
    let open_if_after = now - definition.rules.turn(definition.mode) - GRACE;
    if line.open_from == line.called || line.clock_starts(definition) > open_if_after {
        return Ok(line.open_from);
    }
    let first = sqlx::query_scalar(
        "SELECT place FROM turns WHERE item_id = $1 AND place >= $2 AND called_at > $3
         ORDER BY place LIMIT 1",
    );
    let first = (first.bind(line.item_id).bind(line.open_from)).bind(open_if_after);
    Ok(first.fetch_optional(ledger).await?.unwrap_or(line.called))
}

/// Gives the next places their turns.
async fn call(
    app: &App,
    ledger: &mut PgConnection,
    definition: &Definition,
    line: &mut Line,
    now: Millis,
) -> sqlx::Result<()> {
    let flow = queue::Flow::new(definition, line.flowed_to, now);
    let mut count = (line.size - line.called).min(MOST_AT_ONCE);
    if definition.mode == Mode::Queue {
        count = count.min(flow.allowance());
    }
    if count > 0 {
        count = count.min(room(app, ledger, definition, line).await?);
    }
    if count == 0 {
        return Ok(());
    }
    let places = line.called..line.called + count;
    let numbers = if definition.mode == Mode::Queue {
        line.flowed_to = flow.after(count);
        places.map(|place| queue::number_at(line, place)).collect()
    } else {
        lottery::numbers_at(ledger, line.item_id, places).await?
    };
    let insert = sqlx::query(
        "INSERT INTO turns (item_id, place, called_at, buyer)
         SELECT $1, $2 + nth - 1, statement_timestamp(),
                (SELECT buyer FROM entrants e WHERE item_id = $1 AND e.number = next.number)
         FROM unnest($3::integer[]) WITH ORDINALITY AS next (number, nth)",
    );
    let insert = insert.bind(line.item_id).bind(line.called).bind(numbers);
    insert.execute(ledger).await?;
    line.called += count;
    Ok(())
}

/// How many more turns the stock can serve.
async fn room(
    app: &App,
    ledger: &mut PgConnection,
    definition: &Definition,
    line: &Line,
) -> sqlx::Result<i32> {
    // Nothing is kept for a buyer who has a live order, or too many closed ones to buy again.
    let stock = sqlx::query_as(
        "SELECT i.total - i.taken, i.purchase_limit, (
             SELECT count(*) FROM turns t WHERE t.item_id = $1 AND t.place >= $2
                AND NOT EXISTS (SELECT FROM order_view o WHERE o.status IN ('unpaid', 'paid')
                    AND (o.shelf, o.buyer, o.item_id) = (s.shelf, t.buyer, $1) OFFSET 0)
                AND $3 > (SELECT count(*) FROM order_view o WHERE o.status NOT IN ('unpaid', 'paid')
                    AND (o.shelf, o.buyer, o.item_id) = (s.shelf, t.buyer, $1)))
         FROM items i JOIN sessions s ON s.id = i.session_id WHERE i.id = $1",
    );
    let stock = stock.bind(line.item_id).bind(line.open_from);
    let stock = stock.bind(lapses::limit(app, definition.mode).map_or(i64::MAX, i64::from));
    let (unsold, limit, unused_turns) = stock.fetch_one(ledger).await?;
    let by_ledger = turns_served(unsold, limit, unused_turns);
    if by_ledger == 0 || line.called == 0 {
        return Ok(by_ledger);
    }
    // Only the gate knows of grants that await their verdict. It is read second, so a purchase
    // in between counts twice and never not at all.
    let look = tokio::time::timeout(GATE_WAIT, app.gate.look(definition.id, b"")).await;
    let at_gate = match look {
        Ok(Ok(Some(look))) if look.open => look.stock.and_then(|it| it.get(&line.item_id).copied()),
        _ => None,
    };
    let units = unsold.min(at_gate.unwrap_or(0));
    Ok(turns_served(units, limit, unused_turns))
}

/// Each turn has `limit` units kept for it. A rest below that goes to one buyer at a time.
fn turns_served(units: i32, limit: i32, unused_turns: i64) -> i32 {
    let whole = i64::from(units / limit.max(1)) - unused_turns;
    let least = i64::from(units > 0 && unused_turns == 0);
    whole.max(least) as i32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_never_outnumber_the_stock_and_leave_none_of_it_idle() {
        assert_eq!(turns_served(100, 3, 0), 33);
        assert_eq!(turns_served(100, 3, 30), 3);
        assert_eq!(turns_served(100, 3, 33), 0);
        assert_eq!(turns_served(1, 3, 0), 1);
        assert_eq!(turns_served(1, 3, 1), 0);
        assert_eq!(turns_served(0, 3, 0), 0);
        assert_eq!(turns_served(-4, 3, 0), 0);
    }
}
