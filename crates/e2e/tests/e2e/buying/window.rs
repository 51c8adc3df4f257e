//! The start, the end and the code.

use std::time::Duration;

use e2e::{Sale, SaleSpec, TestApp, eventually, eventually_some, now_ms};
use serde_json::json;

use super::settles_at;

async fn clock_reaches(moment: i64) {
    eventually("the moment comes", async || now_ms() >= moment).await;
}

#[tokio::test]
async fn early_requests_and_wrong_keys_use_nothing_up() {
    let app = TestApp::start().await;
    let sale = app
        .sale(SaleSpec::new(1).starts_in(Duration::from_hours(1)))
        .await;
    let ann = app.buyer("ann").via(&app.seckill[0]);
    let early = ann.kill(&sale).await.expect("not_started");
    assert_eq!(early["startTime"], sale.start_time);
    assert!(early["serverTime"].as_i64().unwrap() < sale.start_time);
    assert_eq!(sale.listed(&app.public()).await["randomCode"], json!(null));

    let session = format!("/admin/sessions/{}", sale.session_id);
    let start_now = json!({"startTime": now_ms() - 1});
    app.admin().patch(&session, &start_now).await.expect("ok");
    let sale = Sale::read(&app.admin(), &sale.kill_id).await;
    sale.wait_until_listed(&app.public()).await;
    let guessed = Sale {
        key: "0".repeat(32),
        ..sale.clone()
    };
    ann.kill(&guessed).await.expect("wrong_key");
    settles_at(&app, &sale, 1, 0).await;
    ann.kill(&sale).await.expect("won");
}

#[tokio::test]
async fn no_listing_from_before_the_start_outlives_it() {
    let app = TestApp::start().await;
    // On a slow machine the sale may have begun before it is listed.
    let sale = eventually_some("a sale is listed before its start", async || {
        let sale = app
            .sale(SaleSpec::new(1).starts_in(Duration::from_secs(2)))
            .await;
        (now_ms() + 500 < sale.start_time).then_some(sale)
    })
    .await;
    let (public, path) = (app.public(), format!("/sku/seckill/{}", sale.sku_id));
    // No pause, so that the last of these is made a moment before the start.
    while now_ms() < sale.start_time {
        let reply = public.get(&path).await;
        if reply.data()["randomCode"].is_null() {
            assert_eq!(reply.header("cache-control"), Some("no-store"));
        }
    }
    assert_eq!(public.get(&path).await.data()["randomCode"], sale.key);
    let current = public
        .get(&format!("/currentSeckillSkus?skuIds={}", sale.sku_id))
        .await;
    assert_eq!(current.data()[0]["randomCode"], sale.key);
    assert_eq!(current.header("cache-control"), Some("public, max-age=1"));
    assert_eq!(
        public.get("/upcomingSeckillSkus").await.expect("ok"),
        json!([])
    );
}

#[tokio::test]
async fn after_the_end_only_winners_get_more_than_ended() {
    let app = TestApp::start().await;
    let sale = app.sale(5).await;
    let [ann, bob] = ["ann", "bob"].map(|id| app.buyer(id).via(&app.seckill[0]));
    let order = ann.kill(&sale).await.expect("won");

    let (session, end) = (
        format!("/admin/sessions/{}", sale.session_id),
        now_ms() + 300,
    );
    app.admin()
        .patch(&session, &json!({"endTime": end}))
        .await
        .expect("ok");
    eventually("the instance knows the new end", async || {
        sale.listed(&app.public()).await["endTime"] != sale.end_time
    })
    .await;
    clock_reaches(end).await;
    bob.kill(&sale).await.expect("ended");
    let again = ann.kill(&sale).await.expect("already_bought");
    assert_eq!(again["orderSn"], order["orderSn"]);
    assert_eq!(ann.result(&sale).await.expect("won"), order);
}
