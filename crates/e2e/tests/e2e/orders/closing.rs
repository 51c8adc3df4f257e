//! Cancelling, expiry, and their races with payment.

use e2e::{TestApp, To, eventually_eq};
use futures::future::join_all;
use serde_json::json;

use super::desk::{Desk, no_grace, order_sn, shop_path};

#[tokio::test]
async fn cancelling_returns_the_units_once() {
    let desk = Desk::open().await;
    let item = desk.stock(4).await;
    let (order, paid) = (
        desk.buy(item, "ann", 3).await,
        desk.buy(item, "bob", 1).await,
    );
    let tabs: Vec<_> = (0..8).map(|_| desk.buyer("ann")).collect();
    for reply in join_all(tabs.iter().map(|ann| ann.cancel(&order))).await {
        assert_eq!(reply.expect("ok")["status"], "cancelled");
    }
    desk.pay("p-1", &paid).await.expect("ok");
    desk.buyer("bob").cancel(&paid).await.expect("conflict");
    assert_eq!(desk.units(item).await, (4, 1, 1));
    assert_eq!(desk.event_types().await, ["order.closed", "order.paid"]);
    desk.buy(item, "ann", 3).await;
}

#[tokio::test]
async fn cancels_at_once_each_get_their_own_answer() {
    let desk = Desk::open().await;
    let items = [desk.stock(20).await, desk.stock(20).await];
    let mut orders = Vec::new();
    for n in 0..40 {
        // Two at a time, so that each instance hears of both sessions.
        let buyer = desk.buyer(n);
        let order = desk.buy(items[n / 2 % 2], &buyer.id, 1).await;
        orders.push((buyer, order));
    }
    let cancels = orders.iter().map(|(buyer, order)| buyer.cancel(order));
    for (reply, (_, order)) in join_all(cancels).await.iter().zip(&orders) {
        let answer = reply.expect("ok");
        assert_eq!(answer["orderSn"], order["orderSn"]);
        assert_eq!(answer["status"], "cancelled");
    }
    for item in items {
        assert_eq!(desk.units(item).await, (20, 0, 0));
    }
    assert_eq!(desk.events().await.len(), 40);
}

#[tokio::test]
async fn many_holds_expire_together_in_bounded_entries() {
    let desk = Desk::with(no_grace()).await;
    let (item, other) = (desk.stock(5000).await, desk.stock(1).await);
    let holds: Vec<_> = [2000, 1001]
        .into_iter()
        .chain([3; 100])
        .map(|size| item.crowd(size))
        .collect();
    for hold in &holds {
        desk.publish(hold).await;
    }
    for hold in &holds {
        desk.verdict(hold).await;
    }
    let paid = desk.order(&order_sn(&holds[0], 7)).await;
    desk.pay("p-1", &paid).await.expect("ok");
    desk.buy(other, "ann", 1).await;

    desk.age(item, "1 minute").await;
    desk.wait_for_unswept(1).await;
    assert_eq!(
        (desk.units(item).await, desk.units(other).await),
        ((5000, 1, 1), (1, 1, 0))
    );
    let largest = "SELECT max(jsonb_array_length(body -> 'closed'))::bigint FROM entries";
    assert_eq!(desk.count(largest).await, 1000);
    assert!(
        desk.count("SELECT count(body -> 'closed') FROM entries")
            .await
            <= 7
    );

    let events = desk.events().await;
    let mut closed: Vec<_> = events[1..]
        .iter()
        .map(|event| event["data"]["orderSn"].as_str())
        .collect();
    closed.sort();
    closed.dedup();
    assert_eq!((events.len(), closed.len()), (3301, 3300));
}

