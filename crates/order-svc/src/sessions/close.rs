//! Telling the shop that a session is over, and what it did not sell.

use std::sync::Arc;

use common::{
    ids::{KillId, SessionId, SkuId},
    time::Millis,
};
use sqlx::PgConnection;

use crate::{
    app::{App, Left},
    events::{self, ClosedSession, ItemOutcome},
    ledger::{Uptime, lock_sessions},
};

/// Closes one session that has ended and has no unpaid order.
///
/// The shop may sell the unsold units elsewhere, so a closed session takes no more orders. Grants
/// from its last moments must therefore be decided first: it waits for a grace after its end, and
/// for a grace in which the queue has had no backlog.
pub async fn close(app: Arc<App>, uptime: Uptime) -> sqlx::Result<Left> {
    let grace = app.settings.pay_grace;
    let Some(ended_by) = uptime
        .overdue(grace)
        .filter(|_| app.progress.has_kept_up_for(grace))
    else {
        return Ok(Left::Nothing);
    };
    let mut ledger = app.pool.begin().await?;
    let Some((session, ..)) = first_to_close(&mut ledger, ended_by).await? else {
        return Ok(Left::Nothing);
    };
    lock_sessions(&mut ledger, &[session]).await?;
    let still = first_to_close(&mut ledger, ended_by).await?;
    let Some((_, name, end_time)) = still.filter(|(first, ..)| *first == session) else {
        return Ok(Left::More);
    };

    let items: Vec<(SkuId, i32, i32)> = sqlx::query_as(
        "WITH closed AS (UPDATE sessions SET closed_for = end_time WHERE id = $1)
         SELECT sku_id, total, taken FROM items WHERE session_id = $1 AND NOT removed ORDER BY sku_id",
    )
    .bind(session)
    .fetch_all(&mut *ledger)
    .await?;
    let items = items.into_iter().map(|(sku, total, taken)| ItemOutcome {
        kill_id: KillId { session, sku },
        sku_id: sku,
        seckill_count: total,
        sold: taken,
        unsold: total - taken,
    });
    let news = ClosedSession {
        promotion_session_id: session,
        name,
        end_time,
        items: items.collect(),
    };
    events::record(&mut ledger, [news]).await?;
    ledger.commit().await?;
    Ok(Left::More)
}

async fn first_to_close(
    ledger: &mut PgConnection,
    ended_by: Millis,
) -> sqlx::Result<Option<(SessionId, String, Millis)>> {
    sqlx::query_as(
        "SELECT id, name, end_time FROM sessions s
         WHERE closed_for < end_time AND NOT test AND NOT deleted AND end_time <= $1
           AND NOT EXISTS (SELECT FROM stock_view v WHERE v.session_id = s.id AND v.taken > v.paid OFFSET 0)
         ORDER BY end_time, id LIMIT 1",
    )
    .bind(ended_by)
    .fetch_optional(ledger)
    .await
}
