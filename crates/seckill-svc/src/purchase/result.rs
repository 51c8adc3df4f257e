//! `GET /kill/result`: what became of a purchase. It changes nothing.

use std::{sync::Arc, time::Duration};

use axum::{extract::State, http::HeaderMap};
use common::{
    http::Query,
    ids::{BuyerId, KillId},
    ledger::within,
    order::{Order, OrderRow},
    reply::{Refusal, Reply},
    time::Millis,
    token::Buyer,
};
use serde::Deserialize;

use super::{Purchase, batch, line::Answer, screen::check_test_token};
use crate::{App, catalog::Live, gate::Ask};

const LEDGER_WAIT: Duration = Duration::from_secs(3);
/// For a held grant `pending` is a true answer, so the ledger gets only a moment.
const HELD_WAIT: Duration = Duration::from_millis(250);

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub(super) struct Params {
    kill_id: KillId,
}

fn no_order() -> Refusal {
    Refusal::NotFound("you have no order for this item".into())
}

/// What became of the buyer's purchase. It changes nothing.
#[utoipa::path(get, path = "/kill/result", tag = "Buying", params(Params), security(("buyer" = [])),
    responses((status = 200, description = "`won`", body = Reply<Order>),
              (status = 202, description = "`pending`: ask again"),
              (status = 404, description = "No live order so far")))]
pub(super) async fn result(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    Query(Params { kill_id }): Query<Params>,
) -> Result<Purchase, Refusal> {
    let buyer = app.verifier.verify(&headers, Millis::now())?;
    // The gate goes first, so that losers never reach Postgres and a grant is never missed
    // between the two.
    let held = match gate_question(&app, kill_id, &buyer)? {
        None => false,
        Some((live, ask)) => match batch::join(&app, &live, ask).await {
            Answer::NothingFound => return Err(no_order()),
            Answer::Refused(Refusal::AlreadyBought(_)) => false,
            Answer::Refused(unavailable) => return Err(unavailable),
            Answer::Held | Answer::Pending | Answer::Won { .. } => true,
        },
    };
    let wait = if held { HELD_WAIT } else { LEDGER_WAIT };
    match within(wait, live_order(&app, kill_id, &buyer.id, buyer.test_only)).await {
        Ok(Some(order)) => Ok(Purchase::Won(order.show(app.settings.shared.currency))),
        _ if held => Ok(Purchase::Pending),
        Ok(None) => Err(no_order()),
        Err(error) => Err(error.into()),
    }
}

/// `None` for a session that is out of play, of which only the ledger knows.
fn gate_question(
    app: &App,
    kill_id: KillId,
    buyer: &Buyer,
) -> Result<Option<(Arc<Live>, Ask)>, Refusal> {
    let snapshot = app.catalog.snapshot()?;
    let Some(sale) = snapshot.get(&kill_id.session) else {
        return Ok(None);
    };
    check_test_token(buyer, sale.definition.test)?;
    let item = sale.item(kill_id.sku).ok_or_else(no_order)?;
    sale.live.note_asked();
    if let Some(view) = &*sale.live.view.load()
        && (view.closed || view.is_sold_out(item.id))
        && view.rules_out(item.id, &buyer.id)
    {
        return Err(no_order());
    }
    let ask = Ask {
        item: item.id,
        buyer: buyer.id.clone(),
        num: 0,
        price: item.price,
    };
    Ok(Some((sale.live.clone(), ask)))
}

async fn live_order(
    app: &App,
    kill_id: KillId,
    buyer: &BuyerId,
    test_only: bool,
) -> sqlx::Result<Option<OrderRow>> {
    sqlx::query_as(
        "SELECT o.* FROM sessions s
         JOIN items i ON i.session_id = s.id AND i.sku_id = $2 AND NOT i.removed
         JOIN order_view o ON o.shelf = s.shelf AND o.buyer = $3 AND o.item_id = i.id
         WHERE s.id = $1 AND (s.test OR NOT $4) AND o.status IN ('unpaid', 'paid')",
    )
    .bind(kill_id.session)
    .bind(kill_id.sku)
    .bind(buyer)
    .bind(test_only)
    .fetch_optional(&app.ledger)
    .await
}