#[tokio::test]
async fn a_cancel_that_races_expiry_returns_the_units_once() {
    let desk = Desk::with(no_grace()).await;
    let item = desk.stock(3).await;
    let order = desk.buy(item, "ann", 3).await;
    let lock = desk.holding("SELECT FROM sessions FOR NO KEY UPDATE").await;
    desk.age(item, "1 minute").await;
    let ann = desk.buyer("ann");
    let (cancel, ()) = tokio::join!(ann.cancel(&order), async {
        desk.wait_for_blocked(2).await;
        drop(lock);
    });
    desk.wait_for_unswept(0).await;
    assert_eq!(cancel.expect("ok")["status"], desk.status(&order).await);
    assert_eq!(desk.units(item).await, (3, 0, 0));
    assert_eq!(desk.event_types().await, ["order.closed"]);
}

#[tokio::test]
async fn a_payment_that_races_expiry_has_one_winner() {
    let desk = Desk::with(no_grace()).await;

    // Expiry has picked the order and waits for its session; the payment overtakes it.
    let item = desk.stock(2).await;
    let order = desk.buy(item, "ann", 2).await;
    let lock = desk.holding("SELECT FROM sessions FOR NO KEY UPDATE").await;
    desk.age(item, "1 minute").await;
    desk.wait_for_blocked(1).await;
    assert_eq!(desk.pay("p-1", &order).await.expect("ok")["status"], "paid");
    drop(lock);
    desk.wait_for_unswept(0).await;
    assert_eq!(
        (desk.status(&order).await, desk.units(item).await),
        (json!("paid"), (2, 2, 2))
    );

    // Expiry has closed the order but not committed; the payment waits for it.
    let item = desk.stock(2).await;
    let order = desk.buy(item, "ann", 2).await;
    let lock = desk.holding("LOCK events IN SHARE MODE").await;
    desk.age(item, "1 minute").await;
    let recording = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
                     AND wait_event_type = 'Lock' AND query LIKE 'INSERT INTO events%'";
    eventually_eq("expiry's last step", 1, async || {
        desk.count(recording).await
    })
    .await;
    let (payment, ()) = tokio::join!(desk.pay("p-2", &order), async {
        desk.wait_for_blocked(2).await;
        drop(lock);
    });
    let payment = payment.expect("ok");
    assert_eq!(
        [&payment["status"], &payment["cause"]],
        ["refund_due", "late"]
    );
    assert_eq!(
        (desk.status(&order).await, desk.units(item).await),
        (json!("expired"), (2, 0, 0))
    );
}

#[tokio::test]
async fn an_order_expires_by_itself() {
    let desk = Desk::with(no_grace().env("SECKILL_PAY_WINDOW", "1ms")).await;
    let item = desk.stock(3).await;
    let order = desk.buy(item, "ann", 3).await;
    desk.wait_for_status(&order, "expired").await;
    assert_eq!(desk.units(item).await, (3, 0, 0));
    assert_eq!(
        desk.buyer("ann").cancel(&order).await.expect("ok")["status"],
        "expired"
    );
}

/// When an order was closed, by its event.
async fn closing_time(desk: &Desk, order: &serde_json::Value) -> i64 {
    desk.wait_for_status(order, "expired").await;
    let events = desk.events().await;
    let event = events
        .iter()
        .find(|event| event["data"]["orderSn"] == order["orderSn"]);
    event.unwrap()["time"].as_i64().unwrap()
}

#[tokio::test]
async fn expiry_waits_a_grace_after_the_deadline_an_outage_and_a_start() {
    const GRACE_MS: i64 = 1500;
    let builder = TestApp::builder().proxied();
    let desk = Desk::with(builder.env("SECKILL_PAY_GRACE", format!("{GRACE_MS}ms"))).await;
    let items = [
        desk.stock(1).await,
        desk.stock(1).await,
        desk.stock(1).await,
    ];
    let orders = join_all(items.map(|item| desk.buy(item, "ann", 1))).await;

    let deadline = e2e::now_ms();
    desk.age(items[0], "0s").await;
    assert!(closing_time(&desk, &orders[0]).await >= deadline + GRACE_MS);

    desk.link(To::Postgres).cut();
    for service in desk.services() {
        eventually_eq("readiness", 503, async || service.readiness().await).await;
    }
    desk.age(items[1], "1h").await;
    let back = e2e::now_ms();
    desk.link(To::Postgres).restore();
    let answers = async || desk.shop().get(&shop_path(&orders[1])).await.status;
    eventually_eq("the status of a reply", 200, answers).await;
    assert!(closing_time(&desk, &orders[1]).await >= back + GRACE_MS);

    join_all(desk.services().map(|service| service.kill())).await;
    desk.age(items[2], "1h").await;
    let started = e2e::now_ms();
    desk.order[0].start().await;
    assert!(closing_time(&desk, &orders[2]).await >= started + GRACE_MS);
}

