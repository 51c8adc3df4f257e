//! Tokens, two editors at once, and the history.

use e2e::{Api, Reply, SaleSpec, TestApp, send};
use reqwest::Method;
use serde_json::{Value, json};

use super::{item_path, listed, session_path};

const MEI: &str = "the-token-of-a-merchandiser-named-mei";
const FINANCE: &str = "the-read-only-token-of-the-finance-team";

async fn app_with_users() -> TestApp {
    let users = format!("mei:admin:{MEI}, finance:read_only:{FINANCE}");
    let builder = TestApp::builder().instances(1, 0);
    builder.env("SECKILL_ADMIN_USERS", users).start().await
}

async fn patch_if(admin: &Api, tag: &str, path: &str, body: Value) -> Reply {
    let request = admin.request(Method::PATCH, path).header("If-Match", tag);
    send(request.json(&body)).await
}

#[tokio::test]
async fn a_token_does_only_what_its_role_allows() {
    let app = app_with_users().await;
    let sale = app.sale(5).await;
    let stop = format!("{}/stop", session_path(&sale));
    for stranger in [app.public(), app.public().bearer(&e2e::token("ann"))] {
        for path in ["/admin/orders", "/admin/payments.csv", &item_path(&sale)] {
            stranger.get(path).await.expect("unauthorized");
        }
        stranger
            .post(&stop, &Value::Null)
            .await
            .expect("unauthorized");
    }

    let finance = app.public().bearer(FINANCE);
    let me = finance.get("/admin/me").await.expect("ok");
    assert_eq!([&me["name"], &me["role"]], ["finance", "read_only"]);
    finance.post(&stop, &Value::Null).await.expect("forbidden");
    finance.delete(&item_path(&sale)).await.expect("forbidden");
    let item = finance.get(&item_path(&sale)).await.expect("ok");
    assert_eq!(item["stopped"], false);
}

#[tokio::test]
async fn two_editors_do_not_overwrite_each_other() {
    let app = app_with_users().await;
    let (admin, mei) = (app.admin(), app.public().bearer(MEI));
    let mut body = SaleSpec::new(100).sku(1).body();
    body["items"] = json!([body["items"][0], {"skuId": 2, "seckillPrice": 1, "seckillCount": 1}]);
    let sales = app.session(&body).await;
    let (item, session) = (item_path(&sales[0]), session_path(&sales[0]));
    let read = admin.get(&item).await;
    let tag = read.header("etag").unwrap();

    let raise = json!({"seckillCount": 150});
    patch_if(&mei, tag, &item, raise).await.expect("ok");
    let late = patch_if(&admin, tag, &item, json!({"seckillCount": 90})).await;
    late.expect("conflict");
    assert!(late.msg().contains("mei"), "{late:?}");
    let rename = patch_if(&admin, tag, &session, json!({"name": "Late"})).await;
    rename.expect("conflict");
    // Nobody has touched the other item.
    let other = item_path(&sales[1]);
    let sort = json!({"seckillSort": 3});
    patch_if(&admin, tag, &other, sort).await.expect("ok");

    let history = format!("/admin/history?sessionId={}&", sales[0].session_id);
    let actions = ["edit_item", "edit_item", "create", "add_item", "add_item"];
    assert_eq!(listed(&admin, &history, "action").await, actions);
    let line = &admin.get(&format!("{history}skuId=1")).await.expect("ok")[0];
    assert_eq!(line["who"], "mei");
    let raised = json!({"seckillCount": {"from": 100, "to": 150}});
    assert_eq!(line["changes"], raised);

    let tag = app.item(&sales[0]).await["version"].to_string();
    let racing = (1..=8).map(|n| patch_if(&mei, &tag, &item, json!({"seckillCount": n})));
    let replies = futures::future::join_all(racing).await;
    assert_eq!(replies.iter().filter(|it| it.reason() == "ok").count(), 1);
}
