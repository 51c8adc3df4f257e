use std::time::{Duration, Instant};

use e2e::{Buyer, Sale, TestApp, eventually, eventually_eq, eventually_some};
use futures::future::join_all;
use serde_json::json;

async fn everywhere(app: &TestApp, buyer: &Buyer, sale: &Sale, reason: &str) {
    for instance in &app.seckill {
        let heard = async || buyer.via(instance).kill(sale).await.reason().to_owned();
        eventually_eq("the buyer's answer", reason, heard).await;
    }
}

#[tokio::test]
async fn a_script_is_limited_then_banned_everywhere_yet_can_see_and_pay_its_order() {
    let app = TestApp::builder().instances(2, 1).with_default_limits();
    let app = app.env("SECKILL_BAN_AFTER", "1500ms").start().await;
    let (sale, script) = (app.sale(5).await, app.buyer("script"));
    let order = script.kill(&sale).await.expect("won");

    let (began, mut was_limited) = (Instant::now(), false);
    eventually("the script is banned", async || {
        let replies = join_all((0..10).map(|_| script.kill(&sale))).await;
        was_limited |= replies.iter().any(|it| it.reason() == "rate_limited");
        replies.iter().any(|it| it.reason() == "banned")
    })
    .await;
    assert!(was_limited && began.elapsed() > Duration::from_secs(1));
    everywhere(&app, &script, &sale, "banned").await;
    app.buyer("person").kill(&sale).await.expect("won");

    script.final_result(&sale).await.expect("won");
    script.get_order(&order).await.expect("ok");
    assert_eq!(app.pay("p-1", &order).await.expect("ok")["status"], "paid");

    let listed = async || Some(app.admin().get("/admin/bans").await.data().get(0)?.clone());
    let ban = eventually_some("the ban is listed", listed).await;
    assert_eq!(
        (&ban["memberId"], &ban["automatic"]),
        (&json!("script"), &json!(true))
    );
}

#[tokio::test]
async fn an_admins_ban_holds_until_it_is_lifted_or_runs_out() {
    let app = TestApp::builder().instances(2, 1).start().await;
    let (sale, buyer, admin) = (app.sale(0).await, app.buyer("a/b"), app.admin());
    let ban = json!({"memberId": "a/b", "note": "reseller"});
    app.public()
        .post("/admin/bans", &ban)
        .await
        .expect("unauthorized");
    admin.post("/admin/bans", &ban).await.expect("ok");
    everywhere(&app, &buyer, &sale, "banned").await;
    assert_eq!(admin.get("/admin/bans").await.data()[0]["note"], "reseller");

    app.flush_redis().await;
    app.seckill[1].restart().await;
    everywhere(&app, &buyer, &sale, "banned").await;

    admin.delete("/admin/bans/a%2Fb").await.expect("ok");
    admin.delete("/admin/bans/a%2Fb").await.expect("not_found");
    everywhere(&app, &buyer, &sale, "sold_out").await;

    let brief = json!({"memberId": "a/b", "seconds": 1});
    let until = admin.post("/admin/bans", &brief).await.expect("ok")["until"].clone();
    everywhere(&app, &buyer, &sale, "sold_out").await;
    assert!(e2e::now_ms() >= until.as_i64().unwrap());
    eventually("no ban is listed", async || {
        admin.get("/admin/bans").await.expect("ok") == json!([])
    })
    .await;
}

#[tokio::test]
async fn hot_spots_sum_up_all_instances() {
    let app = TestApp::builder().instances(2, 0).start().await;
    let (busy, quiet) = (app.sale(0).await, app.sale(0).await);
    let script = app.buyer("script").via(&app.seckill[1]);
    let person = app.buyer("person").via(&app.seckill[0]);
    let expected = json!([busy.kill_id, quiet.kill_id, "script", "person"]);
    eventually_eq("the ranking", expected, async || {
        join_all((0..10).map(|_| script.kill(&busy))).await;
        person.kill(&quiet).await;
        let hot = app.admin().get("/admin/hotspots").await.expect("ok");
        let (items, buyers) = (&hot["items"], &hot["buyers"]);
        json!([
            items[0]["killId"],
            items[1]["killId"],
            buyers[0]["memberId"],
            buyers[1]["memberId"]
        ])
    })
    .await;
}
