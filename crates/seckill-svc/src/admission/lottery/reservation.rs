//! A buyer's entry in a lottery, and what became of it.

use std::sync::Arc;

use axum::{extract::State, http::HeaderMap};
use common::{
    draw::{self, Entry, Hash, Hex},
    http::Query,
    ids::{BuyerId, ItemId, KillId, OrderSn},
    ledger::within,
    reply::{Refusal, Reply},
    time::Millis,
};
use serde::{Deserialize, Serialize};

use super::draw::{Mask, place_of};
use crate::{
    App,
    admission::{
        LEDGER_WAIT, check_eligibility, competitor, find,
        join::Join,
        line::Line,
        orders::{Ordered, ordered},
    },
    catalog::{Definition, Mode},
};

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct Params {
    kill_id: KillId,
}

#[derive(Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Reservation {
    #[serde(flatten)]
    status: ReservationStatus,
    /// The buyer's anonymous name in the draw.
    #[schema(value_type = String)]
    entry: Entry,
    #[schema(value_type = String)]
    seed_hash: Hash,
    draw_time: Millis,
}

#[derive(Serialize, utoipa::ToSchema)]
#[serde(tag = "status", rename_all = "snake_case")]
enum ReservationStatus {
    Entered,
    #[serde(rename_all = "camelCase")]
    Drawn {
        buy_by: Millis,
        #[serde(skip_serializing_if = "Option::is_none")]
        order_sn: Option<OrderSn>,
    },
    Waitlisted {
        /// 1 is next.
        position: i32,
    },
    Lapsed,
}

fn reply(
    status: ReservationStatus,
    definition: &Definition,
    line: &Line,
    buyer: &BuyerId,
) -> Reply<'static, Reservation> {
    Reply::ok(Reservation {
        status,
        entry: Mask::of(line).entry(buyer),
        seed_hash: draw::seed_hash(&Hex(line.seed)),
        draw_time: Line::shuffle_time(definition),
    })
}

/// Enters a lottery. It is safe to repeat, and answers once the entry is committed.
#[utoipa::path(post, path = "/reservations", tag = "Lottery", params(Params), security(("buyer" = [])),
    responses((status = 200, description = "The reservation", body = Reply<Reservation>),
              (status = 403, description = "`not_eligible` or `banned`"),
              (status = 409, description = "`not_started`, `ended` or `stopped`")))]
pub async fn reserve(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    Query(Params { kill_id }): Query<Params>,
) -> Result<Reply<'static, Reservation>, Refusal> {
    let now = Millis::now();
    let buyer = competitor(&app, &headers, Some(kill_id), now)?;
    let (sale, item) = find(&app, kill_id, Mode::Lottery, &buyer)?;
    let definition = &sale.definition;
    match definition.rules.reserve_start {
        Some(start) if now < start => return Err(Refusal::NotStarted { start, now }),
        _ if now >= Line::shuffle_time(definition) => return Err(Refusal::Ended),
        _ if definition.stopped => return Err(Refusal::Stopped),
        _ => check_eligibility(&app, definition, &headers, now)?,
    }
    let line = sale.live.board.read(item, |it| it.line.clone())?;
    let join = Join {
        item,
        buyer: buyer.id.clone(),
        in_order_from: None,
        missed: None,
    };
    app.admission.joiner.join(join).await?;
    Ok(reply(
        ReservationStatus::Entered,
        definition,
        &line,
        &buyer.id,
    ))
}

/// The buyer's reservation: entered, drawn, waitlisted or lapsed.
#[utoipa::path(get, path = "/reservations", tag = "Lottery", params(Params), security(("buyer" = [])),
    responses((status = 200, description = "The reservation", body = Reply<Reservation>),
              (status = 404, description = "The buyer has not entered")))]
pub async fn show_reservation(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    Query(Params { kill_id }): Query<Params>,
) -> Result<Reply<'static, Reservation>, Refusal> {
    let now = Millis::now();
    let buyer = app.verifier.verify(&headers, now)?;
    let (sale, item) = find(&app, kill_id, Mode::Lottery, &buyer)?;
    let (definition, buyer) = (&sale.definition, &buyer.id);
    let (line, turn_end) =
        (sale.live.board).read(item, |it| (it.line.clone(), it.turn_end(definition, buyer)))?;
    let status = match turn_end {
        Some(buy_by) => {
            let drawn = |order_sn| ReservationStatus::Drawn { buy_by, order_sn };
            match ordered(&app, item, buyer).await? {
                Ordered::Live(order) => drawn(Some(order.order_sn)),
                Ordered::Never if now < buy_by => drawn(None),
                Ordered::Never | Ordered::Closed(_) => ReservationStatus::Lapsed,
            }
        }
        None => (within(LEDGER_WAIT, without_turn(&app, item, &line, buyer)).await?)
            .ok_or(Refusal::NotFound("you have not entered this draw".into()))?,
    };
    Ok(reply(status, definition, &line, buyer))
}

async fn without_turn(
    app: &App,
    item: ItemId,
    line: &Line,
    buyer: &BuyerId,
) -> sqlx::Result<Option<ReservationStatus>> {
    let Some(entries_hash) = line.entries_hash else {
        let entry = sqlx::query("SELECT FROM entrants WHERE item_id = $1 AND buyer = $2");
        let entry = entry.bind(item).bind(buyer).fetch_optional(&app.ledger);
        return Ok(entry.await?.map(|_| ReservationStatus::Entered));
    };
    let entry = Mask::of(line).entry(buyer);
    let place = place_of(&app.ledger, line, entries_hash, entry).await?;
    Ok(place.map(|place| ReservationStatus::Waitlisted {
        position: place - line.called + 1,
    }))
}
