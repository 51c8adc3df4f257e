//! A login that believes anyone, and a payment that takes no money.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use aws_lc_rs::hmac;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use common::http::{Json, bearer};
use common::ids::{BuyerId, OrderSn};
use common::reply::{Refusal, Reply};
use common::time::Millis;
use serde::Deserialize;
use serde_json::{Value, json};

use super::proxy::relay;
use super::{Demo, unavailable};
use crate::client::join;

const TOKEN_LIFETIME: Duration = Duration::from_hours(1);

#[derive(Deserialize)]
pub struct Login {
    name: BuyerId,
}

pub async fn log_in(
    State(demo): State<Arc<Demo>>,
    Json(Login { name }): Json<Login>,
) -> Result<Reply<'static, Value>, Refusal> {
    // The prefix keeps a visitor from becoming a buyer of the shop's own.
    let buyer = format!("demo-{}", name.as_str()).parse::<BuyerId>();
    let buyer = buyer.map_err(|_| Refusal::field("name", "too long"))?;
    let token = demo
        .signer
        .sign(buyer.as_str(), Millis::now() + TOKEN_LIFETIME);
    Ok(Reply::ok(json!({"token": token})))
}

pub struct PaymentKey(hmac::Key);

impl PaymentKey {
    pub fn new(secret: &str) -> Result<Self> {
        let first = secret.split(',').next().unwrap_or_default().trim();
        let key = (first.strip_prefix("whsec_"))
            .and_then(|key| BASE64_STANDARD.decode(key).ok())
            .context("SECKILL_PAYMENT_SECRET must be whsec_ followed by base64")?;
        Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, &key)))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkout {
    order_sn: OrderSn,
}

/// Pays one of the caller's own orders in full.
pub async fn pay(
    State(demo): State<Arc<Demo>>,
    headers: HeaderMap,
    Json(Checkout { order_sn }): Json<Checkout>,
) -> Result<Response, Refusal> {
    let (http, order_url) = (&demo.client.http, &demo.client.order_url);
    let order = http.get(join(order_url, &format!("/orders/{order_sn}")));
    let order = order
        .bearer_auth(bearer(&headers).unwrap_or_default())
        .send();
    let order = order.await.map_err(unavailable)?;
    if !order.status().is_success() {
        return relay(order).await;
    }
    let order: Value = order.json().await.map_err(unavailable)?;

    // One id per order, so that a second click is a repeat and not a second payment.
    let (id, timestamp) = (format!("demo-{order_sn}"), Millis::now().0 / 1000);
    let body = json!({"paymentId": id, "orderSn": order_sn, "amount": order["data"]["amount"]});
    let signed = format!("{id}.{timestamp}.{body}");
    let signature = BASE64_STANDARD.encode(hmac::sign(&demo.payment_key.0, signed.as_bytes()));
    let notice = (http.post(join(order_url, "/payments")))
        .header(header::CONTENT_TYPE, "application/json")
        .header("webhook-id", id)
        .header("webhook-timestamp", timestamp)
        .header("webhook-signature", format!("v1,{signature}"))
        .body(body.to_string());
    relay(notice.send().await.map_err(unavailable)?).await
}
