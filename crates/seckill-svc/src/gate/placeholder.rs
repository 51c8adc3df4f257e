//! How a buyer's claim on an item is written in Redis. It is binary, so Lua never handles an id
//! as a number, and a million winners take about 100 MB.

use common::{
    ids::{BuyerId, ItemId, OrderSn},
    order::Bought,
};
use redis::{RedisWrite, ToRedisArgs};
use uuid::Uuid;

/// An item's field in the stock hash.
pub(super) fn item_field(item: ItemId) -> [u8; 4] {
    item.0.to_be_bytes()
}

pub(super) fn read_item_field(field: &[u8]) -> Option<ItemId> {
    Some(ItemId(i32::from_be_bytes(*field.first_chunk()?)))
}

/// A placeholder's field: the item's field, then the buyer.
pub(super) struct Field<'a>(pub ItemId, pub &'a BuyerId);

impl ToRedisArgs for Field<'_> {
    fn write_redis_args<W: ?Sized + RedisWrite>(&self, out: &mut W) {
        let buyer = self.1.as_str().as_bytes();
        let mut field = [0; 4 + BuyerId::MAX_BYTES];
        field[..4].copy_from_slice(&item_field(self.0));
        field[4..4 + buyer.len()].copy_from_slice(buyer);
        out.write_arg(&field[..4 + buyer.len()]);
    }
}

pub(super) fn read_field(field: &[u8]) -> Option<(ItemId, BuyerId)> {
    let buyer = str::from_utf8(field.get(4..)?).ok()?;
    Some((read_item_field(field)?, buyer.parse().ok()?))
}

/// A placeholder's value: the order number, then the units.
pub(super) fn value(order_sn: OrderSn, num: i32) -> [u8; 20] {
    let mut value = [0; 20];
    value[..16].copy_from_slice(order_sn.0.as_bytes());
    value[16..].copy_from_slice(&num.to_be_bytes());
    value
}

pub(super) fn read_value(value: &[u8]) -> Option<Bought> {
    let (order_sn, num) = value.split_first_chunk()?;
    Some(Bought {
        order_sn: OrderSn(Uuid::from_bytes(*order_sn)),
        num: i32::from_be_bytes(num.try_into().ok()?),
    })
}

/// A winner's fingerprint, the same on every instance. A collision only costs a trip to Redis.
pub fn mark(item: ItemId, buyer: &BuyerId) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(buyer.as_str().as_bytes(), item.0.unsigned_abs().into())
}
