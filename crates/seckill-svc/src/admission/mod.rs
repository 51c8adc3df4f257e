//! Who gets to try `/kill`: eligibility, lotteries and waiting rooms.
//!
//! A lottery and a waiting room are both a *line* in Postgres. Buyers join it (`join`), the early
//! ones are put in a random order, and turns are given in that order as the stock allows (`turns`).
//! Each instance keeps a copy of the turns (`board`), and so refuses everyone else from memory.

mod board;
mod join;
mod line;
mod lottery;
mod orders;
mod queue;
mod turns;

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    http::HeaderMap,
    routing::{get, post},
};
pub use board::{Board, follow};
use common::{
    ids::{BuyerId, ItemId, KillId},
    reply::Refusal,
    service::Life,
    time::Millis,
    token::Buyer,
};
use join::Joiner;
use queue::PassKeys;
use sqlx::PgPool;
use tokio::sync::Semaphore;

use crate::{
    App, Settings,
    catalog::{Definition, Mode, Sale},
    purchase::{check_test_token, no_such_item},
};

const LEDGER_WAIT: Duration = Duration::from_secs(5);

/// What an instance needs for all its lines.
pub struct Admission {
    joiner: Joiner,
    pass_keys: PassKeys,
    /// Anyone may read a draw, so few may at a time.
    draw_readers: Semaphore,
}

impl Admission {
    pub fn start(settings: &Settings, ledger: &PgPool, life: &Life) -> Self {
        Self {
            joiner: Joiner::start(ledger, settings.shared.limits.waiting_limit, life),
            pass_keys: PassKeys::new(settings.pass_key_rotation),
            draw_readers: Semaphore::new(2),
        }
    }
}

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route(
            "/reservations",
            get(lottery::show_reservation).post(lottery::reserve),
        )
        .route("/draws/{killId}", get(lottery::show_draw))
        .route("/queue", post(queue::ask))
}

#[derive(utoipa::OpenApi)]
#[openapi(paths(
    lottery::reservation::reserve,
    lottery::reservation::show_reservation,
    lottery::publish::show_draw,
    queue::ask
))]
pub struct Api;

/// The buyer of a call that competes for stock, unless banned or limited.
pub fn competitor(
    app: &App,
    headers: &HeaderMap,
    item: Option<KillId>,
    now: Millis,
) -> Result<Buyer, Refusal> {
    let buyer = app.verifier.identify(headers, now)?;
    app.hot_spots.note(&buyer.id, item);
    app.verifier.let_compete(&buyer, now)?;
    Ok(buyer)
}

/// Refuses a buyer who has had no turn. One whose turn is over may still be owed the order that
/// it made, so that refusal is returned instead, to be given if there is none.
pub fn check_turn(
    app: &App,
    sale: &Sale,
    (item, buyer): (ItemId, &BuyerId),
    pass: Option<&str>,
    now: Millis,
) -> Result<Option<Refusal>, Refusal> {
    let not_admitted = |why: &'static str| Refusal::NotAdmitted(why.into());
    let end = match sale.definition.mode {
        Mode::FirstCome => return Ok(None),
        Mode::Lottery => (sale.live.board)
            .read(item, |line| line.turn_end(&sale.definition, buyer))?
            .ok_or(not_admitted("you have not been drawn"))?,
        Mode::Queue => {
            let pass = pass.ok_or(not_admitted("pass: missing; wait for one at /queue"))?;
            (app.admission.pass_keys.read_pass(pass, item, buyer)?)
                .ok_or(not_admitted("pass: not valid for this buyer and item"))?
        }
    };
    Ok((now >= end).then(|| not_admitted("your turn is over")))
}

pub fn check_eligibility(
    app: &App,
    definition: &Definition,
    headers: &HeaderMap,
    now: Millis,
) -> Result<(), Refusal> {
    match &definition.rules.eligibility {
        Some(rules) => rules.admit(&app.verifier.claims(headers).unwrap_or_default(), now),
        None => Ok(()),
    }
}

/// The item that a buyer names, if it is sold in `mode`.
fn find(
    app: &App,
    kill_id: KillId,
    mode: Mode,
    buyer: &Buyer,
) -> Result<(Arc<Sale>, ItemId), Refusal> {
    let snapshot = app.catalog.snapshot()?;
    let sale = snapshot.get(&kill_id.session).ok_or_else(no_such_item)?;
    let item = sale.item(kill_id.sku).ok_or_else(no_such_item)?;
    check_test_token(buyer, sale.definition.test)?;
    if sale.definition.mode != mode {
        return Err(Refusal::Conflict(match mode {
            Mode::Queue => "killId: this item has no waiting room".into(),
            _ => "killId: this item is not sold by lottery".into(),
        }));
    }
    sale.live.note_asked();
    Ok((sale.clone(), item.id))
}
