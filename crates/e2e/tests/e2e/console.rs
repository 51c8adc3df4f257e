//! The console, in a real browser.

use chrono::{FixedOffset, TimeDelta, Utc};
use e2e::{ADMIN_TOKEN, Browser, Sale, TestApp, eventually_some};
use serde_json::json;

use crate::storefront::{card, enter_shop};

const MARKUP: &str = "<b>x</b>";
const READER_TOKEN: &str = "token-of-someone-who-may-only-read-the-console";

async fn start() -> (TestApp, Browser) {
    let app = (TestApp::builder().instances(1, 1))
        .env("SECKILL_TIME_ZONE", "Asia/Shanghai")
        .env(
            "SECKILL_ADMIN_USERS",
            format!("finance:read_only:{READER_TOKEN}"),
        );
    tokio::join!(app.start(), Browser::start())
}

async fn log_in(browser: &Browser, app: &TestApp, token: &str) {
    browser
        .open(&format!("{}/admin", app.seckill[0].url()))
        .await;
    browser.fill("token", token).await;
    browser.click("main", "Log in").await;
}

/// So many hours from now, on the hour, as typed in Shanghai; and in epoch milliseconds.
fn hour(hours: i64) -> (String, i64) {
    let time = (Utc::now() + TimeDelta::hours(hours))
        .with_timezone(&FixedOffset::east_opt(8 * 3600).unwrap());
    (
        time.format("%FT%H:00").to_string(),
        time.timestamp() / 3600 * 3_600_000,
    )
}

async fn stays_text(browser: &Browser, selector: &str) {
    browser.see(selector, MARKUP).await;
    assert_eq!(
        browser
            .run("return document.querySelectorAll('b').length")
            .await,
        0
    );
}

async fn see_units(browser: &Browser, stage: &str, units: &str) {
    let figure = format!(".units .{stage} dd");
    e2e::eventually_eq(stage, units, async || browser.text(&figure).await).await;
}

async fn first_item(app: &TestApp, browser: &Browser) -> Sale {
    browser.see("main", "Requests and outcomes").await;
    let address = browser.run("return location.hash").await;
    let id = address.as_str().unwrap().trim_start_matches("#/sales/");
    let session = app
        .admin()
        .get(&format!("/admin/sessions/{id}"))
        .await
        .expect("ok");
    Sale::read(
        &app.admin(),
        session["items"][0]["killId"].as_str().unwrap(),
    )
    .await
}

async fn fill_all(browser: &Browser, fields: &[(&str, &str)]) {
    for (name, value) in fields {
        browser.fill(name, value).await;
    }
}

#[tokio::test]
async fn a_sale_is_made_bought_from_watched_and_stopped() {
    let ((app, console), buyer) = tokio::join!(start(), Browser::start());
    let shop = app.demo_shop().await;
    log_in(&console, &app, "not-the-token").await;
    console.see("main", "That is not an admin token").await;
    log_in(&console, &app, ADMIN_TOKEN).await;

    console.click("main", "New sale").await;
    console.see("form", "Asia/Shanghai (GMT+8)").await;
    let (start, end) = (hour(-1), hour(2));
    fill_all(
        &console,
        &[
            ("name", MARKUP),
            ("startTime", &start.0),
            ("endTime", &end.0),
            ("items[0].skuId", "47"),
            ("items[0].skuInfo.skuName", MARKUP),
            ("items[0].seckillPrice", "9.999"),
            ("items[0].seckillCount", "10"),
        ],
    )
    .await;
    console.click("form", "Create sale").await;
    console.see("[role=alert]", "Price (CNY): ").await;
    console.fill("items[0].seckillPrice", "9.90").await;
    console.click("form", "Create sale").await;
    let sale = first_item(&app, &console).await;
    assert_eq!((sale.start_time, sale.end_time), (start.1, end.1));
    see_units(&console, "available", "10").await;
    stays_text(&console, "h1").await;
    stays_text(&console, ".items").await;

    enter_shop(&buyer, &shop, MARKUP).await;
    buyer.click(&card(&sale), "Buy now").await;
    buyer.see("#orders", "Pay within").await;
    stays_text(&buyer, "#orders").await;
    see_units(&console, "unpaid", "1").await;
    buyer.click("#orders", "Pay").await;
    buyer.see("#orders", "Paid").await;
    see_units(&console, "paid", "1").await;
    app.crowd(&sale, 20)
        .await
        .expect(&[("won", 9), ("sold_out", 11)]);
    see_units(&console, "available", "0").await;
    console.click(".tabs", "10 min").await;
    console.see(".tabs [aria-current]", "10 min").await;
    console.see(".legend", "Won 10 Pending 0 Sold out 11").await;

    console.click(".items", "Edit").await;
    console.fill("seckillCount", "4").await;
    console.click("dialog", "Save").await;
    console.see("dialog [role=alert]", "10").await;
    console.fill("seckillCount", "15").await;
    console.click("dialog", "Save").await;
    see_units(&console, "available", "5").await;

    console.click("main", "Stop sale").await;
    stays_text(&console, "dialog").await;
    console.click("dialog", "Stop sale").await;
    console.see(".title", "Stopped").await;
    app.buyer("late").kill(&sale).await.expect("stopped");

    console.click("main", "Export").await;
    let file = console.download(&format!("orders-{}.csv", sale.session_id));
    let csv = eventually_some("the export is saved", async || {
        std::fs::read_to_string(&file)
            .ok()
            .filter(|csv| !csv.is_empty())
    })
    .await;
    assert_eq!(csv.lines().count(), 11);

    let stray = json!({"paymentId": MARKUP, "orderSn": MARKUP, "amount": "1.00"});
    app.order[0].api().notify_payment(&stray).await.expect("ok");
    for page in ["Sales", "Orders", "Refunds due", "History"] {
        console.click("nav", page).await;
        console.see("h1", page).await;
        stays_text(&console, "table").await;
    }
    console.see("table", "Total units: 10 → 15").await;
    console.click("nav", "Audit").await;
    console.see("main", "Everything adds up").await;
}

