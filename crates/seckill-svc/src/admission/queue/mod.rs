//! The waiting room. With a ticket, or once admitted, a buyer is answered from memory.

mod flow;
mod passes;
mod shuffle;

use std::{sync::Arc, time::Duration};

use axum::{extract::State, http::HeaderMap};
use common::{
    http::Query,
    ids::{BuyerId, ItemId, KillId},
    reply::{Refusal, Reply},
    time::Millis,
};
pub(super) use flow::Flow;
pub use passes::PassKeys;
use serde::{Deserialize, Serialize};
pub(super) use shuffle::number_at;

use super::{
    check_eligibility, competitor, find,
    join::Join,
    line::Line,
    orders::{Ordered, ordered},
};
use crate::{
    App,
    catalog::{Definition, Mode, Phase, Sale},
    purchase::lapses,
};

/// Well within the buyer's rate limit.
const LEAST_PAUSE: Duration = Duration::from_millis(500);
/// Once the sale is on, so that those far back also hear soon when it is sold out.
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
const LONGEST_PAUSE_BEFORE: Duration = Duration::from_secs(30);

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct Params {
    kill_id: KillId,
    /// From the last reply; it saves looking the place up.
    ticket: Option<String>,
}

#[derive(Serialize, utoipa::ToSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum QueueStatus {
    #[serde(rename_all = "camelCase")]
    Waiting {
        /// 1 is next. Until the shuffle it is the size of the room.
        position: i32,
        shuffled: bool,
        retry_after_ms: u64,
        ticket: String,
    },
    #[serde(rename_all = "camelCase")]
    Admitted { pass: String, buy_by: Millis },
}

/// Joins the waiting room, or asks again.
#[utoipa::path(post, path = "/queue", tag = "Waiting room", params(Params), security(("buyer" = [])),
    responses((status = 200, description = "The buyer's place, or a pass", body = Reply<QueueStatus>),
              (status = 403, description = "`not_eligible` or `banned`"),
              (status = 409, description = "`sold_out`, `already_bought`, `ended` or `stopped`")))]
pub async fn ask(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    Query(Params { kill_id, ticket }): Query<Params>,
) -> Result<Reply<'static, QueueStatus>, Refusal> {
    let now = Millis::now();
    let buyer = competitor(&app, &headers, Some(kill_id), now)?;
    let (sale, item) = find(&app, kill_id, Mode::Queue, &buyer)?;
    match sale.definition.phase(now) {
        Phase::Ended => return Err(Refusal::Ended),
        _ if sale.definition.stopped => return Err(Refusal::Stopped),
        _ => check_eligibility(&app, &sale.definition, &headers, now)?,
    }
    let keys = &app.admission.pass_keys;
    let number = ticket.and_then(|ticket| keys.read_ticket(&ticket, item, &buyer.id));
    let status = stand(&app, &sale, item, &buyer.id, number).await?;
    Ok(Reply::ok(status))
}

async fn stand(
    app: &App,
    sale: &Sale,
    item: ItemId,
    buyer: &BuyerId,
    mut number: Option<i32>,
) -> Result<QueueStatus, Refusal> {
    let (definition, keys) = (&sale.definition, &app.admission.pass_keys);
    // At worst: an old ticket, then the stored number, whose turn was missed too, then a new one.
    for _ in 0..3 {
        let now = Millis::now();
        let (line, turn_end) =
            (sale.live.board).read(item, |it| (it.line.clone(), it.turn_end(definition, buyer)))?;
        if let Some(buy_by) = turn_end.filter(|end| now < *end) {
            let pass = keys.pass(buy_by, item, buyer)?;
            return Ok(QueueStatus::Admitted { pass, buy_by });
        }
        let view = sale.live.view.load_full();
        if let Some(view) = view.filter(|it| line.shuffled.is_some() && it.is_sold_out(item)) {
            if !view.rules_out(item, buyer)
                && let Ordered::Live(order) = ordered(app, item, buyer).await?
            {
                return Err(Refusal::AlreadyBought(order));
            }
            // Newcomers get no place now, so that a sold-out crowd stays away from Postgres.
            let may_return = sale.live.may_return(item);
            return Err(Refusal::SoldOut { may_return });
        }
        if let Some(number) = number {
            if let Some(position) = position(&line, number) {
                return Ok(QueueStatus::Waiting {
                    position,
                    shuffled: line.shuffled.is_some(),
                    retry_after_ms: pause(definition, &line, position, now).as_millis() as u64,
                    ticket: keys.ticket(number, item, buyer)?,
                });
            }
            let lapse_limit = lapses::limit(app, Mode::Queue);
            match ordered(app, item, buyer).await? {
                Ordered::Live(order) => return Err(Refusal::AlreadyBought(order)),
                Ordered::Closed(count)
                    if lapse_limit.is_some_and(|limit| count >= limit.into()) =>
                {
                    return Err(lapses::refusal(Mode::Queue));
                }
                Ordered::Closed(_) | Ordered::Never => {}
            }
        }
        let join = Join {
            item,
            buyer: buyer.clone(),
            in_order_from: Some(definition.start_time),
            missed: number,
        };
        number = Some(app.admission.joiner.join(join).await?);
    }
    Err(Refusal::Unavailable("the line has moved; ask again".into()))
}

/// `None` once the number has been called.
fn position(line: &Line, number: i32) -> Option<i32> {
    let position = match line.shuffled {
        None => line.size.max(number + 1),
        Some(_) => shuffle::place_of(line, number) - line.called + 1,
    };
    (position > 0).then_some(position)
}

/// When to ask again: never so late that much of a turn is lost.
fn pause(definition: &Definition, line: &Line, position: i32, now: Millis) -> Duration {
    let longest = (definition.rules.turn(Mode::Queue) / 4).clamp(LEAST_PAUSE, LONGEST_PAUSE);
    if line.shuffled.is_none() {
        // Spread out, so that the room does not ask in one instant.
        let spread = rand::random_range(LEAST_PAUSE..=longest);
        return (definition.start_time.since(now) + spread).min(LONGEST_PAUSE_BEFORE);
    }
    let soonest = Duration::from_secs(position as u64) / definition.rules.admissions_a_second();
    (soonest / 2).clamp(LEAST_PAUSE, longest)
}
