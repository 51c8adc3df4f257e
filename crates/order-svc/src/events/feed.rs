//! Keeping the feed: numbering what was committed, and dropping what is old.

use std::sync::Arc;

use sqlx::{PgPool, PgTransaction};

use crate::{
    app::{App, Left},
    ledger::Uptime,
};

/// The most rows of `events` that one step numbers or drops.
const STEP: i64 = 1000;

/// Gives committed events the feed's next numbers. Returns the newest number.
///
/// Numbers are handed out and committed under one lock, so a reader who sees one also sees all
/// below it.
pub async fn number_events(pool: &PgPool) -> sqlx::Result<(i64, Left)> {
    // Unlike a bitmap scan, reading in the index's order marks its dead entries as such.
    let (head, first_waiting): (i64, Option<i64>) = sqlx::query_as(
        "SELECT head, (SELECT id FROM events WHERE last_number IS NULL ORDER BY id LIMIT 1) FROM feed",
    )
    .fetch_one(pool)
    .await?;
    if first_waiting.is_none() {
        return Ok((head, Left::Nothing));
    }
    let mut ledger = lock_feed(pool).await?;
    let (head, rows): (i64, i64) = sqlx::query_as(
        "WITH waiting AS (
             SELECT id, (SELECT head FROM feed) + sum(size) OVER (ORDER BY id) AS last_number
             FROM events WHERE last_number IS NULL ORDER BY id LIMIT $1
         ), numbered AS (
             UPDATE events e SET last_number = w.last_number FROM waiting w
             WHERE e.id = w.id AND e.id = ANY (ARRAY(SELECT id FROM waiting))
         )
         UPDATE feed SET head = coalesce((SELECT max(last_number) FROM waiting), head)
         RETURNING head, (SELECT count(*) FROM waiting)",
    )
    .bind(STEP)
    .fetch_one(&mut *ledger)
    .await?;
    ledger.commit().await?;
    Ok((
        head,
        if rows == STEP {
            Left::More
        } else {
            Left::Nothing
        },
    ))
}

/// Numbers events, and wakes this instance's long polls.
pub async fn announce(app: Arc<App>, _: Uptime) -> sqlx::Result<Left> {
    let (head, left) = number_events(&app.pool).await?;
    (app.feed_head).send_if_modified(|known| std::mem::replace(known, head) != head);
    Ok(left)
}

/// Drops events past their retention, from the oldest on, so that what stays has no gap.
pub async fn trim(app: Arc<App>, uptime: Uptime) -> sqlx::Result<Left> {
    let too_old = uptime.now - app.settings.event_retention;
    let oldest_is_old: Option<bool> = sqlx::query_scalar(
        "SELECT created_at < $1 FROM events WHERE last_number IS NOT NULL ORDER BY last_number LIMIT 1",
    )
    .bind(too_old)
    .fetch_optional(&app.pool)
    .await?;
    if oldest_is_old != Some(true) {
        return Ok(Left::Nothing);
    }
    let mut ledger = lock_feed(&app.pool).await?;
    sqlx::query(
        "WITH oldest AS (
             SELECT last_number, bool_and(created_at < $1) OVER (ORDER BY last_number) AS all_old
             FROM events WHERE last_number IS NOT NULL ORDER BY last_number LIMIT $2
         ), dropped AS (
             DELETE FROM events
             WHERE last_number <= (SELECT max(last_number) FROM oldest WHERE all_old)
             RETURNING last_number
         )
         UPDATE feed SET trimmed = coalesce((SELECT max(last_number) FROM dropped), trimmed)",
    )
    .bind(too_old)
    .bind(STEP)
    .execute(&mut *ledger)
    .await?;
    ledger.commit().await?;
    Ok(Left::More)
}

async fn lock_feed(pool: &PgPool) -> sqlx::Result<PgTransaction<'static>> {
    let mut ledger = pool.begin().await?;
    sqlx::query("SELECT FROM feed FOR NO KEY UPDATE")
        .execute(&mut *ledger)
        .await?;
    Ok(ledger)
}
