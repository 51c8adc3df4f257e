//! `GET /shop/events`: reading the feed, and waiting for more.

use std::{sync::Arc, time::Duration};

use axum::extract::State;
use common::{
    http::Query,
    paging::Paging,
    reply::{Refusal, Reply},
    time::Millis,
};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sqlx::{PgPool, types::Json};

use super::{
    feed::number_events,
    news::{EventData, EventType},
};
use crate::{app::App, ledger::bounded, shop::Shop};

const DEFAULT_WAIT_SECONDS: u64 = 20;
/// Proxies commonly give up after a minute.
const MAX_WAIT_SECONDS: u64 = 50;

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Patience {
    /// Seconds to wait when there is no event yet: 0 to 50, by default 20.
    #[param(maximum = 50, example = 0)]
    wait: Option<u64>,
}

#[derive(Serialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct Event {
    /// Counts up from 1 with no gaps.
    id: String,
    r#type: EventType,
    time: Millis,
    #[schema(value_type = EventData)]
    data: Json<Box<RawValue>>,
}

/// The events after `after`, in order; without it, from the oldest that is kept.
///
/// `next` is always there: store it once the page is dealt with, and ask again.
#[utoipa::path(get, path = "/shop/events", tag = "Shop", params(Paging, Patience),
    security(("shop" = [])),
    responses((status = 200, description = "A page; empty if the wait ran out", body = Reply<Vec<Event>>),
              (status = 409, description = "`after` is older than the retention, or ahead of the feed")))]
pub async fn read_events(
    State(app): State<Arc<App>>,
    _: Shop,
    Query(paging): Query<Paging>,
    Query(Patience { wait }): Query<Patience>,
) -> Result<Reply<'static, Vec<Event>>, Refusal> {
    let (after, limit) = (paging.after::<u64>()?, paging.limit()?);
    let after = after.map(|after| i64::try_from(after).unwrap_or(i64::MAX));
    let wait = wait.unwrap_or(DEFAULT_WAIT_SECONDS);
    if wait > MAX_WAIT_SECONDS {
        let cause = format!("must be from 0 to {MAX_WAIT_SECONDS} seconds");
        return Err(Refusal::field("wait", cause));
    }
    // So that a caller finds the event of a call that has just been answered.
    bounded(number_events(&app.pool)).await?;

    let (mut events, mut next) = read_page(&app.pool, after, limit).await?;
    if events.is_empty() {
        let mut head = app.feed_head.subscribe();
        let grown = tokio::select! {
            grown = head.wait_for(|head| *head > next) => grown.is_ok(),
            () = tokio::time::sleep(Duration::from_secs(wait)) => false,
            () = app.life.draining() => false,
        };
        if grown {
            (events, next) = read_page(&app.pool, Some(next), limit).await?;
        }
    }
    Ok(Reply::page(events, Some(next.to_string())))
}

/// Returns the events and the cursor after them.
async fn read_page(
    pool: &PgPool,
    after: Option<i64>,
    limit: usize,
) -> Result<(Vec<Event>, i64), Refusal> {
    let page = bounded(async {
        // One snapshot, so that trimming cannot open a gap between the two reads.
        let mut ledger = pool
            .begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            .await?;
        let (trimmed, head): (i64, i64) = sqlx::query_as("SELECT trimmed, head FROM feed")
            .fetch_one(&mut *ledger)
            .await?;
        let after = after.unwrap_or(trimmed);
        if !(trimmed..=head).contains(&after) {
            return Ok(Err(out_of_range(after, trimmed, head)));
        }
        let last = head.min(after + limit as i64);
        let events = sqlx::query_as(
            "SELECT (before + place)::text AS id, type, created_at AS time, payload::json AS data
             FROM (SELECT *, last_number - size AS before FROM events
                   WHERE last_number > $1
                     AND last_number <= (SELECT min(last_number) FROM events WHERE last_number >= $2)) e,
                  unnest(payloads) WITH ORDINALITY AS p (payload, place)
             WHERE before + place > $1 AND before + place <= $2 ORDER BY before + place",
        )
        .bind(after)
        .bind(last)
        .fetch_all(&mut *ledger)
        .await?;
        ledger.commit().await?;
        Ok(Ok((events, last)))
    });
    page.await?
}

fn out_of_range(after: i64, trimmed: i64, head: i64) -> Refusal {
    let message = if after < trimmed {
        format!(
            "after: the events up to {trimmed} are past their retention and gone; \
             catch up from the exports, then go on with after={trimmed}"
        )
    } else {
        format!("after: the newest event is {head}; was the database restored from a backup?")
    };
    Refusal::Conflict(message.into())
}
