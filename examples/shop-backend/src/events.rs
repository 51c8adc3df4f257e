//! 4. Follow the event feed: it, and nothing else, says what to ship and what to pay back.

use std::{sync::Arc, time::Duration};

use axum::http::Method;
use serde_json::Value;

use crate::{Database, Shop, Stage, checkout::reference_of, reply_to};

pub async fn follow(shop: Arc<Shop>) {
    loop {
        let after = shop.database.lock().cursor.clone();
        let request = shop.seckill(Method::GET, "/shop/events");
        let page = reply_to(request.query(&[("after", after)])).await;
        let page = page.unwrap_or_default();
        if let (Some(events), Some(next)) = (page["data"].as_array(), page["next"].as_str()) {
            // One transaction for the work and the cursor, so that each event counts once.
            let mut database = shop.database.lock();
            events.iter().for_each(|event| apply(&mut database, event));
            database.cursor = next.to_owned();
        } else {
            eprintln!("cannot read the event feed: {}", page["msg"]);
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

fn apply(database: &mut Database, event: &Value) {
    let data = &event["data"];
    let reference = reference_of(data["orderSn"].as_str().unwrap_or_default());
    // An order that never came to checkout is none of the shop's business.
    let Some(purchase) = database.purchases.get_mut(&reference) else {
        return;
    };
    match event["type"].as_str() {
        Some("order.paid") => purchase.stage = Stage::ToShip,
        Some("order.closed") => purchase.stage = Stage::Closed,
        // Once the provider has paid it back: POST /shop/refunds/{paymentId}/done.
        Some("payment.refund_due") => {
            (purchase.refunds).extend(data["paymentId"].as_str().map(str::to_owned))
        }
        _ => {}
    }
}
