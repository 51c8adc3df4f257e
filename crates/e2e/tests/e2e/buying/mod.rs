//! Buying, with two instances of each service.

mod bad_input;
mod crowds;
mod repeats;
mod window;

use e2e::{Sale, TestApp, eventually_eq};
use serde_json::json;

/// Waits until the gate and the ledger agree on an item, and on these figures.
async fn settles_at(app: &TestApp, sale: &Sale, available: i64, unpaid: i64) {
    let figures = async || {
        let item = app.item(sale).await;
        json!([item["available"], item["pending"], item["unpaid"]])
    };
    eventually_eq("the stock", json!([available, 0, unpaid]), figures).await;
}
