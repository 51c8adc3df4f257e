//! Payment notices, signed as the Standard Webhooks specification says.

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{Api, PAYMENT_SECRET, Reply, TestApp, now_ms, send};

/// The `webhook-signature` of a message. `timestamp` is in epoch seconds.
pub fn sign_payment(secret: &str, id: &str, timestamp: i64, body: &str) -> String {
    let key = BASE64_STANDARD
        .decode(secret.trim_start_matches("whsec_"))
        .expect("a base64 key");
    let tag = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, &key),
        format!("{id}.{timestamp}.{body}").as_bytes(),
    );
    format!("v1,{}", BASE64_STANDARD.encode(tag))
}

impl Api {
    /// A signed `POST /payments` with any body.
    pub async fn notify_payment(&self, notice: &Value) -> Reply {
        let (id, timestamp) = (format!("msg_{}", rand::random::<u64>()), now_ms() / 1000);
        let body = notice.to_string();
        let request = self
            .request(Method::POST, "/payments")
            .header("content-type", "application/json")
            .header(
                "webhook-signature",
                sign_payment(PAYMENT_SECRET, &id, timestamp, &body),
            )
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp);
        send(request.body(body)).await
    }

    /// Pays the whole amount of an order, as `won` or `GET /orders` gave it.
    pub async fn pay(&self, payment_id: &str, order: &Value) -> Reply {
        let notice = json!({"paymentId": payment_id, "orderSn": order["orderSn"], "amount": order["amount"]});
        self.notify_payment(&notice).await
    }
}

impl TestApp {
    /// [`Api::pay`] at the first `order-svc`.
    pub async fn pay(&self, payment_id: &str, order: &Value) -> Reply {
        self.order[0].api().pay(payment_id, order).await
    }
}
