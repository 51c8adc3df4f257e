//! The shop's feed.

use e2e::{TestApp, eventually_eq, eventually_some};
use serde_json::json;

use super::desk::{Desk, no_grace};

#[tokio::test]
async fn a_long_poll_hears_of_a_payment_at_another_instance() {
    let desk = Desk::open().await;
    let order = desk.buy(desk.stock(1).await, "ann", 1).await;
    let other = desk.order[1].admin();
    let empty = other.get("/shop/events?wait=0").await;
    assert_eq!(
        (empty.expect("ok"), &empty.body["next"]),
        (json!([]), &json!("0"))
    );

    let (page, payment) = tokio::join!(other.get("/shop/events?after=0&wait=50"), async {
        other.get("/shop/events?after=0&wait=1").await.expect("ok");
        desk.pay("p-1", &order).await.expect("ok")
    });
    let event = &page.expect("ok")[0];
    assert_eq!(
        [&event["id"], &event["type"], &page.body["next"]],
        ["1", "order.paid", "1"]
    );
    assert_eq!(
        [&event["data"]["orderSn"], &event["data"]["payment"]],
        [&order["orderSn"], &payment]
    );
    assert_eq!(event["data"]["status"], "paid");
    other.get("/shop/events?after=2").await.expect("conflict");
}

#[tokio::test]
async fn an_event_that_commits_late_is_not_missed() {
    let desk = Desk::open().await;
    let item = desk.stock(2).await;
    let (slow, quick) = (
        desk.buy(item, "ann", 1).await,
        desk.buy(item, "bob", 1).await,
    );
    // The payment's transaction stops after it has recorded its event.
    desk.execute(
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS
             'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
         CREATE TRIGGER stall AFTER INSERT ON events FOR EACH ROW
             WHEN (NEW.type = 'order.paid') EXECUTE FUNCTION stall()",
    )
    .await;
    let lock = desk.holding("SELECT pg_advisory_xact_lock(1)").await;
    let (payment, ()) = tokio::join!(desk.pay("p-1", &slow), async {
        desk.wait_for_blocked(1).await;
        desk.buyer("bob").cancel(&quick).await.expect("ok");
        assert_eq!(desk.event_types().await, ["order.closed"]);
        drop(lock);
    });
    payment.expect("ok");
    assert_eq!(desk.event_types().await, ["order.closed", "order.paid"]);
}

#[tokio::test]
async fn a_cursor_past_the_retention_is_told_so() {
    let desk = Desk::open().await;
    let stray = json!({"orderSn": "none", "amount": "1"});
    for id in ["p-1", "p-2", "p-3"] {
        desk.pay(id, &stray).await.expect("ok");
    }
    assert_eq!(desk.event_types().await, ["payment.refund_due"; 3]);
    desk.execute(
        "UPDATE events SET created_at = now() - interval '31 days' WHERE last_number <> 2",
    )
    .await;
    eventually_eq("the events kept", 2, async || {
        desk.count("SELECT count(*) FROM events").await
    })
    .await;

    let refusal = desk.shop().get("/shop/events?after=0").await;
    refusal.expect("conflict");
    assert!(refusal.msg().contains("after=1"), "{refusal:?}");
    for path in ["/shop/events?after=1", "/shop/events"] {
        let page = desk.shop().get(path).await.expect("ok");
        assert_eq!([&page[0]["id"], &page[1]["id"]], ["2", "3"]);
    }
    assert_eq!(desk.count("SELECT count(*) FROM refunds_due_view").await, 3);
}

#[tokio::test]
async fn a_session_closes_once_when_nothing_is_unpaid() {
    let desk = Desk::with(no_grace()).await;
    let (item, rehearsal, idle) = (
        desk.stock(10).await,
        desk.stock(1).await,
        desk.stock(1).await,
    );
    let (paid, unpaid) = (
        desk.buy(item, "ann", 3).await,
        desk.buy(item, "bob", 1).await,
    );
    desk.pay("p-1", &paid).await.expect("ok");
    desk.edit_session(rehearsal, "test = true, end_time = now()")
        .await;
    desk.edit_session(item, "end_time = now()").await;
    // Sessions close in the order of their ends, so the two above have been passed over.
    desk.edit_session(idle, "end_time = now()").await;
    let event = async |index: usize| {
        eventually_some("an event", async || desk.events().await.get(index).cloned()).await
    };
    assert_eq!(
        event(1).await["data"]["promotionSessionId"],
        idle.session.to_string()
    );

    desk.buyer("bob").cancel(&unpaid).await.expect("ok");
    let kill_id = format!("{}-47", item.session);
    let outcome =
        json!([{"killId": kill_id, "skuId": "47", "seckillCount": 10, "sold": 3, "unsold": 7}]);
    assert_eq!(event(3).await["data"]["items"], outcome);
    // The shop may have sold those seven elsewhere by now.
    assert_eq!(desk.decide(&item.crowd(1)).await["accepted"], 0);
    let types = [
        "order.paid",
        "session.closed",
        "order.closed",
        "session.closed",
    ];
    assert_eq!(desk.event_types().await, types);

    desk.edit_session(item, "end_time = now() + interval '1 hour'")
        .await;
    desk.buy(item, "cy", 1).await;
}

#[tokio::test]
async fn a_session_stays_open_for_grants_that_wait_in_the_queue() {
    let desk = Desk::with(TestApp::builder().proxied().env("SECKILL_PAY_GRACE", "2s")).await;
    let (item, witness) = (desk.stock(1).await, desk.stock(1).await);
    let overdue = desk.buy(witness, "ann", 1).await;
    desk.cut_broker().await;
    let hold = item.crowd(1);
    desk.publish(&hold).await;
    desk.edit_session(item, "end_time = now() - interval '1 minute'")
        .await;
    // Once this order has expired, more than a grace has passed.
    desk.age(witness, "-2 seconds").await;
    desk.wait_for_status(&overdue, "expired").await;

    desk.link(e2e::To::RabbitMq).restore();
    assert_eq!(desk.verdict(&hold).await["accepted"], 1);
}

#[tokio::test]
async fn a_long_poll_ends_when_the_process_drains() {
    let desk = Desk::open().await;
    let shop = desk.shop();
    let (page, status) = tokio::join!(shop.get("/shop/events?wait=50"), async {
        shop.get("/shop/events?wait=1").await.expect("ok");
        desk.order[0].terminate().await
    });
    assert_eq!(page.expect("ok"), json!([]));
    assert!(status.success());
}
