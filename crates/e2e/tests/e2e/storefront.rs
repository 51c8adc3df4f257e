//! The demo shop and its client module, in a real browser.

use std::time::Duration;

use e2e::{Browser, Sale, SaleSpec, Shop, TestApp, eventually_eq, now_ms, send};
use reqwest::Method;
use serde_json::json;

pub fn card(sale: &Sale) -> String {
    format!("[data-kill-id='{}']", sale.kill_id)
}

pub async fn enter_shop(browser: &Browser, shop: &Shop, name: &str) {
    browser.open(shop.api.url()).await;
    browser.click("header", "Log in").await;
    browser.fill("name", name).await;
    browser.click("dialog", "Log in").await;
    browser.see("#buyer", name).await;
}

#[tokio::test]
async fn the_shop_sells_by_lottery_and_by_waiting_room() {
    let (app, browser) = tokio::join!(TestApp::builder().instances(1, 1).start(), Browser::start());
    let shop = app.demo_shop().await;
    let later = SaleSpec::new(1).starts_in(Duration::from_hours(1));
    let queue = app.sale(later.clone().session("mode", "queue")).await;
    let lottery = (later.session("mode", "lottery"))
        .session("reserveStart", now_ms() - 1000)
        .session("drawTime", now_ms() + 3_000_000);
    let lottery = app.sale(lottery).await;

    enter_shop(&browser, &shop, "ann").await;
    for own_sale in ["Electric kettle", "Aged baijiu", "Game controller"] {
        browser.see(".card", own_sale).await;
    }
    browser.click(&card(&lottery), "Enter the draw").await;
    browser.see(&card(&lottery), "Entered").await;
    browser.click(&card(&queue), "Join the line").await;
    browser.see(&card(&queue), "People in the room: 1").await;

    let now = now_ms();
    for (sale, change) in [
        (&lottery, json!({"drawTime": now, "startTime": now})),
        (&queue, json!({"startTime": now})),
    ] {
        let path = format!("/admin/sessions/{}", sale.session_id);
        app.admin().patch(&path, &change).await.expect("ok");
    }
    browser.see(&card(&queue), "You got it!").await;
    browser.see(&card(&lottery), "You were drawn!").await;
    browser.click(&card(&lottery), "Buy now").await;
    browser.see(&card(&lottery), "You got it!").await;
    assert_eq!(app.buyer("demo-ann").orders().await.len(), 2);

    browser.click("#orders", "Cancel").await;
    browser.see("#orders", "Cancelled").await;
    let unpaid = "SELECT count(*) FROM orders WHERE status = 'unpaid'";
    assert_eq!(app.count(unpaid).await, 1);
}

/// Buys with the client module as `buyer`. `network(send, n)` stands between its nth `/kill` and
/// the server. Returns the outcome's reason, and what was heard on the way.
async fn buy(browser: &Browser, buyer: &str, sale: &Sale, network: &str) -> serde_json::Value {
    let (token, session) = (e2e::token(buyer), &sale.session_id);
    let script = format!(
        "const {{ Seckill }} = await import('/demo/seckill.js');
        const seckill = new Seckill({{ getToken: async () => '{token}' }});
        const [item] = (await seckill.current({{ sessionId: '{session}' }})).data;
        const heard = [], real = fetch;
        let kills = 0;
        window.fetch = (url, options) => url.startsWith('/kill?') ? ({network})(() => real(url, options), ++kills) : real(url, options);
        const buy = () => seckill.buy(item, {{ onProgress: (reply) => heard.push(reply.reason) }});
        const [reply] = await Promise.all([buy(), buy()]);
        window.fetch = real;
        return {{ reason: reply.reason, amount: reply.data?.amount ?? null, heard: [...new Set(heard)], kills }};"
    );
    browser.run(&script).await
}

#[tokio::test]
async fn the_client_module_finds_the_true_outcome() {
    let app = TestApp::builder()
        .instances(1, 1)
        .env("SECKILL_VERDICT_WAIT", "0s");
    let (app, browser) = tokio::join!(app.start(), Browser::start());
    let (shop, sale) = (app.demo_shop().await, app.sale(3).await);
    browser.open(shop.api.url()).await;

    // Two clicks are one request, and `pending` is followed up.
    let outcome = buy(&browser, "ann", &sale, "(send) => send()").await;
    assert_eq!(
        outcome,
        json!({"reason": "won", "amount": "9.90", "heard": ["pending"], "kills": 1})
    );
    let again = buy(&browser, "ann", &sale, "(send) => send()").await;
    assert_eq!(
        (&again["reason"], &again["amount"]),
        (&json!("already_bought"), &json!("9.90"))
    );

    let lose_first_reply = "async (send, n) => { const reply = await send(); if (n > 1) return reply; throw new TypeError() }";
    let outcome = buy(&browser, "bob", &sale, lose_first_reply).await;
    assert_eq!(
        (&outcome["reason"], &outcome["heard"][0]),
        (&json!("won"), &json!("no_reply"))
    );

    let busy_for_a_second = "(send, n) => {
        window.began = n === 1 ? performance.now() : window.began;
        if (performance.now() - window.began >= 1000) return send();
        return Response.json({reason: 'rate_limited'}, {status: 429, headers: {'Retry-After': '1'}});
    }";
    let outcome = buy(&browser, "eve", &sale, busy_for_a_second).await;
    assert_eq!(
        (&outcome["reason"], &outcome["kills"]),
        (&json!("won"), &json!(2))
    );

    assert_eq!(
        buy(&browser, "dan", &sale, "(send) => send()").await["reason"],
        "sold_out"
    );
    eventually_eq("the unpaid units", 3, async || {
        app.item(&sale).await["unpaid"].clone()
    })
    .await;
}

#[tokio::test]
async fn the_page_is_cacheable_and_the_pretend_payment_is_for_ones_own_orders() {
    let app = TestApp::builder().instances(1, 1).start().await;
    let (shop, sale) = (app.demo_shop().await, app.sale(1).await);
    let page = shop.api.get("/demo").await;
    assert_eq!(page.header("cache-control"), Some("public, max-age=60"));
    let again = shop.api.request(Method::GET, "/demo");
    let again = again.header("if-none-match", page.header("etag").unwrap());
    assert_eq!(send(again).await.status, 304);
    app.public().get("/demo").await.expect("not_found");

    let order = app.buyer("ann").kill(&sale).await.expect("won");
    let login = shop.api.post("/demo/login", &json!({"name": "ann"})).await;
    let visitor = shop
        .api
        .bearer(login.expect("ok")["token"].as_str().unwrap());
    let checkout = json!({"orderSn": order["orderSn"]});
    visitor
        .post("/demo/pay", &checkout)
        .await
        .expect("not_found");

    let lottery = async || app.public().get("/sku/seckill/9005").await.expect("ok");
    let (first, round) = (lottery().await, json!({"mode": "lottery"}));
    let start_now = json!({"drawTime": now_ms(), "startTime": now_ms()});
    let path = format!(
        "/admin/sessions/{}",
        first["promotionSessionId"].as_str().unwrap()
    );
    app.admin().patch(&path, &start_now).await.expect("ok");
    e2e::eventually("a new round opens", async || {
        shop.api.post("/demo/rounds", &round).await.expect("ok");
        lottery().await["killId"] != first["killId"]
    })
    .await;
}
