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
    /// So many, and none that is live.
    Closed(i64),
}

pub(super) async fn ordered(app: &App, item: ItemId, buyer: &BuyerId) -> sqlx::Result<Ordered> {
    // Without a live order, all that are counted are closed.
    let query = sqlx::query_as(
        "SELECT status IN ('unpaid', 'paid') AS live, order_sn, num, count(*) OVER ()
         FROM shelf_view WHERE item_id = $1 AND buyer = $2
            AND shelf = (SELECT shelf FROM sessions s JOIN items i ON i.session_id = s.id
                         WHERE i.id = $1)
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
