//! The audit finds each kind of planted damage, and nothing in a healthy sale.

use std::cell::Cell;

use e2e::{Crowd, Sale, SaleSpec, TestApp, To, eventually_eq};
use serde_json::{Value, json};

async fn audit(app: &TestApp, sale: &Sale) -> Value {
    let path = format!("/admin/audit?sessionId={}", sale.session_id);
    app.admin().get(&path).await.expect("ok")
}

fn kinds(report: &Value) -> Vec<String> {
    let problems = report["problems"].as_array().unwrap();
    assert_eq!(report["ok"], problems.is_empty());
    let kind = |problem: &Value| problem["kind"].as_str().unwrap().to_owned();
    problems.iter().map(kind).collect()
}

/// A sound sale of 10 units, up to 3 a buyer: ann has 1 unpaid, bob 2 paid, and cid has cancelled.
async fn sound_sale(app: &TestApp) -> Sale {
    let sale = app.sale(SaleSpec::new(10).limit(3)).await;
    let [ann, bob, cid] = ["ann", "bob", "cid"].map(|id| app.buyer(id));
    ann.kill(&sale).await.expect("won");
    let order = bob.kill_num(&sale, 2).await.expect("won");
    app.pay(&sale.kill_id, &order).await.expect("ok");
    let order = cid.kill(&sale).await.expect("won");
    cid.cancel(&order).await.expect("ok");
    let checked = json!({"sessions": 1, "items": 1, "orders": 3});
    let clean = json!({"ok": true, "problems": [], "checked": checked});
    assert_eq!(audit(app, &sale).await, clean);
    sale
}

/// `$session` and `$item` stand for the sale's ids.
async fn damage_ledger(app: &TestApp, sale: &Sale, sql: &str) {
    let item = "(SELECT id FROM items WHERE session_id = $session)";
    let sql = sql.replace("$item", item);
    app.execute(&sql.replace("$session", &sale.session_id))
        .await;
}

/// The script has the session's keys and `item`, the item's field, as variables.
async fn damage_gate(app: &TestApp, sale: &Sale, lua: &str) {
    let prelude = "local state, stock, buyers, holds, times = unpack(KEYS)
                   local item = redis.call('HKEYS', stock)[1]";
    let keys = ["state", "stock", "buyers", "holds", "hold-times"]
        .map(|part| app.redis_key(&format!("seckill:{{{}}}:{part}", sale.session_id)));
    let mut eval = redis::cmd("EVAL");
    eval.arg(format!("{prelude}\n{lua}")).arg(5).arg(&keys[..]);
    eval.exec_async(&mut app.redis().await).await.unwrap();
}

