//! From a hold in the queue to its verdict.

use e2e::eventually_eq;
use serde_json::{Value, json};

use super::desk::{Desk, order_sn};

fn causes(verdict: &Value) -> Vec<Value> {
    let rejections = verdict["rejections"].as_array().unwrap().iter();
    rejections
        .map(|rejection| rejection["cause"].clone())
        .collect()
}

#[tokio::test]
async fn a_hold_becomes_orders_and_rejections() {
    let desk = Desk::open().await;
    let (item, other) = (desk.stock(5).await, desk.stock(5).await);
    let big = "9007199254740993";
    let mut hold = item.hold(&[
        (big, 3),
        (big, 1),
        ("b", 4),
        ("c", 1),
        ("d", 3),
        ("e", 1),
        ("李\\\"", 2),
    ]);
    hold["grants"][3][4] = json!(1);
    hold["grants"][5][1] = json!(other.id);

    let verdict = desk.decide(&hold).await;
    assert_eq!(verdict["accepted"], 2);
    let expected = [
        json!({"duplicate": {"orderSn": order_sn(&hold, 0), "num": 3}}),
        json!({"over_limit": {"limit": 3}}),
        json!("price_changed"),
        json!({"too_few": {"remaining": 2}}),
        json!("unknown"),
    ];
    assert_eq!(causes(&verdict), expected);
    let kill_id = format!("{}-47", item.session);
    assert_eq!(
        desk.buyer(big).orders().await,
        [json!({
            "orderSn": order_sn(&hold, 0), "killId": kill_id, "skuId": "47",
            "promotionSessionId": item.session.to_string(), "memberId": big, "num": 3,
            "seckillPrice": "9.90", "amount": "29.70", "currency": "CNY", "status": "unpaid",
            "createTime": verdict["created_at"], "payBy": verdict["created_at"].as_i64().unwrap() + 300_000,
        })]
    );
    assert_eq!(desk.order(&order_sn(&hold, 6)).await["memberId"], "李\\\"");
    assert_eq!(
        (desk.units(item).await, desk.units(other).await),
        ((5, 5, 0), (5, 0, 0))
    );
}

#[tokio::test]
async fn a_buyer_with_an_order_hears_of_it_whatever_else_is_wrong() {
    let desk = Desk::open().await;
    let item = desk.stock(3).await;
    let order = desk.buy(item, "ann", 1).await;
    let duplicate = json!({"duplicate": {"orderSn": order["orderSn"], "num": 1}});

    // Here only the unique index objects.
    let verdict = desk.decide(&item.hold(&[("ann", 1), ("bob", 1)])).await;
    assert_eq!(
        (&verdict["accepted"], causes(&verdict)),
        (&json!(1), vec![duplicate.clone()])
    );
    // Her grant must not use up the unit that Cy wants.
    let verdict = desk.decide(&item.hold(&[("ann", 1), ("cy", 1)])).await;
    assert_eq!(
        (&verdict["accepted"], causes(&verdict)),
        (&json!(1), vec![duplicate.clone()])
    );

    desk.edit_session(item, "stopped = true").await;
    let verdict = desk.decide(&item.hold(&[("ann", 1), ("dee", 1)])).await;
    assert_eq!(causes(&verdict), [duplicate, json!("stopped")]);
    assert_eq!(desk.units(item).await, (3, 3, 0));
}

#[tokio::test]
async fn a_session_that_is_gone_sells_nothing() {
    let desk = Desk::open().await;
    for change in ["deleted = true", "retired = true"] {
        let item = desk.stock(1).await;
        desk.edit_session(item, change).await;
        assert_eq!(
            causes(&desk.decide(&item.hold(&[("ann", 1)])).await),
            ["unknown"]
        );
    }
    let mut stray = desk.stock(1).await;
    stray.session = 999;
    assert_eq!(
        causes(&desk.decide(&stray.hold(&[("ann", 1)])).await),
        ["unknown"]
    );
    assert_eq!(desk.count("SELECT count(*) FROM entries").await, 2);
    assert_eq!(desk.count("SELECT count(*) FROM orders").await, 0);
}

