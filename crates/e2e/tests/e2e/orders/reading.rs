//! Who sees which orders.

use e2e::{Buyer, TEST_JWT_SECRET, TestApp, now_ms, sign_token};
use serde_json::{Value, json};

use super::desk::{Desk, shop_path};

#[tokio::test]
async fn orders_come_newest_first_in_pages_across_shelves() {
    let desk = Desk::open().await;
    let ann = desk.buyer("ann");
    assert!(ann.orders().await.is_empty());
    let mut orders = Vec::new();
    for shelf in [2, 0, 0, 5, 1] {
        let item = desk.stock(2).await;
        desk.edit_session(item, &format!("shelf = {shelf}")).await;
        orders.insert(0, desk.buy(item, "ann", 1).await["orderSn"].clone());
        desk.buy(item, "bob", 1).await;
    }
    ann.cancel(&json!({"orderSn": orders[1]}))
        .await
        .expect("ok");

    let (mut seen, mut pages, mut after) = (Vec::new(), 0, Some(String::new()));
    while let Some(cursor) = after {
        let page = ann
            .order
            .get(&format!("/orders?limit=2&after={cursor}"))
            .await;
        let listed = page.expect("ok");
        seen.extend(
            listed
                .as_array()
                .unwrap()
                .iter()
                .map(|order| order["orderSn"].clone()),
        );
        after = page.body["next"].as_str().map(str::to_owned);
        pages += 1;
    }
    assert_eq!((seen, pages), (orders, 3));
}

#[tokio::test]
async fn an_order_is_only_its_buyers() {
    let desk = Desk::open().await;
    let (real, rehearsal) = (desk.stock(1).await, desk.stock(1).await);
    desk.edit_session(rehearsal, "test = true").await;
    let (real, rehearsed) = (
        desk.buy(real, "ann", 1).await,
        desk.buy(rehearsal, "ann", 1).await,
    );

    let token = sign_token(
        TEST_JWT_SECRET,
        &json!({"sub": "ann", "exp": now_ms() / 1000 + 3600}),
    );
    let api = desk.order[0].api();
    let test_ann = Buyer::new("ann", &token, &api, &api);
    for stranger in [&desk.buyer("bob"), &test_ann] {
        stranger.get_order(&real).await.expect("not_found");
        stranger.cancel(&real).await.expect("not_found");
    }
    assert_eq!(
        desk.buyer("ann").get_order(&real).await.expect("ok")["status"],
        "unpaid"
    );
    let listed = test_ann.orders().await;
    assert_eq!(
        (listed.len(), &listed[0]["orderSn"]),
        (1, &rehearsed["orderSn"])
    );
    test_ann.cancel(&rehearsed).await.expect("ok");
}

#[tokio::test]
async fn each_route_wants_its_own_token() {
    let shop_token = "a-token-for-the-shop-backend-and-nothing-else";
    let desk = Desk::with(TestApp::builder().env("SECKILL_SHOP_TOKEN", shop_token)).await;
    let order = desk.buy(desk.stock(1).await, "ann", 1).await;
    let (nobody, path) = (desk.order[0].api(), shop_path(&order));

    for outsider in [&nobody, &desk.buyer("ann").order] {
        for path in [&path, "/shop/refunds", "/shop/events"] {
            outsider.get(path).await.expect("unauthorized");
        }
        for path in [&format!("{path}/refund"), "/shop/refunds/p-1/done"] {
            outsider
                .post(path, &Value::Null)
                .await
                .expect("unauthorized");
        }
    }
    assert_eq!(
        nobody.bearer(shop_token).get(&path).await.expect("ok"),
        order
    );
    for outsider in [&nobody, &desk.shop()] {
        let path = path.trim_start_matches("/shop");
        outsider.get("/orders").await.expect("unauthorized");
        outsider.get(path).await.expect("unauthorized");
        outsider
            .post(&format!("{path}/cancel"), &Value::Null)
            .await
            .expect("unauthorized");
    }
}

#[tokio::test]
async fn a_bad_parameter_is_named() {
    let desk = Desk::open().await;
    let (ann, shop) = (desk.buyer("ann").order, desk.shop());
    for (api, path, field) in [
        (&ann, "/orders/123", "orderSn"),
        (&ann, "/orders?limit=0", "limit"),
        (&ann, "/orders?limit=1001", "limit"),
        (&ann, "/orders?limit=x", "limit"),
        (&ann, "/orders?after=%00", "after"),
        (
            &ann,
            "/orders?after=9223372036854775807-00000000000000000000000000000000",
            "after",
        ),
        (&shop, "/shop/orders/%ff", "orderSn"),
        (&shop, "/shop/refunds?after=x", "after"),
        (&shop, "/shop/events?after=-1", "after"),
        (&shop, "/shop/events?wait=51", "wait"),
    ] {
        let reply = api.get(path).await;
        reply.expect("bad_request");
        assert!(reply.msg().starts_with(field), "{path}: {reply:?}");
    }
}
