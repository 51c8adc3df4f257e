//! How the gate in Redis gets back in step with the ledger: replay, old holds and retiring.

use std::time::Duration;

use e2e::{Buyer, Crowd, Sale, TestApp, To, eventually, eventually_eq};
use futures::future::join_all;
use redis::AsyncCommands;
use serde_json::{Value, json};
use servers::Home;

use crate::fragile::{
    fragile, hasty, wait_for_clean_audit, wait_for_listed_units, wait_for_orders,
};

const QUEUE: &str = "order.seckill.order.queue";

fn gate_key(app: &TestApp, sale: &Sale, part: &str) -> String {
    app.redis_key(&format!("seckill:{{{}}}:{part}", sale.session_id))
}

async fn insist(buyers: Vec<Buyer>, sale: &Sale) -> Crowd {
    Crowd::run(buyers, async |buyer| buyer.kill_until_decided(sale).await).await
}

async fn winners(app: &TestApp, sale: &Sale, count: usize) -> Vec<(Buyer, Value)> {
    let crowd = app.crowd(sale, count).await;
    crowd.expect(&[("won", count)]);
    let winner = |(buyer, reply): (Buyer, e2e::Reply)| (buyer, reply.expect("won"));
    crowd.0.into_iter().map(winner).collect()
}

/// Each winner's repeat finds the order, and new buyers get exactly the units that are `left`.
async fn the_rest_sells_out(app: &TestApp, sale: &Sale, winners: &[(Buyer, Value)], left: usize) {
    for (buyer, order) in winners {
        let repeat = buyer.kill_until_decided(sale).await;
        assert_eq!(repeat.expect("already_bought")["orderSn"], order["orderSn"]);
    }
    let crowd = insist(app.buyers(left + 10), sale).await;
    assert_eq!(crowd.count("sold_out"), 10, "{:?}", crowd.tally());
    assert_eq!(app.item(sale).await["unpaid"], sale.stock);
    wait_for_clean_audit(app).await;
}

#[tokio::test]
async fn a_flushed_redis_is_rebuilt_from_the_ledger() {
    let app = fragile().instances(2, 1).start().await;
    let sale = app.sale(30).await;
    let mut winners = winners(&app, &sale, 20).await;
    for (buyer, order) in winners.split_off(15) {
        buyer.cancel(&order).await.expect("ok");
    }
    app.flush_redis().await;
    the_rest_sells_out(&app, &sale, &winners, 15).await;
}

#[tokio::test]
async fn a_flushed_redis_sells_nothing_until_the_ledger_answers() {
    let app = fragile().start().await;
    let sale = app.sale(3).await;
    let winners = winners(&app, &sale, 2).await;
    app.link(To::Postgres).cut();
    app.flush_redis().await;
    app.crowd(&sale, 10).await.expect(&[("unavailable", 10)]);

    app.link(To::Postgres).restore();
    the_rest_sells_out(&app, &sale, &winners, 1).await;
}

#[tokio::test]
async fn an_older_redis_file_loses_no_order_price_or_stop() {
    let home = Home::temporary().await.unwrap();
    let redis = servers::redis::start(&home, "redis", &[]).await.unwrap();
    let app = fragile().env("SECKILL_REDIS_URL", redis.url());
    let app = app.instances(2, 1).start().await;
    let old = app.sale(30).await;
    let mut bought = winners(&app, &old, 10).await;
    let backup = redis.backup().await.unwrap();

    let (buyer, order) = bought.remove(0);
    buyer.cancel(&order).await.expect("ok");
    bought.extend(winners(&app, &old, 10).await);
    let (admin, item) = (app.admin(), format!("/admin/items/{}", old.kill_id));
    let edit = json!({"seckillPrice": "12.00"});
    admin.patch(&item, &edit).await.expect("ok");
    let sale = Sale::read(&admin, &old.kill_id).await;
    let session = format!("/admin/sessions/{}", sale.session_id);
    let stop = format!("{session}/stop");
    admin.post(&stop, &Value::Null).await.expect("ok");

    // With no instance left that remembers, too.
    for instance in &app.seckill {
        instance.kill().await;
    }
    redis.restart_from(&backup).await.unwrap();
    for instance in &app.seckill {
        instance.start().await;
    }
    insist(app.buyers(4), &sale).await.expect(&[("stopped", 4)]);
    let resume = format!("{session}/resume");
    admin.post(&resume, &Value::Null).await.expect("ok");
    for instance in &app.seckill {
        let ann = app.buyer("ann").via(instance);
        let reason = async || ann.kill(&old).await.reason().to_owned();
        eventually_eq("the answer to the old key", "wrong_key", reason).await;
    }
    wait_for_listed_units(&app, &sale, 11).await;
    the_rest_sells_out(&app, &sale, &bought, 11).await;
}