#[tokio::test]
async fn a_hold_delivered_to_two_consumers_at_once_is_decided_once() {
    let desk = Desk::open().await;
    let item = desk.stock(10).await;
    let hold = item.hold(&[("ann", 1), ("bob", 9)]);
    let lock = desk.holding("SELECT FROM sessions FOR NO KEY UPDATE").await;
    for _ in 0..6 {
        desk.publish(&hold).await;
    }
    desk.wait_for_blocked(2).await;
    drop(lock);

    let first = desk.verdict(&hold).await;
    for _ in 1..6 {
        assert_eq!(desk.verdict(&hold).await, first);
    }
    // Not even a cancelled order comes back to life.
    let order = json!({"orderSn": order_sn(&hold, 0)});
    desk.buyer("ann").cancel(&order).await.expect("ok");
    assert_eq!(desk.decide(&hold).await, first);
    assert_eq!(desk.count("SELECT count(*) FROM orders").await, 1);
    assert_eq!(desk.units(item).await, (10, 0, 0));
}

#[tokio::test]
async fn a_gate_that_grants_too_much_oversells_nothing() {
    let desk = Desk::open().await;
    let items = [desk.stock(1000).await, desk.stock(2500).await];
    let holds: Vec<Value> = (0..120)
        .map(|n| items[n % 2].crowd(if n < 2 { 2000 } else { 20 }))
        .collect();
    for hold in &holds {
        desk.publish(hold).await;
    }
    let mut accepted = 0;
    for hold in &holds {
        accepted += desk.verdict(hold).await["accepted"].as_i64().unwrap();
    }
    assert_eq!(accepted, 3500);
    assert_eq!(desk.units(items[0]).await, (1000, 1000, 0));
    assert_eq!(desk.units(items[1]).await, (2500, 2500, 0));
    let gapless = "SELECT count(*) FROM sessions s WHERE log_head = 60
                   AND (SELECT count(*) = 60 AND max(seq) = 60 FROM entries WHERE session_id = s.id)";
    assert_eq!(desk.count(gapless).await, 2);
}

#[tokio::test]
async fn garbage_is_dead_lettered_and_the_queue_flows_on() {
    let desk = Desk::open().await;
    let item = desk.stock(5000).await;
    let spoilt = |pointer: &str, value: Value| {
        let mut hold = item.crowd(2);
        *hold.pointer_mut(pointer).unwrap() = value;
        hold.to_string()
    };
    let garbage = [
        String::new(),
        "not JSON".to_owned(),
        "[".repeat(100_000),
        item.crowd(2001).to_string(),
        spoilt("/format", json!(2)),
        spoilt("/id", json!("0123456789abcdef0123456789ab0001")),
        spoilt("/grants/1/0", json!(0)),
        spoilt("/grants/1/2", json!("nul\0")),
        spoilt("/grants/1/3", json!(0)),
    ];
    let mut good = Vec::new();
    for message in &garbage {
        good.push(item.crowd(1));
        desk.publish(message).await;
        desk.publish(good.last().unwrap()).await;
    }
    for hold in &good {
        assert_eq!(desk.verdict(hold).await["accepted"], 1);
    }
    let dead = async || desk.queue_depth("order.seckill.order.dead").await;
    eventually_eq("the dead letters", 9, dead).await;
    assert_eq!(desk.units(item).await, (5000, 9, 0));
}

#[tokio::test]
async fn the_payment_window_starts_at_the_decision() {
    let desk = Desk::open().await;
    let mut hold = desk.stock(1).await.hold(&[("ann", 1)]);
    let now = e2e::now_ms();
    hold["id"] = json!(format!("{:012x}{:020x}", now - 600_000, 0));
    desk.decide(&hold).await;
    let order = desk.order(&order_sn(&hold, 0)).await;
    assert!(order["payBy"].as_i64().unwrap() >= now + 300_000, "{order}");
}