#[tokio::test]
async fn damage_to_the_ledger_is_found() {
    let app = TestApp::builder().instances(1, 1).start().await;
    let edit = |buyer: &str, change: &str| {
        format!("UPDATE orders SET {change} WHERE item_id = $item AND buyer = '{buyer}'")
    };
    let payment =
        |change: &str| format!("UPDATE payments SET {change} WHERE session_id = $session");
    let cases: [(String, &[&str]); _] = [
        (
            "UPDATE items SET total = 2, taken = 2 WHERE id = $item".into(),
            &[
                "oversold",
                "taken_mismatch",
                "log_mismatch",
                "stock_mismatch",
            ],
        ),
        (
            "UPDATE items SET taken = 4 WHERE id = $item".into(),
            &["taken_mismatch", "stock_mismatch"],
        ),
        (
            "DELETE FROM paid_units WHERE item_id = $item".into(),
            &["paid_mismatch"],
        ),
        (edit("cid", "num = 4"), &["over_limit"]),
        (edit("ann", "price = 1"), &["wrong_price"]),
        (
            edit("ann", "pay_by = now() - interval '91 seconds'"),
            &["overdue_order"],
        ),
        (
            "DELETE FROM orders WHERE item_id = $item AND buyer = 'ann'".into(),
            &["taken_mismatch", "log_mismatch", "stray_placeholder"],
        ),
        (
            "DELETE FROM entries WHERE session_id = $session AND seq = 1".into(),
            &["log_gap", "log_mismatch"],
        ),
        (payment("cause = 'late'"), &["payment_mismatch"]),
        (payment("amount = 1"), &["payment_mismatch"]),
        (payment("paid_back_at = now()"), &["payment_mismatch"]),
        (
            edit("bob", "status = 'unpaid'"),
            &["payment_mismatch", "paid_mismatch"],
        ),
        (
            "UPDATE items SET price = 1 WHERE id = $item".into(),
            &["stale_definition"],
        ),
        (
            r#"UPDATE sessions SET rules = '{"admitRate": 1}' WHERE id = $session"#.into(),
            &["stale_definition"],
        ),
        (
            format!(
                "DROP INDEX one_live_order; {}",
                edit("bob", "buyer = 'ann'")
            ),
            &["duplicate_order", "stray_placeholder"],
        ),
    ];
    for (damage, expected) in cases {
        let sale = sound_sale(&app).await;
        damage_ledger(&app, &sale, &damage).await;
        let report = audit(&app, &sale).await;
        assert_eq!(kinds(&report), expected, "{damage}: {report}");
    }
}

#[tokio::test]
async fn damage_to_the_gate_is_found_and_a_rebuild_mends_it() {
    let app = TestApp::builder().instances(1, 1).start().await;
    let copy = |to: &str| {
        format!(
            "redis.call('HSET', buyers, item .. '{to}', redis.call('HGET', buyers, item .. 'ann'))"
        )
    };
    let cases: [(String, &str); 8] = [
        (
            "redis.call('HINCRBY', stock, item, 1)".into(),
            "stock_mismatch",
        ),
        ("redis.call('DEL', stock)".into(), "stock_mismatch"),
        (
            "redis.call('HDEL', buyers, item .. 'bob')".into(),
            "missing_placeholder",
        ),
        (copy("bob"), "stray_placeholder"),
        (copy("dee"), "stray_placeholder"),
        (
            "redis.call('HSET', buyers, item .. 'bob', 'junk')".into(),
            "unchecked",
        ),
        (
            "redis.call('HINCRBY', state, 'cursor', 1)".into(),
            "gate_ahead",
        ),
        (
            "redis.call('HINCRBY', state, 'revision', 1)".into(),
            "gate_ahead",
        ),
    ];
    for (damage, expected) in cases {
        let sale = sound_sale(&app).await;
        damage_gate(&app, &sale, &damage).await;
        let report = audit(&app, &sale).await;
        assert_eq!(kinds(&report), [expected], "{damage}: {report}");

        damage_gate(&app, &sale, "redis.call('DEL', state)").await;
        let rebuilt = audit(&app, &sale).await;
        assert_eq!(rebuilt["problems"], json!([]), "{damage}");
    }

    // An order closes, and its placeholder stays.
    let sale = sound_sale(&app).await;
    let keep = "redis.call('HSET', state, 'kept', redis.call('HGET', buyers, item .. 'ann'))";
    damage_gate(&app, &sale, keep).await;
    let ann = app.buyer("ann");
    ann.cancel(&ann.orders().await[0]).await.expect("ok");
    assert_eq!(audit(&app, &sale).await["problems"], json!([]));
    let restore = "redis.call('HSET', buyers, item .. 'ann', redis.call('HGET', state, 'kept'))";
    damage_gate(&app, &sale, restore).await;
    assert_eq!(kinds(&audit(&app, &sale).await), ["stray_placeholder"]);
}