#[tokio::test]
async fn a_merchandiser_imports_edits_clones_and_bans_and_a_reader_only_reads() {
    let (app, console) = start().await;
    log_in(&console, &app, ADMIN_TOKEN).await;
    console.click("main", "Import").await;
    let (start, end) = (hour(5), hour(6));
    let check = async |price: &str| {
        let file = console.folder().join(format!("{price}.csv"));
        let header = "name,start_time,end_time,sku_id,seckill_price,seckill_count,sku_name";
        let row = format!("{MARKUP},{},{},47,{price},5,Kettle", start.0, end.0);
        std::fs::write(&file, format!("{header}\n{row}\n")).unwrap();
        console.fill("file", file.to_str().unwrap()).await;
        console.click("form", "Check the file").await;
    };
    check("cheap").await;
    console.see("tbody", "2 seckill_price").await;
    check("9.90").await;
    console.see("tbody", "Will be created").await;
    stays_text(&console, "tbody").await;
    assert_eq!(
        app.admin().get("/admin/sessions").await.expect("ok"),
        json!([])
    );
    console.click(".rows", "Import").await;
    console.click("tbody", MARKUP).await;
    let path = format!(
        "/admin/sessions/{}",
        first_item(&app, &console).await.session_id
    );

    // Somebody else edits while the form is open.
    console.click("main", "Edit").await;
    console.fill("name", "Mine").await;
    app.admin()
        .patch(&path, &json!({"name": "Theirs"}))
        .await
        .expect("ok");
    console.click("form", "Save").await;
    console.see("[role=alert]", "admin").await;
    console.click("form", "Cancel").await;
    console.see("h1", "Theirs").await;

    console.click("main", "Edit").await;
    console.click("form", "Who may buy").await;
    fill_all(
        &console,
        &[
            ("mode", "lottery"),
            ("reserveStart", &hour(1).0),
            ("drawTime", &start.0),
            ("eligibility.claims", "tier = gold, platinum\nlevel >= 3"),
        ],
    )
    .await;
    console.click("form", "Save").await;
    console.see(".facts", "Lottery").await;
    let session = app.admin().get(&path).await.expect("ok");
    assert_eq!(session["drawTime"], start.1);
    let claims = &session["eligibility"]["claims"];
    assert_eq!(claims["tier"], json!(["gold", "platinum"]));
    assert_eq!(claims["level"]["min"].as_f64(), Some(3.0));

    console.click("main", "Clone").await;
    let later = hour(30);
    fill_all(&console, &[("name", "Again"), ("startTime", &later.0)]).await;
    console.click("dialog", "Clone").await;
    console.see("h1", "Again").await;
    assert_eq!(first_item(&app, &console).await.start_time, later.1);

    console.click("nav", "Crowd").await;
    console.click("main", "Ban a buyer").await;
    console.fill("memberId", MARKUP).await;
    console.click("dialog", "Ban").await;
    stays_text(&console, "tbody").await;
    console.click("tbody", "Lift").await;
    console.see("main", "Nobody is banned").await;

    console.click("header", "Log out").await;
    console.see("h1", "Log in").await;
    log_in(&console, &app, READER_TOKEN).await;
    console.see("header", "finance · read only").await;
    console.click("main", "Again").await;
    console.see(".items", "Kettle").await;
    assert_eq!(
        console.text("main :is(button, .button)").await,
        "Orders Export History"
    );
    console.click("header", "中文").await;
    console.see(".units", "可售 5").await;
}
