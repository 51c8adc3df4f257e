//! For tests that break things: apps whose links can be cut, and waits for them to come right.

use e2e::{Builder, Sale, TestApp, eventually_eq};
use serde_json::json;

/// One of each service behind proxies. Its buyers poll faster than the rate limit allows.
pub fn fragile() -> Builder {
    let app = TestApp::builder().instances(1, 1).proxied();
    app.env("SECKILL_BUYER_RATE", 0)
}

/// The same, where `/kill` says `pending` as soon as the broker has the grant.
pub fn hasty() -> Builder {
    fragile().env("SECKILL_VERDICT_WAIT", "0s")
}

pub async fn wait_for_listed_units(app: &TestApp, sale: &Sale, units: u32) {
    for instance in app.seckill.iter().filter(|it| it.pid().is_some()) {
        let remaining = async || sale.listed(&instance.api()).await["remaining"].take();
        eventually_eq("the remaining stock", units, remaining).await;
    }
}

pub async fn wait_for_orders(app: &TestApp, count: i64) {
    let orders = async || app.count("SELECT count(*) FROM orders").await;
    eventually_eq("the number of orders", count, orders).await;
}

/// It may have to wait for a connection that a fault has left dead.
pub async fn wait_for_clean_audit(app: &TestApp) {
    let problems = async || app.admin().get("/admin/audit").await.data()["problems"].clone();
    eventually_eq("the audit's problems", json!([]), problems).await;
}