#[tokio::test]
async fn a_restored_ledger_sells_on_once_redis_is_flushed() {
    let app = TestApp::builder().instances(1, 1);
    let app = app.env("SECKILL_BUYER_RATE", 0).start().await;
    let sale = app.sale(10).await;
    let backed_up = winners(&app, &sale, 4).await;
    let stop_all = async || join_all(app.services().map(|it| it.terminate())).await;
    let start_all = async || join_all(app.services().map(|it| it.start())).await;
    stop_all().await;
    let (name, backup) = (&app.namespace, format!("{}_backup", app.namespace));
    app.execute(&format!("CREATE DATABASE {backup} TEMPLATE {name}"))
        .await;
    start_all().await;
    winners(&app, &sale, 6).await;

    stop_all().await;
    let restored = app.env["SECKILL_DATABASE_URL"].replace(name, &backup);
    for instance in app.services() {
        instance.set_env("SECKILL_DATABASE_URL", &restored);
    }
    app.flush_redis().await;
    start_all().await;
    the_rest_sells_out(&app, &sale, &backed_up, 6).await;
}

#[tokio::test]
async fn units_granted_both_before_and_after_a_flush_are_sold_once() {
    let app = hasty().start().await;
    let sale = app.sale(5).await;
    app.order[0].kill().await;
    let before = app.crowd(&sale, 4).await;
    before.expect(&[("pending", 4)]);
    app.flush_redis().await;
    let twice = before.0[..2].iter().map(|(buyer, _)| buyer.clone());
    for buyer in twice.chain(app.buyers(3)) {
        let granted = async || buyer.kill(&sale).await.reason() == "pending";
        eventually("the gate grants the unit again", granted).await;
    }

    app.order[0].start().await;
    let mut redis = app.redis().await;
    let holds = gate_key(&app, &sale, "holds");
    let settled = async || !redis.exists::<_, bool>(&holds).await.unwrap();
    eventually("every hold has its verdict", settled).await;
    let buyers = "SELECT count(DISTINCT buyer) FROM orders";
    assert_eq!(app.count(buyers).await, 5);
    wait_for_orders(&app, 5).await;
    for (buyer, _) in &before.0 {
        let order = buyer.final_result(&sale).await.expect("won");
        buyer.cancel(&order).await.expect("ok");
    }
    wait_for_listed_units(&app, &sale, 4).await;
}

#[tokio::test]
async fn another_instance_publishes_the_hold_of_one_that_crashed() {
    let app = fragile().instances(2, 1).start().await;
    let sale = app.sale(1).await;
    let (doomed, ann) = (&app.seckill[0], app.buyer("ann"));
    doomed.link(To::RabbitMq).hold();
    let crash = async {
        wait_for_listed_units(&app, &sale, 0).await;
        doomed.kill().await;
        doomed.link(To::RabbitMq).cut();
    };
    let at_the_doomed = ann.via(doomed);
    let (reply, ()) = tokio::join!(at_the_doomed.kill(&sale), crash);
    std::assert_matches!(reply.reason(), "no_reply" | "pending");

    let ann = ann.via(&app.seckill[1]);
    ann.final_result(&sale).await.expect("won");
    wait_for_orders(&app, 1).await;
}

