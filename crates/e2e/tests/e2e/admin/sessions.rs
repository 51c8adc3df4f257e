//! Creating, stopping, cloning and deleting sessions.

use e2e::{SaleSpec, TestApp, eventually_eq, now_ms};
use serde_json::{Value, json};

use super::{item_path, listed, session_path, small_app};

const DAY: i64 = 24 * 3600 * 1000;

fn millis(time: &str) -> i64 {
    let time = chrono::DateTime::parse_from_rfc3339(time);
    time.unwrap().timestamp_millis()
}

#[tokio::test]
async fn typed_times_are_read_in_the_shops_zone() {
    let builder = TestApp::builder().instances(1, 0);
    let app = builder
        .env("SECKILL_TIME_ZONE", "Europe/Berlin")
        .start()
        .await;
    let admin = app.admin();
    let create = async |start: &str, end: &str| {
        let spec = SaleSpec::new(1).sku(1).session("startTime", start);
        let body = spec.session("endTime", end).body();
        admin.post("/admin/sessions", &body).await
    };

    let session = create("2040-03-01 10:00", "2040-07-01").await.expect("ok");
    assert_eq!(session["startTime"], millis("2040-03-01T10:00:00+01:00"));
    assert_eq!(session["endTime"], millis("2040-07-02T00:00:00+02:00"));
    for (start, words) in [
        ("2040-03-25 02:30", "skips"),
        ("2040-10-28 02:30", "repeats"),
    ] {
        let refusal = create(start, "2041-01-01").await;
        refusal.expect("bad_request");
        let cause = format!("daylight saving {words}");
        assert!(refusal.msg().contains(&cause), "{refusal:?}");
    }

    for start in ["2040-03-01 23:30", "2040-03-01 10:00", "2040-03-02"] {
        create(start, "2040-07-01").await.expect("ok");
    }
    let latest_first = listed(&admin, "/admin/sessions?", "id").await;
    assert_eq!(latest_first, ["4", "2", "3", "1"]);
    let day = "/admin/sessions?from=2040-03-01&to=2040-03-01&order=asc&";
    assert_eq!(listed(&admin, day, "id").await, ["1", "3", "2"]);
}

#[tokio::test]
async fn a_bad_session_is_refused_by_the_fields_name() {
    let app = TestApp::builder().instances(1, 0).start().await;
    let spec = || SaleSpec::new(1).sku(1);
    let mut twice = spec().body();
    twice["items"] = json!([twice["items"][0], twice["items"][0]]);
    let item = |field: &str, value: Value| {
        (
            spec().item(field, value).body(),
            format!("items[0].{field}"),
        )
    };
    let session =
        |field: &str, value: Value| (spec().session(field, value).body(), field.to_owned());
    for (body, field) in [
        session("name", json!(" ")),
        session("name", json!("a\0b")),
        session("startTime", json!(now_ms() / 1000)),
        session("startTime", json!(i64::MIN)),
        session("endTime", json!(now_ms() - DAY)),
        session("endTime", json!("tomorrow")),
        item("skuId", json!("-1")),
        item("seckillPrice", json!("9.999")),
        item("seckillCount", json!(1_i64 << 31)),
        item("seckillLimit", json!(0)),
        item("seckillLimt", json!(2)),
        item("skuInfo", json!({"skuName": "\0"})),
        (twice, "items[1].skuId".to_owned()),
    ] {
        let refusal = app.admin().post("/admin/sessions", &body).await;
        refusal.expect("bad_request");
        assert!(refusal.msg().starts_with(&field), "{field}: {refusal:?}");
    }
    assert_eq!(app.count("SELECT count(*) FROM sessions").await, 0);
}

