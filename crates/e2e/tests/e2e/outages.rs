//! What buyers see while each part is away, and that the sale comes back by itself.

use std::time::Duration;

use e2e::chaos::{Site, Trial};
use e2e::{Buyer, Crowd, Sale, SaleSpec, TestApp, To, eventually, eventually_eq};
use serde_json::json;
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::fragile::{
    fragile, hasty, wait_for_clean_audit, wait_for_listed_units, wait_for_orders,
};

async fn wait_until_unready(app: &TestApp) {
    let unready = async || app.public().get("/readyz").await.status == 503;
    eventually("the outage is noticed", unready).await;
}

async fn all_win(pending: &Crowd, sale: &Sale) {
    for (buyer, _) in pending.heard("pending") {
        buyer.final_result(sale).await.expect("won");
    }
}

#[tokio::test]
async fn without_redis_the_listings_stay_and_nothing_is_sold() {
    let app = fragile().start().await;
    let sale = app.sale(1).await;
    app.link(To::Redis).cut();
    wait_until_unready(&app).await;

    let refusal = app.buyer("ann").kill(&sale).await;
    refusal.expect("unavailable");
    assert!(refusal.header("retry-after").is_some());
    app.buyer("ann").result(&sale).await.expect("unavailable");
    assert_eq!(sale.listed(&app.public()).await["randomCode"], sale.key);

    app.link(To::Redis).restore();
    let bob = app.buyer("bob");
    bob.kill_until_decided(&sale).await.expect("won");
    assert!(app.buyer("ann").orders().await.is_empty());
}

#[tokio::test]
async fn a_binding_that_rabbitmq_has_lost_is_made_again() {
    let app = fragile().start().await;
    let (sale, amqp) = (app.sale(1).await, app.amqp().await);
    let [queue, exchange] =
        ["order.seckill.order.queue", "order-event-exchange"].map(|it| app.amqp_name(it).into());
    let unbind = amqp.queue_unbind(
        queue,
        exchange,
        "order.seckill.order".into(),
        Default::default(),
    );
    unbind.await.unwrap();
    app.buyer("ann").kill(&sale).await.expect("pending");
    wait_for_orders(&app, 1).await;
}

#[tokio::test]
async fn without_rabbitmq_no_stock_is_taken_and_a_grant_in_flight_is_pending() {
    let app = fragile().start().await;
    let sale = app.sale(2).await;
    let (ann, link) = (app.buyer("ann"), app.link(To::RabbitMq));
    link.hold();
    let lose_her_message = async {
        wait_for_listed_units(&app, &sale, 1).await;
        link.cut();
    };
    let (in_flight, ()) = tokio::join!(ann.kill(&sale), lose_her_message);
    in_flight.expect("pending");
    wait_until_unready(&app).await;
    app.crowd(&sale, 20).await.expect(&[("unavailable", 20)]);

    link.restore();
    ann.final_result(&sale).await.expect("won");
    let bob = app.buyer("bob");
    bob.kill_until_decided(&sale).await.expect("won");
    wait_for_orders(&app, 2).await;
}

#[tokio::test]
async fn without_order_svc_the_sale_goes_on() {
    let app = hasty().start().await;
    let sale = app.sale(10).await;
    app.order[0].kill().await;
    let crowd = app.crowd(&sale, 30).await;
    crowd.expect(&[("pending", 10), ("sold_out", 20)]);
    let (waiting, _) = crowd.heard("pending")[0];
    waiting.result(&sale).await.expect("pending");

    app.order[0].start().await;
    all_win(&crowd, &sale).await;
    wait_for_orders(&app, 10).await;
}

#[tokio::test]
async fn without_postgres_the_sale_goes_on_even_on_a_new_instance() {
    let app = hasty().start().await;
    let sale = app.sale(10).await;
    app.link(To::Postgres).cut();
    let early = app.crowd(&sale, 4).await;
    early.expect(&[("pending", 4)]);
    app.seckill[0].restart().await;
    let late = app.crowd(&sale, 20).await;
    late.expect(&[("pending", 6), ("sold_out", 14)]);

    app.link(To::Postgres).restore();
    all_win(&early, &sale).await;
    all_win(&late, &sale).await;
    wait_for_orders(&app, 10).await;
    assert_eq!(app.queue_depth("order.seckill.order.dead").await, 0);
}

#[tokio::test]
async fn without_the_product_service_the_last_details_are_shown() {
    let products = MockServer::start().await;
    let teapot = json!({"code": 0, "skuInfo": {"skuName": "Teapot"}});
    let knows = Mock::given(any()).respond_with(ResponseTemplate::new(200).set_body_json(teapot));
    knows.mount(&products).await;
    let app = fragile().env("SECKILL_PRODUCT_URL", products.uri());
    let app = app.env("SECKILL_UPLOAD_CRON", "* * * * * *").start().await;
    let sale = app.sale(SaleSpec::new(1).item("skuInfo", json!({}))).await;
    let name = async || sale.listed(&app.public()).await["skuInfo"]["skuName"].take();
    eventually_eq("the name", "Teapot", name).await;

    products.reset().await;
    let fails = Mock::given(any()).respond_with(ResponseTemplate::new(500));
    fails.mount(&products).await;
    // Nothing but Postgres remembers the details now.
    app.seckill[0].kill().await;
    app.flush_redis().await;
    app.seckill[0].start().await;
    let problems = async || app.count("SELECT count(problem) FROM item_details").await;
    eventually_eq("the items with a problem", 1, problems).await;

    assert_eq!(name().await, "Teapot");
    let ann = app.buyer("ann");
    ann.kill_until_decided(&sale).await.expect("won");
}

