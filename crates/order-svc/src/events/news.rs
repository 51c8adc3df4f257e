//! The kinds of event, and recording them.

use common::{
    ids::{KillId, SessionId, SkuId},
    order::Order,
    time::Millis,
};
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use crate::payments::Payment;

/// The `data` of one type of event.
pub trait News: Serialize {
    const TYPE: EventType;
}

macro_rules! event_types {
    ($($variant:ident $name:literal $news:ty,)*) => {
        #[derive(Debug, Clone, Copy, Serialize, sqlx::Type, ToSchema)]
        #[sqlx(type_name = "event_type")]
        pub enum EventType {
            $(#[serde(rename = $name)] #[sqlx(rename = $name)] $variant,)*
        }

        $(impl News for $news {
            const TYPE: EventType = EventType::$variant;
        })*

        /// Describes `data` in the API's description.
        #[derive(Serialize, ToSchema)]
        #[serde(untagged)]
        #[allow(dead_code, clippy::large_enum_variant, reason = "only its schema is used")]
        pub enum EventData {
            $($variant($news),)*
        }
    };
}

event_types! {
    OrderPaid "order.paid" PaidOrder,
    OrderClosed "order.closed" ClosedOrder,
    RefundDue "payment.refund_due" Payment,
    SessionClosed "session.closed" ClosedSession,
}

#[derive(Serialize, ToSchema)]
pub struct PaidOrder {
    #[serde(flatten)]
    pub order: Order,
    pub payment: Payment,
}

#[derive(Serialize, ToSchema)]
pub struct ClosedOrder {
    #[serde(flatten)]
    pub order: Order,
    /// False only for a refund without `restock`.
    pub restocked: bool,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClosedSession {
    pub promotion_session_id: SessionId,
    pub name: String,
    pub end_time: Millis,
    pub items: Vec<ItemOutcome>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ItemOutcome {
    pub kill_id: KillId,
    pub sku_id: SkuId,
    pub seckill_count: i32,
    pub sold: i32,
    pub unsold: i32,
}

/// Call it in the transaction that makes the news true.
pub async fn record<N: News>(
    ledger: &mut PgConnection,
    news: impl IntoIterator<Item = N>,
) -> sqlx::Result<()> {
    let payloads = news.into_iter().map(|news| serde_json::to_string(&news));
    let payloads: Vec<String> =
        (payloads.collect::<Result<_, _>>()).map_err(|error| sqlx::Error::Encode(error.into()))?;
    if !payloads.is_empty() {
        sqlx::query("INSERT INTO events (type, size, payloads) VALUES ($1, cardinality($2), $2)")
            .bind(N::TYPE)
            .bind(payloads)
            .execute(ledger)
            .await?;
    }
    Ok(())
}
