use std::time::Duration;

use e2e::{Buyer, Crowd, Reply, Sale, SaleSpec, TestApp, To, eventually, eventually_eq, now_ms};
use serde_json::{Value, json};

use super::{age_turns, edit};

/// Entries are open until `draw_now`.
pub fn open(spec: SaleSpec) -> SaleSpec {
    (spec
        .starts_in(Duration::from_mins(30))
        .session("mode", "lottery"))
    .session("reserveStart", now_ms() - 60_000)
    .session("drawTime", now_ms() + 1_000_000)
}

async fn draw_now(app: &TestApp, sale: &Sale) {
    let now = now_ms();
    edit(app, sale, json!({"drawTime": now, "startTime": now}))
        .await
        .expect("ok");
}

async fn reserve(buyer: &Buyer, sale: &Sale) -> Reply {
    let path = format!("/reservations?killId={}", sale.kill_id);
    buyer.seckill.post(&path, &Value::Null).await
}

async fn reservation(buyer: &Buyer, sale: &Sale) -> Reply {
    let path = format!("/reservations?killId={}", sale.kill_id);
    buyer.seckill.get(&path).await
}

async fn await_status(buyer: &Buyer, sale: &Sale, status: &str) {
    let seen = async || reservation(buyer, sale).await.data()["status"].clone();
    eventually_eq("the reservation's status", status, seen).await;
}

/// The published draw, once every instance knows of so many turns.
async fn await_turns(app: &TestApp, sale: &Sale, turns: usize) -> Value {
    let path = format!("/draws/{}", sale.kill_id);
    for instance in &app.seckill {
        let called = async || instance.api().get(&path).await.data()["called"].clone();
        eventually_eq("the number of turns", turns, called).await;
    }
    app.public().get(&path).await.expect("ok")
}

/// So many new buyers enter, and are drawn. Returns them in the published order.
async fn enter_and_draw(app: &TestApp, sale: &Sale, buyers: usize, turns: usize) -> Vec<Buyer> {
    let mut crowd = Crowd::run(app.buyers(buyers), async |it| reserve(it, sale).await).await;
    crowd.expect(&[("ok", buyers)]);
    draw_now(app, sale).await;
    let draw = await_turns(app, sale, turns).await;
    let entries = draw["entries"].as_array().unwrap();
    assert_eq!(entries.len(), buyers);
    let rank = |reply: &Reply| {
        entries
            .iter()
            .position(|it| *it == reply.data()["entry"])
            .unwrap()
    };
    crowd.0.sort_by_cached_key(|(_, reply)| rank(reply));
    crowd.0.into_iter().map(|(buyer, _)| buyer).collect()
}

/// For a drawn lottery whose every unit is kept for an open turn.
async fn expect_promises_to_be_kept(app: &TestApp, sale: &Sale) {
    let admin = app.admin();
    let session = format!("/admin/sessions/{}", sale.session_id);
    let item = format!("/admin/items/{}", sale.kill_id);
    let more = json!({"items": SaleSpec::new(1).sku(7).body()["items"]});
    for (refusal, cause) in [
        (
            admin.post(&format!("{session}/items"), &more).await,
            "after drawTime",
        ),
        (
            admin.patch(&item, &json!({"seckillLimit": 3})).await,
            "units are kept",
        ),
        (
            admin.patch(&item, &json!({"seckillCount": 9})).await,
            "units are kept",
        ),
        (admin.delete(&item).await, "have entered"),
        (admin.delete(&session).await, "have entered"),
    ] {
        refusal.expect("conflict");
        assert!(refusal.msg().contains(cause), "{cause}: {refusal:?}");
    }
}

#[tokio::test]
async fn only_those_drawn_buy_and_anyone_can_check_the_draw() {
    let app = TestApp::builder().instances(2, 1).proxied().start().await;
    let sale = app.sale(open(SaleSpec::new(10).limit(2))).await;
    let before = await_turns(&app, &sale, 0).await;
    assert_eq!(
        (&before["seed"], &before["entries"]),
        (&Value::Null, &json!([]))
    );
    assert_eq!(
        sale.listed(&app.public()).await["drawTime"],
        before["drawTime"]
    );
    assert!(
        app.cli(&["verify-draw", &sale.kill_id])
            .await
            .failure()
            .contains("not been made")
    );

    let ranked = enter_and_draw(&app, &sale, 60, 5).await;
    let late = app.buyer("late").via(&app.seckill[0]);
    reserve(&late, &sale).await.expect("ended");
    expect_promises_to_be_kept(&app, &sale).await;
    reservation(&late, &sale).await.expect("not_found");
    await_status(&ranked[4], &sale, "drawn").await;
    let waiting = reservation(&ranked[7], &sale).await.expect("ok");
    assert_eq!(
        (&waiting["status"], &waiting["position"]),
        (&json!("waitlisted"), &json!(3))
    );

    let verify = async |hash: &str| {
        let entry = waiting["entry"].as_str().unwrap();
        app.cli(&[
            "verify-draw",
            &sale.kill_id,
            "--json",
            "--seed-hash",
            hash,
            "--entry",
            entry,
        ])
        .await
    };
    assert_eq!(
        verify(before["seedHash"].as_str().unwrap()).await.json()["rank"],
        8
    );
    assert!(
        verify(&"0".repeat(64))
            .await
            .failure()
            .contains("not the one")
    );

    let buy = async |buyer: &Buyer| buyer.kill_num(&sale, 2).await;
    Crowd::run(ranked[..5].to_vec(), buy)
        .await
        .expect(&[("won", 5)]);
    buy(&ranked[0]).await.expect("already_bought");

    app.link(To::Postgres).cut();
    app.link(To::Redis).cut();
    Crowd::run(ranked[5..].to_vec(), buy)
        .await
        .expect(&[("not_admitted", 55)]);
}