#[tokio::test]
async fn the_first_buyer_wins_after_idle_connections_were_closed() {
    let app = fragile().start().await;
    let sale = app.sale(2).await;
    app.buyer("evening").kill(&sale).await.expect("won");

    let watched = [To::Redis, To::RabbitMq].map(|to| app.seckill[0].link(to));
    let before = watched.each_ref().map(|link| link.connections_made());
    for to in To::ALL {
        app.link(to).drop_connections();
    }
    // No buyer comes in the night, so the service has to notice by itself.
    eventually("it has connected again", async || {
        (watched.iter().zip(before)).all(|(link, before)| link.connections_made() > before)
            && app.public().get("/readyz").await.status == 200
    })
    .await;
    let morning = app.buyer("morning");
    let order = morning.kill(&sale).await.expect("won");

    // A firewall closes nothing: it just forgets.
    app.link(To::Postgres).forget_connections();
    app.buyer("noon").kill(&sale).await.expect("sold_out");
    let cancelled = async || morning.cancel(&order).await.reason() == "ok";
    eventually("the order is cancelled", cancelled).await;
    wait_for_listed_units(&app, &sale, 1).await;
    app.buyer("noon").kill(&sale).await.expect("won");
}

#[tokio::test]
async fn a_grant_whose_reply_is_lost_becomes_an_order() {
    let app = fragile().start().await;
    let sale = app.sale(2).await;
    // So that Redis knows the script.
    app.buyer("first").kill(&sale).await.expect("won");
    let (ann, link) = (app.buyer("ann"), app.link(To::Redis));
    link.hold_replies();
    ann.kill(&sale).await.expect("pending");
    link.drop_connections();
    link.restore();

    ann.final_result(&sale).await.expect("won");
    wait_for_orders(&app, 2).await;
}

#[tokio::test]
async fn a_grant_that_arrives_after_its_deadline_does_nothing() {
    let app = fragile().start().await;
    let sale = app.sale(2).await;
    app.buyer("first").kill(&sale).await.expect("won");
    let (ann, link) = (app.buyer("ann"), app.link(To::Redis));
    link.hold();
    ann.kill(&sale).await.expect("pending");
    // The deadline is by Redis's clock, of which the service has only an estimate.
    tokio::time::sleep(Duration::from_secs(1)).await;
    link.restore();

    ann.final_result(&sale).await.expect("not_found");
    let bob = app.buyer("bob");
    bob.kill_until_decided(&sale).await.expect("won");
    assert!(ann.orders().await.is_empty());
}

#[tokio::test]
async fn a_grant_that_runs_twice_sells_nothing_to_a_refused_buyer() {
    let app = fragile().start().await;
    let sale = app.sale(SaleSpec::new(2).limit(2)).await;
    let [ann, bob, cyd]: [Buyer; 3] = ["ann", "bob", "cyd"].map(|name| app.buyer(name));
    let order = ann.kill(&sale).await.expect("won");
    let tap = app.seckill[0].link(To::Redis).tap();
    bob.kill_num(&sale, 2).await.expect("not_enough");
    let grant = command_with(&tap.chunks(), b":call:");
    // Or the next wait could end on a listing from before the purchase.
    wait_for_listed_units(&app, &sale, 1).await;
    ann.cancel(&order).await.expect("ok");
    wait_for_listed_units(&app, &sale, 2).await;

    grant.exec_async(&mut app.redis().await).await.unwrap();
    cyd.kill_num(&sale, 2).await.expect("won");
    assert!(bob.orders().await.is_empty());
}

/// The last command to Redis that has `text` in it.
fn command_with(chunks: &[Vec<u8>], text: &[u8]) -> redis::Cmd {
    let has_text = |bytes: &Vec<u8>| bytes.windows(text.len()).any(|part| part == text);
    let mut chunk = &chunks.iter().rfind(|it| has_text(it)).expect("it was sent")[..];
    let mut parser = redis::Parser::new();
    loop {
        let command = parser.parse_value(&mut chunk).expect("a whole command");
        let words: Vec<Vec<u8>> = redis::from_redis_value(command).unwrap();
        if words.iter().any(has_text) {
            return redis::Cmd::new().arg(words).clone();
        }
    }
}

/// Everything is killed in turn, under a crowd.
async fn crash_everything(postgres_is_away_for: Duration) {
    let app = TestApp::builder().own_servers();
    let app = app.without_env("SECKILL_VERDICT_WAIT").start().await;
    let trial = Trial::start(Site::of(&app), 7).await;
    for instance in [&app.seckill[0], &app.order[0]] {
        trial.wait_for_wins(10).await;
        instance.restart().await;
    }
    trial.wait_for_wins(10).await;
    app.servers().rabbitmq.restart().await.unwrap();
    trial.wait_for_wins(10).await;
    app.servers().postgres.kill().await;
    tokio::time::sleep(postgres_is_away_for).await;
    app.servers().postgres.start().await.unwrap();
    trial.wait_for_wins(10).await;

    let evidence = trial.finish().await;
    evidence.assert_promises_kept();
    assert!(evidence.history.count("pending") > 0);
    wait_for_clean_audit(&app).await;
}

#[tokio::test]
async fn crashes_need_no_manual_step() {
    crash_everything(Duration::from_secs(4)).await;
}

#[tokio::test]
#[ignore = "slow: scripts/chaos runs it"]
async fn postgres_may_be_away_for_a_minute() {
    crash_everything(Duration::from_mins(1)).await;
}
