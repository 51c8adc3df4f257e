//! `POST /payments`: the shop says that a buyer has paid.

use std::sync::Arc;

use axum::{body::Body, extract::State, http::HeaderMap};
use common::{
    http::{BODY_LIMIT, parse_json, read_body},
    ids::OrderSn,
    money::{Currency, TypedAmount},
    reply::{Refusal, Reply},
    time::Millis,
};
use serde::Deserialize;

use super::{
    Payment,
    payment::ShopId,
    settle::{Received, settle},
};
use crate::{app::App, ledger::bounded};

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PaymentNotice {
    /// Unique to this payment; a repeat gets the first answer.
    payment_id: ShopId,
    order_sn: ShopId,
    /// For the goods alone: it must equal the order's `amount`.
    amount: TypedAmount,
    /// With shipping and tax; kept and passed on.
    charged: Option<TypedAmount>,
    /// The shop's own order; kept and passed on.
    #[schema(value_type = Option<String>)]
    #[serde(default, deserialize_with = "unless_empty")]
    reference: Option<ShopId>,
}

/// Many shops write "no value" as `""`, which is no reason to turn money away.
fn unless_empty<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<ShopId>, D::Error> {
    let value = Option::<serde_json::Value>::deserialize(from)?.filter(|value| value != "");
    (value.map(ShopId::deserialize).transpose()).map_err(serde::de::Error::custom)
}

impl PaymentNotice {
    fn read(self, currency: Currency) -> Result<Received, Refusal> {
        let money = |field, TypedAmount(text)| {
            currency
                .parse(&text)
                .map_err(|cause| Refusal::field(field, cause))
        };
        let order: Option<OrderSn> = self.order_sn.0.parse().ok();
        Ok(Received {
            payment_id: self.payment_id,
            order_as_named: order.map_or(self.order_sn, |order| ShopId(order.to_string())),
            order,
            amount: money("amount", self.amount)?,
            charged: self
                .charged
                .map(|charged| money("charged", charged))
                .transpose()?,
            reference: self.reference,
        })
    }
}

/// Records a payment, which either pays for its order or must be refunded.
///
/// Signed as the Standard Webhooks specification says. Send it again until the answer is 200.
#[utoipa::path(post, path = "/payments", tag = "Shop", request_body = PaymentNotice,
    params(("webhook-id" = String, Header), ("webhook-timestamp" = i64, Header),
           ("webhook-signature" = String, Header)),
    responses((status = 200, description = "Recorded: see `status`", body = Reply<Payment>),
              (status = 401, description = "The signature or the timestamp is wrong")))]
pub async fn notify_payment(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Reply<'static, Payment>, Refusal> {
    let body = read_body(body, BODY_LIMIT).await?;
    (app.settings.payment_secret).verify(&headers, &body, Millis::now())?;
    let received = parse_json::<PaymentNotice>(&body)?.read(app.currency())?;
    // In a task of its own, so that it is recorded even if the sender hangs up.
    let settled = tokio::spawn(async move { bounded(settle(&app, received)).await }).await;
    let stopped = |_| Refusal::Unavailable("the notice was not recorded; send it again".into());
    Ok(Reply::ok(settled.map_err(stopped)??))
}
