//! The upload, the product service behind it, and the settings that stop a start.

use std::time::Duration;

use e2e::{Sale, SaleSpec, TestApp, eventually, eventually_eq, now_ms};
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::path};

const EVERY_SECOND: &str = "* * * * * ?";
const DAY: Duration = Duration::from_hours(24);

fn uploads(app: &TestApp) -> usize {
    let count = |log: String| log.matches("uploaded").count();
    app.seckill
        .iter()
        .map(|instance| count(instance.log()))
        .sum()
}

async fn more_uploads(app: &TestApp) {
    let before = uploads(app);
    eventually("the upload runs again", async || uploads(app) >= before + 3).await;
}

#[tokio::test]
async fn uploading_again_mid_sale_changes_neither_stock_nor_code() {
    let app = TestApp::builder()
        .env("SECKILL_UPLOAD_CRON", EVERY_SECOND)
        .start()
        .await;
    let sale = app.sale(10).await;
    app.crowd(&sale, 6).await.expect(&[("won", 6)]);
    more_uploads(&app).await;

    assert_eq!(Sale::read(&app.admin(), &sale.kill_id).await.key, sale.key);
    app.crowd(&sale, 10)
        .await
        .expect(&[("won", 4), ("sold_out", 6)]);
}

#[tokio::test]
async fn the_upload_waits_out_the_lease_of_an_owner_that_crashed() {
    const LEASE_MS: i64 = 2500;
    let app = TestApp::builder()
        .instances(2, 0)
        .env("SECKILL_UPLOAD_CRON", EVERY_SECOND)
        .start()
        .await;
    let mut take = redis::cmd("SET");
    take.arg((
        app.redis_key("seckill:upload:lock"),
        "crashed",
        "NX",
        "PX",
        LEASE_MS,
    ));
    let (mut redis, began) = (app.redis().await, now_ms());
    eventually("the lock is free", async || {
        take.query_async::<bool>(&mut redis).await.unwrap()
    })
    .await;

    let before = uploads(&app);
    eventually("the upload runs again", async || uploads(&app) > before).await;
    assert!(now_ms() >= began + LEASE_MS);
}

#[tokio::test]
async fn the_upload_takes_long_sessions_and_the_next_three_days() {
    let app = TestApp::builder()
        .env("SECKILL_UPLOAD_CRON", EVERY_SECOND)
        .start()
        .await;
    let yesterday = now_ms() - DAY.as_millis() as i64;
    let long = SaleSpec::new(1)
        .session("startTime", yesterday)
        .ends_in(DAY * 7);
    let long = app.sale(long).await;
    let soon = app.sale(SaleSpec::new(1).starts_in(DAY * 2)).await;
    app.sale(SaleSpec::new(1).starts_in(DAY * 4)).await;
    more_uploads(&app).await;

    app.buyer("ann").kill(&long).await.expect("won");
    let upcoming = app.public().get("/upcomingSeckillSkus").await.expect("ok");
    assert_eq!(upcoming.as_array().unwrap().len(), 1);
    assert_eq!(upcoming[0]["killId"], soon.kill_id);
}

async fn product(server: &MockServer, sku: u32, reply: ResponseTemplate) {
    let mock = Mock::given(path(format!("/product/skuinfo/info/{sku}")));
    mock.respond_with(reply).mount(server).await;
}

fn found(info: Value) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(json!({"code": 0, "skuInfo": info}))
}

#[tokio::test]
async fn a_failing_product_service_holds_back_no_other_item() {
    let products = MockServer::start().await;
    product(
        &products,
        1,
        found(json!({"skuName": "Teapot", "weight": 3})),
    )
    .await;
    product(&products, 2, found(Value::Null)).await;
    product(&products, 3, found(json!({})).set_delay(DAY)).await;
    let broken = ResponseTemplate::new(200).set_body_json(json!({"code": 10000}));
    product(&products, 4, broken).await;
    let app = TestApp::builder()
        .env("SECKILL_PRODUCT_URL", products.uri())
        .env("SECKILL_UPLOAD_CRON", EVERY_SECOND)
        .start()
        .await;

    let item = |sku| json!({"skuId": sku, "seckillPrice": "1.00", "seckillCount": 2});
    let mut session = SaleSpec::new(0).body();
    session["items"] = [1, 2, 3, 4].map(item).into();
    let sales = app.session(&session).await;
    let name = async || sales[0].listed(&app.public()).await["skuInfo"]["skuName"].clone();
    eventually_eq("the name", "Teapot", name).await;
    assert_eq!(sales[0].listed(&app.public()).await["skuInfo"]["weight"], 3);
    assert!(app.item(&sales[0]).await["problem"].is_null());
    for sale in &sales[1..] {
        eventually("the item names its problem", async || {
            app.item(sale).await["problem"].is_string()
        })
        .await;
        app.buyer("ann").kill(sale).await.expect("won");
    }
    let unknown = app.item(&sales[1]).await["problem"].to_string();
    assert!(unknown.contains("does not know SKU 2"), "{unknown}");

    // Down altogether, and no instance remembers its answers.
    products.reset().await;
    for instance in &app.seckill {
        instance.restart().await;
    }
    assert_eq!(name().await, "Teapot");
    app.buyer("ann").kill(&sales[0]).await.expect("won");
}

#[tokio::test]
async fn a_bad_setting_stops_the_start_and_is_named() {
    let app = TestApp::builder().instances(0, 0).prepare().await;
    let cases = [
        ("SECKILL_UPLOAD_CRON", "every hour", "SECKILL_UPLOAD_CRON"),
        ("SECKILL_UPLOAD_CRON", "0 0 3 * * MON", "three days"),
        ("SECKILL_TIME_ZONE", "Mars/Olympus", "time-zone"),
        ("SECKILL_VERDICT_WAIT", "soon", "verdict-wait"),
        ("SECKILL_ADMIN_TOKEN", "hunter2", "32 bytes"),
        (
            "SECKILL_REDIS_URL",
            "http://:hunter2@127.0.0.1",
            "SECKILL_REDIS_URL",
        ),
    ];
    for (name, value, message) in cases {
        let mut service = tokio::process::Command::new(e2e::binary("seckill-svc"));
        service
            .envs(&app.env)
            .env("SECKILL_LISTEN", "127.0.0.1:0")
            .env(name, value);
        let output = e2e::run(&mut service).await;
        let said = output.failure();
        assert!(
            said.contains(message) && !said.contains("hunter2"),
            "{name}: {said}"
        );
    }
}