#[tokio::test]
async fn units_not_bought_or_not_paid_pass_down_the_waitlist() {
    let app = TestApp::builder().instances(2, 1).start().await;
    let sale = app.sale(open(SaleSpec::new(3))).await;
    let ranked = enter_and_draw(&app, &sale, 8, 3).await;
    let [keeps, cancels, sleeps, next, last, ..] = &ranked[..] else {
        unreachable!()
    };
    let shorter_turns = edit(&app, &sale, json!({"buyWindowSeconds": 1})).await;
    shorter_turns.expect("conflict");
    keeps.kill(&sale).await.expect("won");
    let order = cancels.kill(&sale).await.expect("won");
    cancels.cancel(&order).await.expect("ok");
    await_turns(&app, &sale, 4).await;
    await_status(cancels, &sale, "lapsed").await;
    cancels.kill(&sale).await.expect("not_admitted");
    next.kill_until_decided(&sale).await.expect("won");
    last.kill(&sale).await.expect("not_admitted");

    // While the sale is stopped, the turn that is left does not run out.
    let session = format!("/admin/sessions/{}", sale.session_id);
    app.admin()
        .post(&format!("{session}/stop"), &Value::Null)
        .await
        .expect("ok");
    let buy_by = async || {
        reservation(sleeps, &sale).await.data()["buyBy"]
            .as_i64()
            .unwrap()
    };
    let before = buy_by().await;
    eventually("the turn's end moves", async || buy_by().await > before).await;
    app.admin()
        .post(&format!("{session}/resume"), &Value::Null)
        .await
        .expect("ok");

    age_turns(&app).await;
    await_turns(&app, &sale, 5).await;
    await_status(sleeps, &sale, "lapsed").await;
    sleeps.kill(&sale).await.expect("not_admitted");
    await_status(last, &sale, "drawn").await;
    last.kill(&sale).await.expect("won");
    keeps.kill(&sale).await.expect("already_bought");
    await_status(keeps, &sale, "drawn").await;
}

#[tokio::test]
async fn an_entry_counts_once_and_outlasts_redis_and_a_crash_in_the_draw() {
    let app = TestApp::builder().instances(2, 0).start().await;
    let sale = app.sale(open(SaleSpec::new(10))).await;
    let ann = app.buyer("ann");
    let twins = (0..20).map(|n| ann.via(&app.seckill[n % 2])).collect();
    let repeats = Crowd::run(twins, async |it| reserve(it, &sale).await).await;
    repeats.expect(&[("ok", 20)]);
    let entry = repeats.0[0].1.data()["entry"].as_str().unwrap();
    await_status(&ann, &sale, "entered").await;
    edit(&app, &sale, json!({"mode": "queue"}))
        .await
        .expect("conflict");
    // Enough for two pages of `/draws`.
    app.execute(
        "INSERT INTO entrants SELECT item_id, n, 'bulk-' || n FROM lines, generate_series(1, 10499) n;
         UPDATE lines SET size = 10500",
    )
    .await;

    // The draw stalls after it has written its pages, and every instance dies.
    let mut obstacle = app.db.begin().await.unwrap();
    let lock = sqlx::query("LOCK turns IN SHARE MODE");
    lock.execute(&mut *obstacle).await.unwrap();
    draw_now(&app, &sale).await;
    let stalled = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'turns'::regclass
                   AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
    eventually("the draw stalls", async || app.count(stalled).await > 0).await;
    for instance in &app.seckill {
        instance.kill().await;
    }
    app.flush_redis().await;
    obstacle.rollback().await.unwrap();
    futures::future::join_all(app.seckill.iter().map(|it| it.start())).await;

    await_turns(&app, &sale, 10).await;
    let verified = app
        .cli(&["verify-draw", &sale.kill_id, "--json", "--entry", entry])
        .await;
    assert_eq!(verified.json()["entryCount"], 10_500);
    let rank = verified.json()["rank"].as_i64().unwrap();
    let position = reservation(&ann, &sale).await.data()["position"].as_i64();
    assert_eq!(position, Some(rank - 10).filter(|it| *it > 0));
    assert_eq!(
        app.count("SELECT count(DISTINCT buyer) FROM turns").await,
        10
    );
    edit(&app, &sale, json!({"drawTime": now_ms() - 30_000}))
        .await
        .expect("conflict");
}

#[tokio::test]
async fn the_seed_hash_is_public_before_entries_open_however_far_off_the_sale() {
    let app = TestApp::builder().instances(1, 0).start().await;
    let spec = open(SaleSpec::new(1)).starts_in(Duration::from_hours(240));
    let sale = app
        .sale(spec.session("reserveStart", now_ms() + 600_000))
        .await;
    let draw = await_turns(&app, &sale, 0).await;
    assert_eq!(draw["seedHash"].as_str().unwrap().len(), 64);
    let early = reserve(&app.buyer("early"), &sale)
        .await
        .expect("not_started");
    assert_eq!(early["startTime"], draw["reserveStart"]);
}
