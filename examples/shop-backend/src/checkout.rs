//! 2. At checkout, take the order from seckill, never from the browser.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, State},
    http::{HeaderMap, Method, StatusCode},
};
use serde::Deserialize;

use crate::{Answer, Failure, Purchase, Shop, Stage, TRY_LATER, login::customer, reply_to};

const NO_SUCH_ORDER: Failure = (StatusCode::NOT_FOUND, "you have no such order");

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkout {
    order_sn: String,
}

pub fn reference_of(order_sn: &str) -> String {
    format!("flash-{order_sn}")
}

pub async fn check_out(
    State(shop): State<Arc<Shop>>,
    headers: HeaderMap,
    Json(Checkout { order_sn }): Json<Checkout>,
) -> Answer<Purchase> {
    let customer = customer(&shop, &headers)?;
    // It goes into a path.
    if !order_sn.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Err(NO_SUCH_ORDER);
    }
    let reply = reply_to(shop.seckill(Method::GET, &format!("/shop/orders/{order_sn}"))).await?;
    let order = &reply["data"];
    match reply["reason"].as_str() {
        Some("ok") if order["memberId"] == customer && order["test"] == false => {}
        Some("ok" | "not_found" | "bad_request") => return Err(NO_SUCH_ORDER),
        _ => return Err(TRY_LATER),
    }
    if order["status"] != "unpaid" {
        return Err((StatusCode::CONFLICT, "this order cannot be paid any more"));
    }

    // A real shop now asks its provider for a payment that lapses at the order's `payBy`.
    let text = |field: &str| order[field].as_str().map(str::to_owned).ok_or(TRY_LATER);
    let purchase = Purchase {
        reference: reference_of(&text("orderSn")?),
        customer,
        order_sn: text("orderSn")?,
        amount: text("amount")?,
        stage: Stage::AwaitingPayment,
        refunds: Vec::new(),
    };
    let purchases = &mut shop.database.lock().purchases;
    let entry = purchases.entry(purchase.reference.clone());
    Ok(Json(entry.or_insert(purchase).clone()))
}

pub async fn show(
    State(shop): State<Arc<Shop>>,
    headers: HeaderMap,
    Path(reference): Path<String>,
) -> Answer<Purchase> {
    let customer = customer(&shop, &headers)?;
    let purchase = shop.database.lock().purchases.get(&reference).cloned();
    let own = purchase.filter(|purchase| purchase.customer == customer);
    own.map(Json).ok_or(NO_SUCH_ORDER)
}