#[tokio::test]
async fn a_gate_that_does_not_catch_up_is_found() {
    let app = TestApp::builder().instances(1, 1).start().await;
    let (stale, behind, lost) = (app.sale(1).await, app.sale(1).await, app.sale(1).await);
    // No follower can load a new revision, so those that need one stand still.
    let mut lock = app.db.begin().await.unwrap();
    let locking = sqlx::raw_sql("LOCK item_details");
    locking.execute(&mut *lock).await.unwrap();
    let edit = "UPDATE sessions SET revision = revision + 1 WHERE id = $session";
    damage_ledger(&app, &stale, edit).await;
    damage_ledger(&app, &lost, edit).await;
    let blocked = "SELECT count(*) FROM pg_stat_activity
                   WHERE datname = current_database() AND wait_event_type = 'Lock'";
    e2e::eventually("they wait", async || app.count(blocked).await >= 2).await;
    damage_gate(&app, &lost, "redis.call('DEL', state)").await;
    let unreadable = "INSERT INTO entries (session_id, seq, body) VALUES ($session, 2, '{}');
                      UPDATE sessions SET log_head = 2 WHERE id = $session";
    damage_ledger(&app, &behind, unreadable).await;

    let report = app.admin().get("/admin/audit").await.expect("ok");
    let expected = ["stale_definition", "gate_behind", "gate_behind"];
    assert_eq!(kinds(&report), expected, "{report}");
    for (place, sale) in [stale, behind, lost].iter().enumerate() {
        assert_eq!(report["problems"][place]["sessionId"], sale.session_id);
    }
}

#[tokio::test]
async fn a_pending_purchase_is_a_problem_only_once_it_is_stuck() {
    let builder = TestApp::builder().env("SECKILL_VERDICT_WAIT", "0s");
    let app = builder.instances(1, 0).start().await;
    let sale = app.sale(5).await;
    app.buyer("ann").kill(&sale).await.expect("pending");
    let granted = |seconds_ago: i64| {
        let time = e2e::now_ms() - seconds_ago * 1000;
        format!("redis.call('ZADD', times, {time}, redis.call('HKEYS', holds)[1])")
    };
    for (damage, expected) in [
        (granted(0), &[][..]),
        (granted(31), &["stuck_hold"]),
        ("redis.call('DEL', times)".into(), &["stuck_hold"]),
        (
            "redis.call('DEL', holds)".into(),
            &["stock_mismatch", "stray_placeholder"],
        ),
    ] {
        damage_gate(&app, &sale, &damage).await;
        assert_eq!(kinds(&audit(&app, &sale).await), expected, "{damage}");
    }
}

#[tokio::test]
async fn an_order_is_overdue_by_the_grace_that_expiry_runs_with() {
    let builder = TestApp::builder().env("SECKILL_PAY_GRACE", "1h");
    let app = builder.instances(1, 1).start().await;
    let sale = sound_sale(&app).await;
    let recorded = "SELECT count(*) FROM shop WHERE pay_grace = '1h'";
    eventually_eq("the recorded grace", 1, async || app.count(recorded).await).await;
    for (age, expected) in [("59 minutes", &[][..]), ("62 minutes", &["overdue_order"])] {
        let sql = format!("UPDATE orders SET pay_by = now() - interval '{age}'");
        app.execute(&sql).await;
        assert_eq!(kinds(&audit(&app, &sale).await), expected);
    }
}

#[tokio::test]
async fn dead_letters_and_servers_that_are_away_are_reported() {
    let app = TestApp::builder().proxied().instances(1, 1).start().await;
    app.sale(1).await;
    let found = async || kinds(&app.admin().get("/admin/audit").await.expect("ok"));
    let (amqp, queue) = (app.amqp().await, app.amqp_name("order.seckill.order.queue"));
    let (options, properties) = Default::default();
    let garbage = amqp.basic_publish("".into(), queue.into(), options, b"junk", properties);
    garbage.await.unwrap();
    eventually_eq("the problems", ["dead_letters"], found).await;

    app.link(To::RabbitMq).cut();
    eventually_eq("the problems", ["unchecked"], found).await;
    app.link(To::Redis).cut();
    assert_eq!(found().await, ["unchecked", "unchecked"]);
    app.link(To::Postgres).cut();
    app.admin().get("/admin/audit").await.expect("unavailable");
}

