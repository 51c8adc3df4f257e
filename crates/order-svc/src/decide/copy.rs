//! Writing orders by binary COPY, the cheapest way into Postgres.

use common::time::Millis;
use sqlx::PgConnection;

use super::judge::NewOrder;

/// The signature, no flags, and no header extension.
const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const TRAILER: [u8; 2] = (-1_i16).to_be_bytes();
/// Postgres counts microseconds from the year 2000.
const POSTGRES_EPOCH: Millis = Millis(946_684_800_000);

pub async fn write_orders(
    ledger: &mut PgConnection,
    orders: &[NewOrder<'_>],
    created_at: Millis,
    pay_by: Millis,
) -> sqlx::Result<()> {
    let [created_at, pay_by] =
        [created_at, pay_by].map(|time| ((time.0 - POSTGRES_EPOCH.0) * 1000).to_be_bytes());
    let mut data = Vec::with_capacity(orders.len() * 128);
    data.extend_from_slice(HEADER);
    for order in orders {
        let fields: [&[u8]; 8] = [
            order.order_sn.0.as_bytes(),
            &order.grant.price.0.to_be_bytes(),
            &created_at,
            &pay_by,
            &order.grant.item.0.to_be_bytes(),
            &order.shelf.to_be_bytes(),
            &order.grant.num.to_be_bytes(),
            order.grant.buyer.as_str().as_bytes(),
        ];
        data.extend_from_slice(&(fields.len() as i16).to_be_bytes());
        for field in fields {
            data.extend_from_slice(&(field.len() as i32).to_be_bytes());
            data.extend_from_slice(field);
        }
    }
    data.extend_from_slice(&TRAILER);

    let mut copy = ledger
        .copy_in_raw(
            "COPY orders (order_sn, price, created_at, pay_by, item_id, shelf, num, buyer)
             FROM STDIN (FORMAT binary)",
        )
        .await?;
    copy.send(data).await?;
    copy.finish().await?;
    Ok(())
}
