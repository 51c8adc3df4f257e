//! Keeps edits from breaking what a lottery or a waiting room has promised its buyers.

use common::{
    ids::{ItemId, SessionId},
    reply::Refusal,
    time::Millis,
};
use sqlx::PgConnection;

use super::{change::Change, items::ItemTerms, sessions::SessionTerms};
use crate::catalog::Mode;

#[derive(sqlx::FromRow)]
struct Standing {
    joined: bool,
    drawn: bool,
    called: bool,
    has_open_turns: bool,
}

/// Locks the session's lines. They then rest, which turns away an instance that already waits for
/// one with the old rules in hand.
async fn hold_still(ledger: &mut PgConnection, session: SessionId) -> sqlx::Result<Vec<Standing>> {
    let lock = sqlx::query_as(
        "UPDATE lines SET rest_until = clock_timestamp() + interval '1 second'
         WHERE item_id = ANY (ARRAY(
             SELECT item_id FROM lines
             WHERE item_id IN (SELECT id FROM items WHERE session_id = $1 AND NOT removed)
             ORDER BY item_id FOR UPDATE))
         RETURNING size > 0 AS joined, drawn_at IS NOT NULL AS drawn, called > 0 AS called,
                   called > open_from AS has_open_turns",
    );
    lock.bind(session).fetch_all(ledger).await
}

/// Refuses an edit that would end an open turn before the time that its buyer was told.
pub async fn require_turns_kept(
    ledger: &mut PgConnection,
    session: SessionId,
    old: &SessionTerms,
    new: &SessionTerms,
) -> Result<(), Refusal> {
    let refused = if new.mode != old.mode || old.end_time <= Millis::now() {
        return Ok(());
    } else if new.rules.turn(new.mode) < old.rules.turn(old.mode) {
        "buyWindowSeconds: cannot be lowered"
    } else if new.mode == Mode::Lottery && new.start_time < old.start_time {
        "startTime: cannot be moved earlier"
    } else {
        return Ok(());
    };
    let lines = hold_still(ledger, session).await?;
    if lines.iter().any(|line| line.has_open_turns) {
        let message = format!("{refused}, because buyers have been told when their turns end");
        return Err(Refusal::Conflict(message.into()));
    }
    Ok(())
}

/// Refuses an edit that would drop an entry or repeat a draw. Lines that nobody has joined are
/// started afresh where the edit needs that.
pub async fn follow_rules(
    ledger: &mut PgConnection,
    session: SessionId,
    old: &SessionTerms,
    new: &SessionTerms,
) -> Result<(), Refusal> {
    let new_mode = new.mode != old.mode;
    if !new_mode && new.rules.draw_time == old.rules.draw_time {
        return Ok(());
    }
    let lines = hold_still(ledger, session).await?;
    if !new_mode && !lines.iter().any(|line| line.drawn) {
        return Ok(());
    }
    if lines.iter().any(|line| line.joined) {
        return Err(Refusal::Conflict(match new_mode {
            true => "mode: cannot be changed, because buyers have entered".into(),
            false => "drawTime: cannot be changed, because the draw is made".into(),
        }));
    }
    let clear = sqlx::query(
        "DELETE FROM lines
         WHERE item_id IN (SELECT id FROM items WHERE session_id = $1 AND NOT removed)",
    );
    clear.bind(session).execute(ledger).await?;
    Ok(())
}

/// A waiting room whose start moves into the future is shuffled again at that start.
pub async fn follow_start(
    ledger: &mut PgConnection,
    session: SessionId,
    old: &SessionTerms,
    new: &SessionTerms,
) -> Result<(), Refusal> {
    let postponed = new.start_time > old.start_time.max(Millis::now());
    if new.mode != Mode::Queue || !postponed {
        return Ok(());
    }
    if hold_still(ledger, session)
        .await?
        .iter()
        .any(|line| line.called)
    {
        let message = "startTime: cannot be postponed, because buyers have been let in";
        return Err(Refusal::Conflict(message.into()));
    }
    let reset = sqlx::query(
        "UPDATE lines SET shuffled = NULL
         WHERE item_id IN (SELECT id FROM items WHERE session_id = $1 AND NOT removed)",
    );
    reset.bind(session).execute(ledger).await?;
    Ok(())
}

/// Refuses to drop a real lottery's entries: those for one item, or else for any.
pub async fn require_no_entries(
    change: &mut Change<'_>,
    item: Option<ItemId>,
    refused: &str,
) -> Result<(), Refusal> {
    let terms = &change.session.terms;
    if terms.mode != Mode::Lottery || terms.test {
        return Ok(());
    }
    let lock = sqlx::query_scalar(
        "SELECT size FROM lines
         WHERE item_id IN (SELECT id FROM items WHERE session_id = $1 AND NOT removed)
           AND item_id = coalesce($2, item_id)
         ORDER BY item_id FOR UPDATE",
    );
    let lock = lock.bind(change.session.id).bind(item);
    let sizes: Vec<i32> = lock.fetch_all(&mut *change.ledger).await?;
    if sizes.iter().any(|size| *size > 0) {
        let message = format!("{refused}, because buyers have entered the draw");
        return Err(Refusal::Conflict(message.into()));
    }
    Ok(())
}

/// Refuses a higher limit or a lower total that leaves too few units for a lottery's open turns.
pub async fn require_units_kept(
    change: &mut Change<'_>,
    (item, taken): (ItemId, i32),
    old: &ItemTerms,
    new: &ItemTerms,
) -> Result<(), Refusal> {
    let terms = &change.session.terms;
    if terms.mode != Mode::Lottery || terms.end_time <= Millis::now() {
        return Ok(());
    }
    let refused = if new.purchase_limit > old.purchase_limit {
        "seckillLimit: cannot be raised"
    } else if new.total < old.total {
        "seckillCount: cannot be lowered"
    } else {
        return Ok(());
    };
    let lock = "SELECT called - open_from FROM lines WHERE item_id = $1 FOR UPDATE";
    let lock = sqlx::query_scalar(lock).bind(item);
    let open: Option<i32> = lock.fetch_optional(&mut *change.ledger).await?;
    let kept = i64::from(open.unwrap_or(0)) * i64::from(new.purchase_limit);
    if kept > i64::from(new.total - taken) {
        let message = format!(
            "{refused} until the turns of those drawn are over, because units are kept for them"
        );
        return Err(Refusal::Conflict(message.into()));
    }
    Ok(())
}
