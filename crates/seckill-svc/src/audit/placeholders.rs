//! Placeholders that keep a buyer out, or name an order, with no live order behind them.

use std::collections::BTreeMap;

use common::ids::{BuyerId, ItemId, OrderSn, SessionId, SkuId};
use sqlx::PgConnection;

use super::{Failure, Kind, Problem};
use crate::{App, gate::Settled};

pub(super) async fn check(
    app: &App,
    ledger: &mut PgConnection,
    session: SessionId,
    problems: &mut Vec<Problem>,
) -> Result<(), Failure> {
    let mut found: BTreeMap<Option<SkuId>, (usize, BuyerId)> = BTreeMap::new();
    let mut next = Some(0);
    while let Some(at) = next
        && let Some(page) = app.gate.settled(session, at).await?
    {
        for (sku, buyer) in strays(ledger, session, &page).await? {
            found.entry(sku).or_insert((0, buyer)).0 += 1;
        }
        next = page.next;
    }
    problems.extend(found.into_iter().map(|(sku, (count, buyer))| {
        let buyer = buyer.as_str();
        let message =
            format!("placeholders that match no live order: {count}, such as that of {buyer:?}");
        match sku {
            Some(sku) => Kind::StrayPlaceholder.in_item(session, sku, message),
            None => Kind::StrayPlaceholder.in_session(session, message),
        }
    }));
    Ok(())
}

/// An order was live at the page's cursor if it still is, or was closed by a later entry.
async fn strays(
    ledger: &mut PgConnection,
    session: SessionId,
    page: &Settled,
) -> sqlx::Result<Vec<(Option<SkuId>, BuyerId)>> {
    let (items, buyers, orders, nums): (Vec<ItemId>, Vec<&BuyerId>, Vec<OrderSn>, Vec<i32>) =
        (page.placeholders.iter())
            .map(|(item, buyer, bought)| (*item, buyer, bought.order_sn, bought.num))
            .collect();
    // OFFSET keeps this one probe of the primary key each, whatever the statistics say.
    sqlx::query_as(
        "SELECT (SELECT sku_id FROM items WHERE id = p.item_id AND session_id = $1), p.buyer
         FROM unnest($3::integer[], $4::text[], $5::uuid[], $6::integer[])
                  AS p (item_id, buyer, order_sn, num)
              LEFT JOIN LATERAL (SELECT item_id, buyer, num, status FROM order_view
                                 WHERE order_sn = p.order_sn OFFSET 0) o ON true
         WHERE (o.item_id, o.buyer, o.num) IS DISTINCT FROM (p.item_id, p.buyer, p.num)
            OR o.status NOT IN ('unpaid', 'paid') AND p.order_sn NOT IN (
                SELECT c.order_sn
                FROM entries, jsonb_to_recordset(body -> 'closed') AS c (order_sn uuid)
                WHERE session_id = $1 AND seq > $2)",
    )
    .bind(session)
    .bind(page.cursor)
    .bind(items)
    .bind(buyers)
    .bind(orders)
    .bind(nums)
    .fetch_all(ledger)
    .await
}