#[tokio::test]
async fn a_sale_stopped_with_grants_in_the_queue_makes_no_order() {
    let builder = TestApp::builder().instances(1, 1);
    let app = builder.env("SECKILL_VERDICT_WAIT", "0s").prepare().await;
    app.seckill[0].start().await;
    let sale = app.sale(SaleSpec::new(10).price("0.99")).await;
    let crowd = app.crowd(&sale, 4).await;
    crowd.expect(&[("pending", 4)]);
    let item = app.item(&sale).await;
    assert_eq!([&item["available"], &item["pending"]], [6, 4]);

    let (admin, path) = (app.admin(), session_path(&sale));
    let stopped = admin.post(&format!("{path}/stop"), &Value::Null).await;
    assert_eq!(stopped.expect("ok")["stopped"], true);
    app.order[0].start().await;
    let available = async || app.item(&sale).await["available"].clone();
    eventually_eq("the units come back", 10, available).await;
    assert_eq!(app.count("SELECT count(*) FROM orders").await, 0);
    let shown = async || sale.listed(&app.public()).await["stopped"].clone();
    eventually_eq("the listing shows the stop", true, &shown).await;
    app.buyer("late").kill(&sale).await.expect("stopped");

    let mend = json!({"seckillPrice": "99"});
    admin.patch(&item_path(&sale), &mend).await.expect("ok");
    let resume = format!("{path}/resume");
    admin.post(&resume, &Value::Null).await.expect("ok");
    eventually_eq("the listing shows the resume", false, &shown).await;
    let buyer = &crowd.0[0].0;
    buyer.kill(&sale).await.expect("wrong_key");
    let sale = e2e::Sale::read(&admin, &sale.kill_id).await;
    buyer.kill(&sale).await.expect("pending");
    assert_eq!(
        buyer.final_result(&sale).await.expect("won")["amount"],
        "99.00"
    );
}

#[tokio::test]
async fn orders_fix_what_may_no_longer_change() {
    let app = small_app().await;
    let admin = app.admin();
    let long = SaleSpec::new(5).session("startTime", now_ms() - DAY);
    let sale = app.sale(long.session("endTime", now_ms() + 7 * DAY)).await;
    let path = session_path(&sale);
    let order = app.buyer("ann").kill(&sale).await.expect("won");

    let clone = json!({"startTime": sale.start_time + 30 * DAY});
    let copy = admin.post(&format!("{path}/clone"), &clone).await;
    let copy = copy.expect("ok");
    assert_eq!(copy["endTime"], sale.end_time + 30 * DAY);
    assert_eq!(copy["items"][0]["available"], 5);
    assert_ne!(copy["items"][0]["randomCode"], sale.key);

    admin.delete(&item_path(&sale)).await.expect("conflict");
    app.buyer("ann").cancel(&order).await.expect("ok");
    for patch in [json!({"startTime": now_ms()}), json!({"test": true})] {
        admin.patch(&path, &patch).await.expect("conflict");
    }
    admin.delete(&path).await.expect("conflict");
    let end = json!({"startTime": sale.start_time, "endTime": now_ms() - 1});
    admin.patch(&path, &end).await.expect("ok");
    let heard = async || app.buyers(1)[0].kill(&sale).await.reason().to_owned();
    eventually_eq("the sale ends", "ended", heard).await;
    app.execute("UPDATE sessions SET closed_for = end_time WHERE end_time < now()")
        .await;
    let reopen = json!({"endTime": now_ms() + DAY});
    admin.patch(&path, &reopen).await.expect("conflict");

    // The copy has no orders: it moves into play, and can go.
    let path = format!("/admin/sessions/{}", copy["id"].as_str().unwrap());
    let now = json!({"startTime": now_ms()});
    admin.patch(&path, &now).await.expect("ok");
    let copy = e2e::Sale::read(&admin, copy["items"][0]["killId"].as_str().unwrap()).await;
    copy.wait_until_listed(&app.public()).await;
    admin.delete(&path).await.expect("ok");
    admin.get(&path).await.expect("not_found");
    let listed = async || copy.listed(&app.public()).await;
    eventually_eq("it leaves the listings", Value::Null, listed).await;

    let rehearsal = app.sale(SaleSpec::new(1).session("test", true)).await;
    app.buyer("ann").kill(&rehearsal).await.expect("won");
    admin.delete(&session_path(&rehearsal)).await.expect("ok");
}
