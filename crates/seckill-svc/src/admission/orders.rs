//! What a buyer in a line has ordered so far.

use common::{
    ids::{BuyerId, ItemId, OrderSn},
    ledger::within,
    order::Bought,
};

use super::LEDGER_WAIT;
use crate::{App, catalog::Mode};

pub(super) enum Ordered {
    Never,
    Live(Bought),
    /// So many, and none that is live.
    Closed(i64),
}

/// How many closed orders bar a buyer from an item. It must agree with what `/kill` tells the gate.
pub(super) fn lapse_cap(app: &App, mode: Mode) -> i64 {
    match (mode, app.settings.lapse_limit) {
        (Mode::Lottery, _) => 1,
        (_, 0) => i64::MAX,
        (_, limit) => limit.into(),
    }
}

pub(super) async fn ordered(app: &App, item: ItemId, buyer: &BuyerId) -> sqlx::Result<Ordered> {
    // One branch for each of the two partial indexes.
    let query = sqlx::query_as(
        "WITH own AS NOT MATERIALIZED (
             SELECT order_sn, num, status FROM order_view WHERE item_id = $1 AND buyer = $2
                AND shelf = (SELECT shelf FROM sessions s JOIN items i ON i.session_id = s.id
                             WHERE i.id = $1))
         SELECT true AS live, order_sn, num, 0::bigint FROM own WHERE status IN ('unpaid', 'paid')
         UNION ALL
         SELECT false, order_sn, num, count(*) OVER () FROM own WHERE status NOT IN ('unpaid', 'paid')
         ORDER BY live DESC LIMIT 1",
    );
    let query = query.bind(item).bind(buyer).fetch_optional(&app.ledger);
    let found: Option<(bool, OrderSn, i32, i64)> = within(LEDGER_WAIT, query).await?;
    Ok(match found {
        None => Ordered::Never,
        Some((true, order_sn, num, _)) => Ordered::Live(Bought { order_sn, num }),
        Some((false, .., count)) => Ordered::Closed(count),
    })
}
