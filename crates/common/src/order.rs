//! An order, as stored and as buyers see it.

use serde::{Deserialize, Serialize};

use crate::{
    ids::{BuyerId, KillId, OrderSn, SessionId, SkuId},
    money::{Currency, Money, Shown},
    time::Millis,
};

/// The highest purchase limit that an item may have.
pub const MAX_NUM: i32 = 100_000;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, sqlx::Type, utoipa::ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "order_status", rename_all = "snake_case")]
pub enum OrderStatus {
    Unpaid,
    Paid,
    Cancelled,
    Expired,
    Refunded,
}

impl OrderStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unpaid => "unpaid",
            Self::Paid => "paid",
            Self::Cancelled => "cancelled",
            Self::Expired => "expired",
            Self::Refunded => "refunded",
        }
    }

    /// A live order holds its units.
    pub fn is_live(self) -> bool {
        matches!(self, Self::Unpaid | Self::Paid)
    }
}

/// A row of `order_view`.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct OrderRow {
    pub order_sn: OrderSn,
    pub session_id: SessionId,
    pub sku_id: SkuId,
    pub buyer: BuyerId,
    pub num: i32,
    pub price: Money,
    pub status: OrderStatus,
    pub created_at: Millis,
    pub pay_by: Millis,
}

#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Order {
    pub order_sn: OrderSn,
    pub kill_id: KillId,
    pub sku_id: SkuId,
    pub promotion_session_id: SessionId,
    pub member_id: BuyerId,
    pub num: i32,
    pub seckill_price: Shown,
    pub amount: Shown,
    pub currency: &'static str,
    pub status: OrderStatus,
    pub create_time: Millis,
    pub pay_by: Millis,
}

impl OrderRow {
    pub fn show(self, currency: Currency) -> Order {
        Order {
            order_sn: self.order_sn,
            kill_id: KillId {
                session: self.session_id,
                sku: self.sku_id,
            },
            sku_id: self.sku_id,
            promotion_session_id: self.session_id,
            member_id: self.buyer,
            num: self.num,
            seckill_price: currency.show(self.price),
            amount: currency.show(self.price.times(self.num)),
            currency: currency.code(),
            status: self.status,
            create_time: self.created_at,
            pay_by: self.pay_by,
        }
    }
}

/// The order that a buyer already has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bought {
    pub order_sn: OrderSn,
    pub num: i32,
}
