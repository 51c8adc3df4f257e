//! Finding orders and refunds.

use serde_json::{Value, json};

use super::{listed, small_app};

#[tokio::test]
async fn orders_are_found_by_every_filter() {
    let app = small_app().await;
    let (admin, sale, other) = (app.admin(), app.sale(20).await, app.sale(1).await);
    let ann = app.buyer("ann");
    let cancelled = ann.kill(&sale).await.expect("won");
    ann.cancel(&cancelled).await.expect("ok");
    let paid = ann.kill(&other).await.expect("won");
    app.pay("p-1", &paid).await.expect("ok");
    app.pay("p-2", &cancelled).await.expect("ok");
    let crowd = app.crowd(&sale, 9).await;
    crowd.expect(&[("won", 9)]);
    let number = |order: &Value| order["orderSn"].as_str().unwrap().to_owned();
    let unpaid: Vec<_> = crowd.0.iter().map(|(_, won)| number(won.data())).collect();
    let (cancelled, paid) = (vec![number(&cancelled)], vec![number(&paid)]);

    let session = format!("sessionId={}&", sale.session_id);
    for (filter, parts) in [
        (String::new(), vec![&cancelled, &paid, &unpaid]),
        ("memberId=ann&".into(), vec![&cancelled, &paid]),
        ("memberId=ann&status=paid&".into(), vec![&paid]),
        (format!("memberId=ann&{session}"), vec![&cancelled]),
        (format!("orderSn={}&", paid[0]), vec![&paid]),
        (format!("orderSn={}&{session}", paid[0]), vec![]),
        ("status=unpaid&".into(), vec![&unpaid]),
        ("status=cancelled&".into(), vec![&cancelled]),
        (session.clone(), vec![&cancelled, &unpaid]),
        (format!("{session}status=unpaid&"), vec![&unpaid]),
        (format!("{session}status=paid&"), vec![]),
    ] {
        let mut found = listed(&admin, &format!("/admin/orders?{filter}"), "orderSn").await;
        let mut expected: Vec<String> = parts.into_iter().flatten().cloned().collect();
        expected.sort_by(|one, other| other.cmp(one));
        // A session's orders come as they were decided, which need not be by number.
        if filter.starts_with(&session) {
            found.sort_by(|one, other| other.as_str().cmp(&one.as_str()));
        }
        assert_eq!(found, expected, "{filter}");
    }
    admin
        .get("/admin/orders?status=lost")
        .await
        .expect("bad_request");
    admin
        .get("/admin/orders?after=x")
        .await
        .expect("bad_request");

    let due = admin.get("/admin/refunds").await.expect("ok");
    let fields = ["paymentId", "cause", "amount", "memberId"].map(|field| &due[0][field]);
    assert_eq!(fields, ["p-2", "cancelled", "9.90", "ann"]);
    let done = app
        .shop()
        .post("/shop/refunds/p-2/done", &Value::Null)
        .await;
    done.expect("ok");
    assert_eq!(admin.get("/admin/refunds").await.expect("ok"), json!([]));
}
