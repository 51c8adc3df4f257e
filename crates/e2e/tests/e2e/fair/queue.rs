use std::time::Duration;

use e2e::{
    Buyer, Reply, Sale, SaleSpec, TestApp, To, eventually, eventually_eq, eventually_some, now_ms,
};
use serde_json::{Value, json};

use super::{age_turns, edit};

/// Nobody is let in until `start_now`.
fn room(stock: u32) -> SaleSpec {
    (SaleSpec::new(stock).starts_in(Duration::from_mins(30))).session("mode", "queue")
}

/// One unit, on sale now.
fn live_room(turn_seconds: u32) -> SaleSpec {
    (SaleSpec::new(1).session("mode", "queue")).session("buyWindowSeconds", turn_seconds)
}

async fn start_now(app: &TestApp, sale: &Sale) {
    edit(app, sale, json!({"startTime": now_ms()}))
        .await
        .expect("ok");
}

async fn ask(buyer: &Buyer, sale: &Sale, ticket: &Value) -> Reply {
    let ticket = ticket.as_str().unwrap_or_default();
    let path = format!("/queue?killId={}&ticket={ticket}", sale.kill_id);
    buyer.seckill.post(&path, &Value::Null).await
}

async fn join(buyer: &Buyer, sale: &Sale) -> Value {
    ask(buyer, sale, &Value::Null).await.expect("ok")
}

async fn await_pass(buyer: &Buyer, sale: &Sale) -> Value {
    let pass = async || {
        ask(buyer, sale, &Value::Null)
            .await
            .data()
            .get("pass")
            .cloned()
    };
    eventually_some("the buyer is let in", pass).await
}

async fn buy(buyer: &Buyer, sale: &Sale, pass: &Value) -> Reply {
    let path = format!("{}&pass={}", sale.kill_path(1), pass.as_str().unwrap());
    buyer.seckill.post(&path, &Value::Null).await
}

#[tokio::test]
async fn the_early_are_shuffled_the_late_follow_and_a_ticket_needs_no_server() {
    let app = TestApp::builder().instances(2, 0).proxied().start().await;
    let sale = app.sale(room(1)).await;
    // Keeps the line still.
    app.execute("UPDATE lines SET rest_until = 'infinity'")
        .await;
    let (early, mut tickets) = (app.buyers(30), Vec::new());
    for buyer in &early {
        let place = join(buyer, &sale).await;
        assert_eq!(
            (&place["status"], &place["shuffled"]),
            (&json!("waiting"), &json!(false))
        );
        tickets.push(place["ticket"].clone());
    }
    start_now(&app, &sale).await;
    for instance in &app.seckill {
        let shuffled = async || join(&early[0].via(instance), &sale).await["shuffled"] == true;
        eventually("the room is shuffled", shuffled).await;
    }
    for (buyer, position) in app.buyers(3).iter().zip(31..) {
        assert_eq!(join(buyer, &sale).await["position"], position);
    }

    app.flush_redis().await;
    let mut positions = Vec::new();
    for buyer in &early {
        // Another's ticket is as good as none.
        let reloaded = ask(&buyer.via(&app.seckill[0]), &sale, &tickets[0])
            .await
            .expect("ok");
        positions.push(reloaded["position"].as_i64().unwrap());
    }
    app.link(To::Postgres).cut();
    app.link(To::Redis).cut();
    for ((buyer, ticket), position) in early.iter().zip(&tickets).zip(&positions) {
        let place = ask(&buyer.via(&app.seckill[1]), &sale, ticket)
            .await
            .expect("ok");
        assert_eq!(place["position"], *position);
    }
    assert!(!positions.is_sorted());
    positions.sort_unstable();
    assert_eq!(positions, Vec::from_iter(1..=30));
}

#[tokio::test]
async fn a_pass_is_for_one_buyer_and_item_and_outlasts_its_key() {
    let app = TestApp::builder()
        .instances(2, 1)
        .env("SECKILL_PASS_KEY_ROTATION", "1s");
    let app = app.start().await;
    let sale = app.sale(live_room(600)).await;
    let other = app.sale(live_room(600)).await;
    let (ann, bob) = (app.buyer("ann"), app.buyer("bob"));
    let pass = await_pass(&ann, &sale).await;
    let ticket = join(&bob, &sale).await["ticket"].clone();
    ann.kill(&sale).await.expect("not_admitted");
    buy(&ann, &other, &pass).await.expect("not_admitted");
    buy(&bob, &sale, &pass).await.expect("not_admitted");
    buy(&bob, &sale, &ticket).await.expect("not_admitted");

    eventually("another key signs", async || {
        await_pass(&ann, &sale).await != pass
    })
    .await;
    let position = async || ask(&bob, &sale, &ticket).await.expect("ok")["position"].clone();
    eventually_eq("the position", 1, position).await;
    let order = buy(&ann.via(&app.seckill[1]), &sale, &pass)
        .await
        .expect("won");
    buy(&ann.via(&app.seckill[0]), &sale, &pass)
        .await
        .expect("already_bought");

    let heard = async |buyer| ask(buyer, &sale, &ticket).await.data()["mayReturn"].clone();
    eventually_eq("sold out, for now", true, async || heard(&bob).await).await;
    ann.cancel(&order).await.expect("ok");
    age_turns(&app).await;
    let pass = await_pass(&bob, &sale).await;
    buy(&bob, &sale, &pass).await.expect("won");
}

