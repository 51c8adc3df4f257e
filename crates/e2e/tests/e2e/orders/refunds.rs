//! Refunding an order, and paying back what bought nothing.

use futures::future::join_all;
use serde_json::{Value, json};

use super::desk::{Desk, shop_path};

#[tokio::test]
async fn a_refund_restocks_or_lowers_the_total() {
    let desk = Desk::open().await;
    let (item, shop) = (desk.stock(6).await, desk.shop());
    let (returned, broken) = (
        desk.buy(item, "ann", 2).await,
        desk.buy(item, "bob", 3).await,
    );
    let [restock, write_off] =
        [&returned, &broken].map(|order| format!("{}/refund", shop_path(order)));
    shop.post(&restock, &Value::Null).await.expect("conflict");
    desk.pay("p-1", &returned).await.expect("ok");
    desk.pay("p-2", &broken).await.expect("ok");
    shop.post(&restock, &json!({"reStock": true}))
        .await
        .expect("bad_request");

    let body = json!({"restock": true});
    for reply in join_all((0..4).map(|_| shop.post(&restock, &body))).await {
        assert_eq!(reply.expect("ok")["status"], "refunded");
    }
    assert_eq!(desk.units(item).await, (6, 3, 3));
    assert_eq!(desk.count("SELECT revision FROM sessions").await, 1);

    for _ in 0..2 {
        shop.post(&write_off, &Value::Null).await.expect("ok");
    }
    assert_eq!(desk.units(item).await, (3, 0, 0));
    assert_eq!(desk.count("SELECT revision FROM sessions").await, 2);
    let log: Vec<Value> = sqlx::query_scalar("SELECT body FROM entries WHERE seq > 3 ORDER BY seq")
        .fetch_all(&desk.db)
        .await
        .unwrap();
    let closing =
        json!({"order_sn": broken["orderSn"], "item_id": item.id, "buyer": "bob", "num": 3});
    assert_eq!(
        log,
        [
            json!({"totals": [{"item_id": item.id, "by": -3}]}),
            json!({"closed": [closing]})
        ]
    );

    let events = desk.events().await;
    let restocked: Vec<_> = events[2..]
        .iter()
        .map(|event| event["data"]["restocked"].clone())
        .collect();
    assert_eq!(restocked, [true, false]);
    assert_eq!(
        desk.count("SELECT count(paid_back_at) FROM payment_view")
            .await,
        2
    );
    desk.buyer("bob").cancel(&broken).await.expect("conflict");
    desk.buy(item, "bob", 3).await;
}

#[tokio::test]
async fn refunds_stay_due_until_they_are_done() {
    let desk = Desk::open().await;
    let (order, shop) = (desk.buy(desk.stock(1).await, "ann", 1).await, desk.shop());
    for id in ["good", "a/1", "b", "c"] {
        desk.pay(id, &order).await.expect("ok");
    }
    let ids = |page: &e2e::Reply| -> Vec<Value> {
        page.expect("ok")
            .as_array()
            .unwrap()
            .iter()
            .map(|due| due["paymentId"].clone())
            .collect()
    };
    let first = shop.get("/shop/refunds?limit=2").await;
    assert_eq!(ids(&first), ["a/1", "b"]);
    let second = shop
        .get(&format!(
            "/shop/refunds?after={}",
            first.body["next"].as_str().unwrap()
        ))
        .await;
    assert_eq!(
        (ids(&second), &second.body["next"]),
        (vec![json!("c")], &Value::Null)
    );

    let done = async |id: &str| {
        shop.post(&format!("/shop/refunds/{id}/done"), &Value::Null)
            .await
    };
    let marked = done("a%2F1").await.expect("ok");
    assert!(marked["paidBackTime"].is_i64());
    assert_eq!(done("a%2F1").await.expect("ok"), marked);
    done("good").await.expect("conflict");
    done("unheard-of").await.expect("not_found");
    done("%00").await.expect("bad_request");
    assert_eq!(ids(&shop.get("/shop/refunds").await), ["b", "c"]);
}
