//! A payment, as stored and as the shop sees it.

use std::str::FromStr;

use common::{
    ids::{BuyerId, Invalid, KillId, SessionId, SkuId, from_text_or_number},
    money::{Currency, Money, Shown},
    time::Millis,
};
use serde::{Deserialize, Deserializer, Serialize};
use sqlx::PgExecutor;

/// A name that the shop chose: of a payment, or of an order.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, sqlx::Type, utoipa::ToSchema)]
#[sqlx(transparent)]
pub struct ShopId(pub String);

impl FromStr for ShopId {
    type Err = Invalid;
    fn from_str(text: &str) -> Result<Self, Invalid> {
        if (1..=255).contains(&text.len()) && !text.contains(char::is_control) {
            Ok(Self(text.to_owned()))
        } else {
            Err(Invalid("1 to 255 bytes of text without control characters"))
        }
    }
}

impl<'de> Deserialize<'de> for ShopId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text_or_number(deserializer)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, sqlx::Type, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "refund_cause", rename_all = "snake_case")]
pub enum RefundCause {
    /// The order had expired.
    Late,
    Cancelled,
    WrongAmount,
    PaidAlready,
    UnknownOrder,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PaymentStatus {
    Paid,
    RefundDue,
}

/// A row of `payments`.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct PaymentRow {
    pub id: i64,
    received_at: Millis,
    payment_id: ShopId,
    order_sn: ShopId,
    amount: Money,
    charged: Option<Money>,
    reference: Option<ShopId>,
    pub cause: Option<RefundCause>,
    paid_back_at: Option<Millis>,
    session_id: Option<SessionId>,
    sku_id: Option<SkuId>,
    buyer: Option<BuyerId>,
    test: bool,
}

#[derive(Debug, Clone, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Payment {
    payment_id: ShopId,
    order_sn: ShopId,
    status: PaymentStatus,
    /// Why a refund is due.
    cause: Option<RefundCause>,
    amount: Shown,
    charged: Option<Shown>,
    currency: &'static str,
    reference: Option<ShopId>,
    /// Null for an unknown order, as `memberId` is.
    kill_id: Option<KillId>,
    member_id: Option<BuyerId>,
    /// The order is from a rehearsal.
    test: bool,
    receive_time: Millis,
    /// When the shop said that it had paid the money back.
    paid_back_time: Option<Millis>,
}

impl PaymentRow {
    pub async fn find(ledger: impl PgExecutor<'_>, id: &ShopId) -> sqlx::Result<Option<Self>> {
        sqlx::query_as("SELECT * FROM payments WHERE payment_id = $1")
            .bind(id)
            .fetch_optional(ledger)
            .await
    }

    pub fn show(self, currency: Currency) -> Payment {
        Payment {
            payment_id: self.payment_id,
            order_sn: self.order_sn,
            status: (self.cause).map_or(PaymentStatus::Paid, |_| PaymentStatus::RefundDue),
            cause: self.cause,
            amount: currency.show(self.amount),
            charged: self.charged.map(|charged| currency.show(charged)),
            currency: currency.code(),
            reference: self.reference,
            kill_id: (self.session_id.zip(self.sku_id))
                .map(|(session, sku)| KillId { session, sku }),
            member_id: self.buyer,
            test: self.test,
            receive_time: self.received_at,
            paid_back_time: self.paid_back_at,
        }
    }
}
