//! What a buyer in a line has ordered so far.

use common::{
    ids::{BuyerId, ItemId, OrderSn},
    ledger::within,
    order::Bought,
};

use super::LEDGER_WAIT;
use crate::App;

pub(super) enum Ordered {
    Never,
    Live(Bought),
    Closed,
}

pub(super) async fn ordered(app: &App, item: ItemId, buyer: &BuyerId) -> sqlx::Result<Ordered> {
    // One branch for each of the two partial indexes.
    let query = sqlx::query_as(
        "WITH own AS NOT MATERIALIZED (
             SELECT order_sn, num, status FROM order_view WHERE item_id = $1 AND buyer = $2
                AND shelf = (SELECT shelf FROM sessions s JOIN items i ON i.session_id = s.id
                             WHERE i.id = $1))
         SELECT true AS live, order_sn, num FROM own WHERE status IN ('unpaid', 'paid')
         UNION ALL SELECT false, order_sn, num FROM own WHERE status NOT IN ('unpaid', 'paid')
         ORDER BY live DESC LIMIT 1",
    );
    let query = query.bind(item).bind(buyer).fetch_optional(&app.ledger);
    let found: Option<(bool, OrderSn, i32)> = within(LEDGER_WAIT, query).await?;
    Ok(match found {
        None => Ordered::Never,
        Some((true, order_sn, num)) => Ordered::Live(Bought { order_sn, num }),
        Some((false, ..)) => Ordered::Closed,
    })
}