#[tokio::test]
async fn a_notice_just_after_the_deadline_or_an_outage_is_paid() {
    let desk = Desk::with(TestApp::builder().proxied().env("SECKILL_PAY_GRACE", "10m")).await;
    let item = desk.stock(2).await;
    let (first, second) = (
        desk.buy(item, "ann", 1).await,
        desk.buy(item, "bob", 1).await,
    );
    desk.age(item, "1 second").await;
    assert_eq!(desk.pay("p-1", &first).await.expect("ok")["status"], "paid");

    desk.link(To::Postgres).cut();
    desk.age(item, "1 hour").await;
    desk.pay("p-2", &second).await.expect("unavailable");
    desk.link(To::Postgres).restore();
    let status = async || desk.pay("p-2", &second).await.data()["status"].clone();
    eventually_eq("the payment", "paid", status).await;
    assert_eq!(desk.units(item).await, (2, 2, 2));
}

#[tokio::test]
async fn a_deleted_rehearsal_is_purged_but_for_its_payments() {
    let desk = Desk::open().await;
    let (rehearsal, real) = (desk.stock(9000).await, desk.stock(1).await);
    desk.edit_session(rehearsal, "test = true").await;
    for _ in 0..4 {
        desk.decide(&rehearsal.crowd(2000)).await;
    }
    let (paid, cancelled) = (
        desk.buy(rehearsal, "ann", 1).await,
        desk.buy(rehearsal, "bob", 1).await,
    );
    let payment = desk.pay("p-1", &paid).await.expect("ok");
    desk.buyer("bob").cancel(&cancelled).await.expect("ok");
    desk.pay("p-2", &cancelled).await.expect("ok");
    desk.buy(real, "ann", 1).await;

    desk.execute(
        "INSERT INTO entrants SELECT id, n, 'b' || n FROM items, generate_series(0, total + 1999) n;
         INSERT INTO turns SELECT id, 0, now(), 'b0' FROM items;
         INSERT INTO draw_pages SELECT id, 0, '', '{0}', '' FROM items",
    )
    .await;

    desk.edit_session(rehearsal, "deleted = true").await;
    desk.buyer("ann").get_order(&paid).await.expect("not_found");
    let purged = async || {
        desk.count("SELECT count(*) FROM sessions WHERE purged")
            .await
    };
    eventually_eq("the purged sessions", 1, purged).await;
    for (rows, of_the_real_sale) in [
        ("SELECT count(*) FROM entrants", 2001),
        ("SELECT count(*) FROM turns", 1),
        ("SELECT count(*) FROM draw_pages", 1),
    ] {
        assert_eq!(desk.count(rows).await, of_the_real_sale, "{rows}");
    }
    assert_eq!(desk.count("SELECT count(*) FROM orders").await, 1);
    assert_eq!(desk.count("SELECT count(*) FROM entries").await, 1);
    assert_eq!(
        (desk.units(rehearsal).await, desk.units(real).await),
        ((9000, 0, 0), (1, 1, 0))
    );
    assert_eq!(desk.pay("p-1", &paid).await.expect("ok"), payment);
    let due = desk.shop().get("/shop/refunds").await.expect("ok");
    assert_eq!(
        (&due[0]["paymentId"], &due[0]["test"]),
        (&json!("p-2"), &json!(true))
    );
    assert!(
        desk.events().await.is_empty(),
        "a rehearsal sends no events"
    );
}
