//! Editing items while they sell.

use e2e::{Sale, TestApp, eventually, eventually_eq};
use serde_json::{Value, json};

use super::{item_path, listed, session_path, small_app};

async fn wait_for_units(app: &TestApp, sale: &Sale, expected: [i64; 4]) {
    let units = async || {
        let item = app.item(sale).await;
        json!(["available", "pending", "unpaid", "paid"].map(|field| &item[field]))
    };
    eventually_eq("the units add up", json!(expected), units).await;
}

#[tokio::test]
async fn edits_mid_sale_keep_what_is_sold() {
    let app = TestApp::builder().instances(2, 1).start().await;
    let (admin, sale) = (app.admin(), app.sale(100).await);
    let crowd = app.crowd(&sale, 60).await;
    crowd.expect(&[("won", 60)]);
    app.pay("p-1", crowd.0[0].1.data()).await.expect("ok");
    let edit = async |patch: Value| admin.patch(&item_path(&sale), &patch).await;

    let rename = json!({"name": "Renamed"});
    admin
        .patch(&session_path(&sale), &rename)
        .await
        .expect("ok");
    let picture = edit(json!({"skuInfo": {"skuDefaultImg": "/new.jpg"}})).await;
    assert_eq!(picture.expect("ok")["randomCode"], sale.key);
    let other = app.seckill[1].api();
    let info = async || sale.listed(&other).await["skuInfo"].clone();
    let merged = json!({"skuName": "Kettle", "skuDefaultImg": "/new.jpg"});
    eventually_eq("the other instance shows it", merged, info).await;
    wait_for_units(&app, &sale, [40, 0, 59, 1]).await;

    edit(json!({"seckillCount": 150})).await.expect("ok");
    wait_for_units(&app, &sale, [90, 0, 59, 1]).await;
    let too_low = edit(json!({"seckillCount": 50})).await;
    too_low.expect("conflict");
    assert!(too_low.msg().contains("60"), "{too_low:?}");
    let crowd = app.crowd(&sale, 100).await;
    crowd.expect(&[("won", 90), ("sold_out", 10)]);
}

#[tokio::test]
async fn a_total_lowered_under_a_crowd_is_never_exceeded() {
    let builder = TestApp::builder().instances(1, 1);
    let app = builder.env("SECKILL_BATCH_LIMIT", 5).prepare().await;
    app.seckill[0].start().await;
    let (admin, sale) = (app.admin(), app.sale(200).await);
    let lower = async |total: i64| {
        let patch = json!({"seckillCount": total});
        admin.patch(&item_path(&sale), &patch).await
    };
    let edits = async {
        let granted = async || app.item(&sale).await["pending"] == 200;
        eventually("every unit is granted", granted).await;
        lower(150).await.expect("ok");
        // The rest race with the verdicts.
        let mut total = 150;
        let racing = async {
            while total > 50 && lower(total - 1).await.reason() == "ok" {
                total -= 1;
            }
        };
        tokio::join!(app.order[0].start(), racing);
        total
    };
    let (crowd, total) = tokio::join!(app.crowd(&sale, 200), edits);

    assert_eq!(crowd.count("won") as i64, total, "{:?}", crowd.tally());
    assert_eq!(app.count("SELECT count(*) FROM orders").await, total);
    wait_for_units(&app, &sale, [0, 0, total, 0]).await;
}

#[tokio::test]
async fn a_purchase_in_flight_at_an_old_price_is_refused() {
    let app = TestApp::builder().instances(1, 1).prepare().await;
    app.seckill[0].start().await;
    let (buyer, sale) = (app.buyer("ann"), app.sale(1).await);
    let edit = async {
        wait_for_units(&app, &sale, [0, 1, 0, 0]).await;
        let patch = json!({"seckillPrice": "19.90"});
        app.admin()
            .patch(&item_path(&sale), &patch)
            .await
            .expect("ok");
        app.order[0].start().await;
    };
    tokio::join!(buyer.kill(&sale), edit).0.expect("conflict");
    wait_for_units(&app, &sale, [1, 0, 0, 0]).await;
}

#[tokio::test]
async fn items_come_and_go_mid_sale() {
    let app = small_app().await;
    let (admin, first) = (app.admin(), app.sale(1).await);
    let items = format!("{}/items", session_path(&first));
    let item = |sku: u32, sort: i32| json!({"skuId": sku, "seckillPrice": 5, "seckillCount": 2, "seckillSort": sort});
    let more = json!({"items": [item(7, 1), item(8, -1), item(9, -1)]});
    assert_eq!(admin.post(&items, &more).await.expect("ok")["total"], 7);
    admin.post(&items, &more).await.expect("conflict");
    let skus = listed(&admin, &format!("{items}?"), "skuId").await;
    assert_eq!(skus, ["8", "9", &first.sku_id, "7"]);

    let kill_id = format!("{}-7", first.session_id);
    let added = Sale::read(&admin, &kill_id).await;
    added.wait_until_listed(&app.public()).await;
    assert!(app.item(&added).await["problem"].is_string());
    let ann = app.buyer("ann");
    let order = ann.kill(&added).await.expect("won");
    ann.cancel(&order).await.expect("ok");
    admin.delete(&item_path(&added)).await.expect("ok");

    let shown = async || added.listed(&app.public()).await;
    eventually_eq("it leaves the listings", Value::Null, shown).await;
    ann.kill(&added).await.expect("not_found");
    assert_eq!(ann.get_order(&order).await.expect("ok")["killId"], kill_id);

    let again = json!({"items": [item(7, 1)]});
    admin.post(&items, &again).await.expect("ok");
    let added = Sale::read(&admin, &kill_id).await;
    added.wait_until_listed(&app.public()).await;
    ann.kill(&added).await.expect("won");
    wait_for_units(&app, &added, [1, 0, 1, 0]).await;
}
