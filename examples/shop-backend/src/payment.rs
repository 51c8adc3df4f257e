//! 3. Relay the payment provider's notice, signed as Standard Webhooks.

use std::sync::Arc;

use aws_lc_rs::hmac;
use axum::{
    Json,
    body::Bytes,
    extract::State,
    http::{HeaderMap, Method, StatusCode},
};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::json;

use crate::{Answer, Failure, Shop, TRY_LATER, reply_to};

/// Every provider has its own form. This one signs the body with HMAC-SHA256, in hex.
#[derive(Deserialize)]
struct Notice {
    id: String,
    reference: String,
    amount: String,
}

/// It succeeds only once seckill has the payment, so that until then the provider sends it again.
pub async fn relay(State(shop): State<Arc<Shop>>, headers: HeaderMap, body: Bytes) -> Answer {
    let notice = verified(&shop, &headers, &body)?;
    let purchase = shop
        .database
        .lock()
        .purchases
        .get(&notice.reference)
        .cloned();
    let purchase = purchase.ok_or((StatusCode::NOT_FOUND, "no such purchase"))?;

    // The provider's id makes a repeat harmless. Shipping and tax would go in `charged`.
    let body = json!({
        "paymentId": notice.id,
        "orderSn": purchase.order_sn,
        "amount": notice.amount,
        "reference": notice.reference,
    })
    .to_string();
    let (id, timestamp) = (
        uuid::Uuid::new_v4().to_string(),
        chrono::Utc::now().timestamp(),
    );
    let key = shop.settings.payment_secret.trim_start_matches("whsec_");
    let key = BASE64_STANDARD.decode(key).map_err(|_| TRY_LATER)?;
    let signature = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, &key),
        format!("{id}.{timestamp}.{body}").as_bytes(),
    );
    let request = (shop.seckill(Method::POST, "/payments"))
        .header("content-type", "application/json")
        .header("webhook-id", id)
        .header("webhook-timestamp", timestamp)
        .header(
            "webhook-signature",
            format!("v1,{}", BASE64_STANDARD.encode(signature)),
        );

    // `paid` or `refund_due`: either way the event feed says what to do next.
    let reply = reply_to(request.body(body)).await?;
    match reply["reason"].as_str() {
        Some("ok") => Ok(Json(json!({"status": reply["data"]["status"]}))),
        _ => Err(TRY_LATER),
    }
}

fn verified(shop: &Shop, headers: &HeaderMap, body: &[u8]) -> Result<Notice, Failure> {
    let key = hmac::Key::new(hmac::HMAC_SHA256, shop.settings.provider_secret.as_bytes());
    (headers.get("provider-signature"))
        .and_then(|signature| hex::decode(signature).ok())
        .filter(|signature| hmac::verify(&key, body, signature).is_ok())
        .ok_or((StatusCode::UNAUTHORIZED, "wrong signature"))?;
    serde_json::from_slice(body).map_err(|_| (StatusCode::BAD_REQUEST, "not a notice"))
}