/// A line rests for a second at most, so this waits until it was tended with more admissions due.
async fn expect_turns_to_stop_at(app: &TestApp, count: i64) {
    let turns = async || app.count("SELECT count(*) FROM turns").await;
    eventually("so many are let in", async || turns().await >= count).await;
    let tended = "SELECT count(*) FROM lines
                  WHERE rest_until > (SELECT max(called_at) FROM turns) + interval '1300 ms'";
    eventually("the line stands still", async || {
        app.count(tended).await == 1
    })
    .await;
    assert_eq!(turns().await, count);
}

#[tokio::test]
async fn a_postponed_room_is_shuffled_at_its_new_start() {
    let app = TestApp::builder().instances(1, 0).start().await;
    let sale = app.sale(room(1)).await;
    let item = format!("/admin/items/{}", sale.kill_id);
    let [ann, bob] = ["ann", "bob"].map(|name| app.buyer(name));
    join(&ann, &sale).await;
    // With no stock, nobody is let in.
    app.admin()
        .patch(&item, &json!({"seckillCount": 0}))
        .await
        .expect("ok");
    let shuffled = async |size| {
        let lines = "SELECT coalesce(max(shuffled), -1)::bigint FROM lines";
        eventually("the room is shuffled", async || {
            app.count(lines).await == size
        })
        .await;
    };
    start_now(&app, &sale).await;
    shuffled(1_i64).await;

    edit(&app, &sale, json!({"startTime": sale.start_time}))
        .await
        .expect("ok");
    let early = async || ask(&bob, &sale, &Value::Null).await.data()["shuffled"] == false;
    eventually("the room takes early buyers again", early).await;
    start_now(&app, &sale).await;
    shuffled(2).await;
}

#[tokio::test]
async fn buyers_are_let_in_no_faster_than_the_rate_or_the_stock() {
    let app = TestApp::builder().instances(2, 0).start().await;
    let spec = room(41).limit(2).session("admitRate", 10);
    let sale = app.sale(spec.session("buyWindowSeconds", 600)).await;
    for buyer in app.buyers(40) {
        join(&buyer, &sale).await;
    }
    start_now(&app, &sale).await;
    expect_turns_to_stop_at(&app, 20).await;
    let too_early = "SELECT count(*) FROM turns, sessions
                     WHERE called_at < start_time + (place + 1) * interval '100 ms'";
    assert_eq!(app.count(too_early).await, 0);

    let item = format!("/admin/items/{}", sale.kill_id);
    app.admin()
        .patch(&item, &json!({"seckillCount": 44}))
        .await
        .expect("ok");
    expect_turns_to_stop_at(&app, 22).await;
    let postponed = edit(&app, &sale, json!({"startTime": now_ms() + 600_000})).await;
    postponed.expect("conflict");
}

#[tokio::test]
async fn a_missed_turn_passes_on_and_its_buyer_goes_to_the_back() {
    let app = TestApp::builder().instances(1, 1).start().await;
    let sale = app.sale(live_room(600)).await;
    let [ann, bob, cat] = ["ann", "bob", "cat"].map(|name| app.buyer(name));
    let ticket = join(&ann, &sale).await["ticket"].clone();
    await_pass(&ann, &sale).await;
    join(&bob, &sale).await;
    join(&cat, &sale).await;

    age_turns(&app).await;
    await_pass(&bob, &sale).await;
    for _ in 0..2 {
        assert_eq!(ask(&ann, &sale, &ticket).await.expect("ok")["position"], 2);
    }
    let order = buy(&bob, &sale, &await_pass(&bob, &sale).await)
        .await
        .expect("won");
    app.pay("p-1", &order).await.expect("ok");
    let heard = async || ask(&cat, &sale, &Value::Null).await.data()["mayReturn"].clone();
    eventually_eq("sold out for good", false, heard).await;
    age_turns(&app).await;
    let heard = async || ask(&bob, &sale, &Value::Null).await.reason().to_owned();
    eventually_eq("the winner's answer", "already_bought", heard).await;
}

#[tokio::test]
async fn a_pass_ends_with_its_turn_and_the_next_buyer_follows() {
    let app = TestApp::builder().instances(1, 1).start().await;
    let sale = app.sale(live_room(1)).await;
    let (ann, bob) = (app.buyer("ann"), app.buyer("bob"));
    let pass = await_pass(&ann, &sale).await;
    await_pass(&bob, &sale).await;
    let late = buy(&ann, &sale, &pass).await;
    assert_eq!(
        (late.reason(), late.msg()),
        ("not_admitted", "your turn is over")
    );
}

#[tokio::test]
async fn a_buyer_past_the_lapse_cap_holds_no_units_and_gets_no_new_turn() {
    let app = TestApp::builder().instances(1, 1);
    let app = app.env("SECKILL_LAPSE_LIMIT", 2).start().await;
    let sale = app.sale(live_room(600)).await;
    let (ann, bob) = (app.buyer("ann"), app.buyer("bob"));
    let pass = await_pass(&ann, &sale).await;
    join(&bob, &sale).await;
    for _ in 0..2 {
        let order = eventually_some("the unit is on offer", async || {
            let reply = buy(&ann, &sale, &pass).await;
            (reply.reason() == "won").then(|| reply.data().clone())
        })
        .await;
        // Below the cap, the unit stays hers.
        assert_eq!(app.count("SELECT count(*) FROM turns").await, 1);
        ann.cancel(&order).await.expect("ok");
    }
    // Her turn has minutes left.
    await_pass(&bob, &sale).await;

    age_turns(&app).await;
    let heard = async || ask(&ann, &sale, &Value::Null).await.reason().to_owned();
    eventually_eq("her answer", "not_eligible", heard).await;
    assert_eq!(app.count("SELECT size::bigint FROM lines").await, 2);
}