#[tokio::test]
async fn a_live_sale_raises_no_alarm() {
    let builder = TestApp::builder().env("SECKILL_PAY_WINDOW", "300ms");
    let app = builder.env("SECKILL_PAY_GRACE", "0s").start().await;
    let first = app.sale(SaleSpec::new(400).limit(3)).await;
    let (admin, audits, done) = (app.admin(), Cell::new(0), Cell::new(false));

    let wave = async |round: u32| {
        let sale = Sale::read(&admin, &first.kill_id).await;
        let shop = Crowd::run(app.buyers(60), async |buyer| {
            let reply = buyer.kill_num(&sale, rand::random_range(1..=3)).await;
            let order = reply.data();
            match rand::random_range(0..4) {
                _ if reply.reason() != "won" => {}
                0 => drop(buyer.cancel(order).await),
                1 => drop(app.pay(&buyer.id, order).await),
                2 => {
                    app.pay(&buyer.id, order).await;
                    let path =
                        format!("/shop/orders/{}/refund", order["orderSn"].as_str().unwrap());
                    let options = json!({"restock": rand::random::<bool>()});
                    app.shop().post(&path, &options).await;
                }
                _ => {}
            }
            reply
        });
        let edit = async {
            let terms = json!({"seckillCount": 400 + 100 * round, "seckillLimit": 3 - round % 3,
                               "seckillPrice": 10 + round / 4});
            let path = format!("/admin/items/{}", sale.kill_id);
            admin.patch(&path, &terms).await.expect("ok");
            if round % 4 == 3 {
                app.flush_redis().await;
            }
        };
        tokio::join!(shop, edit).0.count("won")
    };
    let sell = async {
        let (mut round, mut won) = (0, 0);
        while won < 250 || audits.get() < 25 {
            won += wave(round).await;
            round += 1;
        }
        done.set(true);
    };
    let watch = async {
        while !done.get() {
            let report = admin.get("/admin/audit").await.expect("ok");
            assert_eq!(report["problems"], json!([]));
            audits.set(audits.get() + 1);
        }
    };
    tokio::join!(sell, watch);
    let statuses = "SELECT count(DISTINCT status) FROM orders WHERE status <> 'unpaid'";
    eventually_eq("the fates of orders", 4, async || app.count(statuses).await).await;
    assert_eq!(audit(&app, &first).await["problems"], json!([]));
}

#[tokio::test]
async fn the_command_fails_on_a_problem_and_names_it() {
    let app = TestApp::builder().instances(1, 1).start().await;
    let (sound, damaged) = (sound_sale(&app).await, sound_sale(&app).await);
    assert_eq!(
        app.cli(&["audit"]).await.success(),
        "No problems. Sessions checked: 2, items: 2, orders: 6.\n"
    );
    damage_gate(&app, &damaged, "redis.call('HINCRBY', stock, item, -1)").await;

    let output = app.cli(&["audit"]).await;
    assert_eq!(output.failure(), "error: problems found: 1\n");
    let line = format!(
        "stock_mismatch in item {}: Redis has 6 units",
        damaged.kill_id
    );
    assert!(output.stdout.starts_with(&line), "{output:?}");
    let output = app.cli(&["audit", "--json"]).await;
    output.failure();
    assert_eq!(output.json()["problems"][0]["killId"], damaged.kill_id);
    let only_sound = ["audit", "--session", &sound.session_id];
    app.cli(&only_sound).await.success();

    let output = app.cli(&["audit", "--session", "999"]).await;
    assert!(output.failure().contains("no such session"));
    app.public()
        .get("/admin/audit")
        .await
        .expect("unauthorized");
    let misspelt = app.admin().get("/admin/audit?session=1").await;
    misspelt.expect("bad_request");
}
