//! Step 1: everything that can be refused without I/O. Nearly all of a crowd ends here.

use std::sync::Arc;

use axum::http::HeaderMap;
use common::{ids::KillId, reply::Refusal, time::Millis, token::Buyer};

use super::{lapses, request::Wish};
use crate::{
    App, admission,
    catalog::{Item, Live, Phase, Sale},
    gate::Ask,
};

/// A request that has to go to the gate.
pub(super) struct Passed {
    pub live: Arc<Live>,
    pub kill_id: KillId,
    pub ask: Ask,
    /// Set when nothing may be sold, and the gate is asked only for the buyer's earlier order:
    /// the refusal if there is none.
    pub otherwise: Option<Refusal>,
}

pub fn no_such_item() -> Refusal {
    Refusal::NotFound("killId: no such item is on sale".into())
}

pub fn check_test_token(buyer: &Buyer, test_session: bool) -> Result<(), Refusal> {
    if buyer.test_only && !test_session {
        return Err(Refusal::Unauthorized(
            "a test token works only in test sessions".into(),
        ));
    }
    Ok(())
}

pub(super) fn screen(
    app: &App,
    wish: &Wish,
    buyer: Buyer,
    headers: &HeaderMap,
    now: Millis,
) -> Result<Passed, Refusal> {
    let snapshot = app.catalog.snapshot()?;
    let sale = snapshot
        .get(&wish.kill_id.session)
        .ok_or_else(no_such_item)?;
    let item = sale.item(wish.kill_id.sku).ok_or_else(no_such_item)?;
    check_test_token(&buyer, sale.definition.test)?;

    let mut otherwise = closure(sale, now)?;
    if otherwise.is_none() {
        let pass = wish.pass.as_deref();
        otherwise = admission::check_turn(app, sale, (item.id, &buyer.id), pass, now)?;
    }
    let num = if otherwise.is_none() {
        admission::check_eligibility(app, &sale.definition, headers, now)?;
        if sale.live.barred.holds(item.id, &buyer.id) {
            return Err(lapses::refusal(sale.definition.mode));
        }
        check_terms(item, wish)?
    } else {
        0
    };

    // A winner's retry must get the order, so only those known not to have won are refused here.
    sale.live.note_asked();
    if let Some(view) = &*sale.live.view.load() {
        let refusal = match &otherwise {
            Some(refusal) => view.closed.then(|| refusal.clone()),
            None => view.is_sold_out(item.id).then(|| Refusal::SoldOut {
                may_return: !view.paid_up.contains(&item.id),
            }),
        };
        if let Some(refusal) = refusal.filter(|_| view.rules_out(item.id, &buyer.id)) {
            return Err(refusal);
        }
    }

    if otherwise.is_none() && !app.relay.is_up() {
        otherwise = Some(super::batch::unavailable());
    }
    let num = if otherwise.is_none() { num } else { 0 };
    Ok(Passed {
        live: sale.live.clone(),
        kill_id: wish.kill_id,
        ask: Ask {
            item: item.id,
            buyer: buyer.id,
            num,
            price: item.price,
        },
        otherwise,
    })
}

/// Why the session sells nothing any more, if so.
fn closure(sale: &Sale, now: Millis) -> Result<Option<Refusal>, Refusal> {
    let definition = &sale.definition;
    match definition.phase(now) {
        Phase::Upcoming => Err(Refusal::NotStarted {
            start: definition.start_time,
            now,
        }),
        Phase::Ended => Ok(Some(Refusal::Ended)),
        Phase::Live => Ok(definition.stopped.then_some(Refusal::Stopped)),
    }
}

/// Checks the code and the limit, and returns the units to ask for.
fn check_terms(item: &Item, wish: &Wish) -> Result<i32, Refusal> {
    match &wish.key {
        None => return Err(Refusal::field("key", "missing; send the item's randomCode")),
        Some(key) if *key != item.random_code => return Err(Refusal::WrongKey),
        Some(_) => {}
    }
    let num = i32::try_from(wish.num)
        .ok()
        .filter(|num| *num <= item.limit);
    num.ok_or(Refusal::OverLimit { limit: item.limit })
}