#[tokio::test]
async fn an_old_hold_is_published_again_only_when_the_queue_flows() {
    let app = hasty().start().await;
    let sale = app.sale(1).await;
    app.order[0].kill().await;
    let ann = app.buyer("ann");
    ann.kill(&sale).await.expect("pending");
    eventually_eq("the backlog", 1, async || app.queue_depth(QUEUE).await).await;
    // A hold is old after two seconds.
    tokio::time::sleep(Duration::from_secs(3)).await;
    let amqp = app.amqp().await;
    let purged = amqp.queue_purge(app.amqp_name(QUEUE).into(), Default::default());
    assert_eq!(purged.await.unwrap(), 1);
    ann.result(&sale).await.expect("pending");

    app.order[0].start().await;
    ann.final_result(&sale).await.expect("won");
}

#[tokio::test]
async fn a_hold_that_comes_back_after_its_verdict_is_undone() {
    let app = hasty().start().await;
    let sale = app.sale(2).await;
    let [holds, times, stock] =
        ["holds", "hold-times", "stock"].map(|it| gate_key(&app, &sale, it));
    let (ann, mut redis) = (app.buyer("ann"), app.redis().await);
    app.order[0].kill().await;
    ann.kill(&sale).await.expect("pending");
    let stored: Vec<(Vec<u8>, Vec<u8>)> = redis.hgetall(&holds).await.unwrap();
    let items: Vec<Vec<u8>> = redis.hkeys(&stock).await.unwrap();
    app.order[0].start().await;
    let order = ann.final_result(&sale).await.expect("won");
    wait_for_listed_units(&app, &sale, 1).await;
    ann.cancel(&order).await.expect("ok");
    wait_for_listed_units(&app, &sale, 2).await;

    let (hold, message) = &stored[0];
    let mut second_run = redis::pipe();
    second_run.atomic().hset(&holds, hold, message);
    second_run.zadd(&times, hold, 0);
    second_run.hincr(&stock, &items[0], -1);
    second_run.exec_async(&mut redis).await.unwrap();
    let undone = async || !redis.exists::<_, bool>(&holds).await.unwrap();
    eventually("the hold is undone", undone).await;
    let crowd = app.crowd(&sale, 3).await;
    crowd.expect(&[("pending", 2), ("sold_out", 1)]);
    wait_for_orders(&app, 3).await;
}

#[tokio::test]
async fn a_session_retires_a_day_after_its_end_once_it_is_settled() {
    let app = fragile().env("SECKILL_PAY_GRACE", "0s").start().await;
    let (sale, unsold, recent) = (app.sale(2).await, app.sale(1).await, app.sale(1).await);
    let (payer, idler) = (app.buyer("payer"), app.buyer("idler"));
    let paid = payer.kill(&sale).await.expect("won");
    app.pay("p-1", &paid).await.expect("ok");
    idler.kill(&sale).await.expect("won");
    app.execute(&format!(
        "UPDATE sessions SET revision = revision + 1, start_time = now() - interval '2 days',
             end_time = now() - interval '1 hour' * CASE id WHEN {} THEN 23 ELSE 25 END",
        recent.session_id
    ))
    .await;

    let keys = async |sale: &Sale| {
        let keys = app.redis().await.keys(gate_key(&app, sale, "*")).await;
        let keys: Vec<String> = keys.unwrap();
        // The chart's samples expire by themselves.
        keys.iter().filter(|key| !key.ends_with("traffic")).count()
    };
    eventually_eq("the unsold session's keys", 0, async || keys(&unsold).await).await;
    let reason = async || app.buyer("late").kill(&sale).await.reason().to_owned();
    eventually_eq("the answer while an order is unpaid", "ended", reason).await;
    let retired = "SELECT count(*) FROM sessions WHERE retired";
    assert_eq!(app.count(retired).await, 1);

    app.execute(
        "UPDATE orders SET pay_by = now() - interval '1 day';
         UPDATE entries SET due = now() - interval '1 day' WHERE due IS NOT NULL",
    )
    .await;
    eventually_eq("the settled session's keys", 0, async || keys(&sale).await).await;
    assert_eq!(reason().await, "not_found");
    let result = payer.result(&sale).await.expect("won");
    assert_eq!(result["orderSn"], paid["orderSn"]);
    idler.result(&sale).await.expect("not_found");
    assert!(keys(&recent).await > 0);
}
