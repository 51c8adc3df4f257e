//! `POST /payments`.

use e2e::{PAYMENT_SECRET, TestApp, now_ms, send, sign_payment};
use futures::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use super::desk::Desk;

#[tokio::test]
async fn one_payment_pays_and_every_other_is_a_refund_due() {
    let desk = Desk::open().await;
    let item = desk.stock(9).await;
    let (order, cancelled) = (
        desk.buy(item, "ann", 3).await,
        desk.buy(item, "bob", 1).await,
    );
    desk.buyer("bob").cancel(&cancelled).await.expect("ok");
    let cause = async |id: &str, order_sn: &Value, amount: &str| {
        let payment = desk
            .pay(id, &json!({"orderSn": order_sn, "amount": amount}))
            .await
            .expect("ok");
        assert_eq!(payment["status"], "refund_due");
        payment["cause"].clone()
    };
    assert_eq!(
        cause("short", &order["orderSn"], "29.69").await,
        "wrong_amount"
    );
    assert_eq!(desk.status(&order).await, "unpaid");

    let notice = json!({"paymentId": 9007199254740993_u64, "orderSn": order["orderSn"], "amount": 29.7,
                        "charged": "35", "reference": "SO-1", "provider": "ignored"});
    let apis: Vec<_> = (0..6).map(|n| desk.order[n % 2].api()).collect();
    let replies = join_all(apis.iter().map(|api| api.notify_payment(&notice))).await;
    let paid = replies[0].expect("ok");
    assert!(replies.iter().all(|reply| reply.expect("ok") == paid));
    let fields =
        ["status", "paymentId", "amount", "charged", "reference"].map(|field| &paid[field]);
    assert_eq!(
        fields,
        ["paid", "9007199254740993", "29.70", "35.00", "SO-1"]
    );

    assert_eq!(
        cause("second", &order["orderSn"], "29.70").await,
        "paid_already"
    );
    assert_eq!(
        cause("too-late", &cancelled["orderSn"], "9.90").await,
        "cancelled"
    );
    assert_eq!(
        cause("stray", &json!("0".repeat(32)), "1").await,
        "unknown_order"
    );
    assert_eq!(
        cause("mangled", &json!("SO-17"), "1").await,
        "unknown_order"
    );
    // A known id gets its first answer, whatever comes with it.
    assert_eq!(
        cause("short", &order["orderSn"], "29.70").await,
        "wrong_amount"
    );

    assert_eq!(desk.units(item).await, (9, 3, 3));
    assert_eq!(desk.count("SELECT count(*) FROM payment_view").await, 6);
    assert_eq!(desk.count("SELECT count(*) FROM refunds_due_view").await, 5);
    assert_eq!(desk.events().await.len(), 7);
}

#[tokio::test]
async fn of_many_payments_at_once_one_pays() {
    let desk = Desk::open().await;
    let item = desk.stock(1).await;
    let order = desk.buy(item, "ann", 1).await;
    let pay = async |n: usize| desk.order[n % 2].api().pay(&format!("p-{n}"), &order).await;
    let replies = join_all((0..20).map(pay)).await;
    let paid = replies
        .iter()
        .filter(|reply| reply.expect("ok")["status"] == "paid");
    assert_eq!(paid.count(), 1);
    assert_eq!(desk.units(item).await, (1, 1, 1));
}

#[tokio::test]
async fn a_notice_needs_a_fresh_signature_by_a_known_key() {
    let new_key = "whsec_YS1uZXcta2V5LXRoYXQtdGhlLXNob3AtaXMtbW92aW5nLXRv";
    let strange_key = "whsec_YS1rZXktdGhhdC1ub2JvZHktaGFzLWV2ZXItY29uZmlndXJlZA==";
    let keys = format!("{PAYMENT_SECRET},{new_key}");
    let desk = Desk::with(TestApp::builder().env("SECKILL_PAYMENT_SECRET", keys)).await;
    let order = desk.buy(desk.stock(1).await, "ann", 1).await;
    let body =
        json!({"paymentId": "p-1", "orderSn": order["orderSn"], "amount": "9.90"}).to_string();
    let request = || {
        desk.shop()
            .request(Method::POST, "/payments")
            .body(body.clone())
    };
    let notify = async |time: i64, signature: &str| {
        let request = request()
            .header("webhook-id", "m-1")
            .header("webhook-timestamp", time);
        send(request.header("webhook-signature", signature)).await
    };
    let sign = |key, time| sign_payment(key, "m-1", time, &body);
    let now = now_ms() / 1000;

    send(request()).await.expect("unauthorized");
    for (time, signature, header) in [
        (now, sign(strange_key, now), "webhook-signature"),
        (now, sign(new_key, now - 1), "webhook-signature"),
        (
            now,
            sign_payment(new_key, "m-2", now, &body),
            "webhook-signature",
        ),
        (
            now,
            sign_payment(new_key, "m-1", now, "{}"),
            "webhook-signature",
        ),
        (
            now,
            sign(new_key, now).replace("v1,", "v2,"),
            "webhook-signature",
        ),
        (now, "v1,".to_owned(), "webhook-signature"),
        (now - 600, sign(new_key, now - 600), "webhook-timestamp"),
        (now + 600, sign(new_key, now + 600), "webhook-timestamp"),
        (i64::MIN, sign(new_key, i64::MIN), "webhook-timestamp"),
    ] {
        let reply = notify(time, &signature).await;
        reply.expect("unauthorized");
        assert!(reply.msg().starts_with(header), "{reply:?}");
    }
    assert_eq!(desk.count("SELECT count(*) FROM payments").await, 0);

    let several = format!("v1a,AAAA {} {}", sign(strange_key, now), sign(new_key, now));
    for signature in [several, sign(PAYMENT_SECRET, now)] {
        assert_eq!(notify(now, &signature).await.expect("ok")["status"], "paid");
    }
}

#[tokio::test]
async fn a_bad_notice_names_its_field_and_records_nothing() {
    let desk = Desk::open().await;
    let order = desk.buy(desk.stock(1).await, "ann", 1).await;
    let notify = async |field: &str, value: Value| {
        let mut notice = json!({"paymentId": "p-1", "orderSn": order["orderSn"], "amount": "9.90"});
        notice[field] = value;
        desk.shop().notify_payment(&notice).await
    };
    for (field, value) in [
        ("paymentId", json!("")),
        ("paymentId", json!("x".repeat(256))),
        ("paymentId", json!("nul\0")),
        ("orderSn", Value::Null),
        ("amount", json!("9.901")),
        ("amount", json!(-9.9)),
        ("amount", json!("9".repeat(25))),
        ("charged", json!([1])),
        ("reference", json!({})),
    ] {
        let reply = notify(field, value).await;
        reply.expect("bad_request");
        assert!(reply.msg().starts_with(field), "{reply:?}");
    }
    let oversized = notify("note", json!("x".repeat(70_000))).await;
    oversized.expect("too_large");
    assert_eq!(oversized.header("connection"), Some("close"));
    assert_eq!(desk.count("SELECT count(*) FROM payments").await, 0);
    assert_eq!(
        notify("reference", json!("")).await.expect("ok")["status"],
        "paid"
    );
}
