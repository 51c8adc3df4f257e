//! What `/kill` accepts, and how it refuses the rest.

use e2e::{Buyer, JWT_SECRET, SaleSpec, TEST_JWT_SECRET, TestApp, now_ms, send, sign_token};
use reqwest::Method;
use serde_json::json;

use super::settles_at;

fn with_token(app: &TestApp, token: &str) -> Buyer {
    Buyer::new("", token, &app.public(), &app.order[0].api())
}

#[tokio::test]
async fn bad_parameters_are_named_and_touch_no_stock() {
    let app = TestApp::start().await;
    let sale = app.sale(SaleSpec::new(5).limit(2)).await;
    let (id, key) = (&sale.kill_id, &sale.key);
    let bad_nums = ["0", "-1", "1.5", "abc", "9223372036854775808", "", "%00"];
    let mut cases: Vec<_> = (bad_nums.iter())
        .map(|num| (sale.kill_path(num), "bad_request", "num"))
        .collect();
    cases.extend([
        (sale.kill_path(3), "over_limit", "num"),
        (sale.kill_path(i64::MAX), "over_limit", "num"),
        (sale.kill_path("1&num=2"), "bad_request", "num"),
        (format!("/kill?key={key}"), "bad_request", "killId"),
        (format!("/kill?killId=7&key={key}"), "bad_request", "killId"),
        (
            format!("/kill?killId=%ff-1&key={key}"),
            "bad_request",
            "killId",
        ),
        (
            format!("/kill?killId=999-1&key={key}"),
            "not_found",
            "killId",
        ),
        (format!("/kill?killId={id}"), "bad_request", "key"),
        (format!("/kill?killId={id}&key=%E2%82"), "wrong_key", "key"),
        ("/kill/result".to_owned(), "bad_request", "killId"),
    ]);
    for ((path, reason, field), buyer) in cases.iter().zip(app.buyers(cases.len())) {
        let reply = buyer.seckill.get(path).await;
        assert_eq!(reply.reason(), *reason, "{path}: {reply:?}");
        assert!(reply.msg().contains(field), "{path}: {reply:?}");
    }

    let ann = app.buyer("ann").seckill;
    let post = |kind, body| {
        let request = ann.request(Method::POST, "/kill");
        send(request.header("content-type", kind).body(body))
    };
    post("application/json", "{".to_owned())
        .await
        .expect("bad_request");
    post("application/json", "[".repeat(5000))
        .await
        .expect("bad_request");
    post("text/plain", "killId".to_owned())
        .await
        .expect("bad_request");
    post("application/json", " ".repeat(20_000))
        .await
        .expect("too_large");
    let head = send(ann.request(Method::HEAD, &sale.kill_path(1))).await;
    assert_eq!(head.status, 405);
    settles_at(&app, &sale, 5, 0).await;
}

#[tokio::test]
async fn bad_tokens_buy_nothing() {
    let app = TestApp::start().await;
    let sale = app.sale(5).await;
    let (past, future) = (now_ms() / 1000 - 1, now_ms() / 1000 + 3600);
    let tokens = [
        "nonsense".to_owned(),
        sign_token(JWT_SECRET, &json!({"sub": "ann", "exp": past})),
        sign_token(JWT_SECRET, &json!({"sub": "ann"})),
        sign_token(JWT_SECRET, &json!({"exp": future})),
        sign_token(JWT_SECRET, &json!({"sub": "a\nb", "exp": future})),
        sign_token(&"x".repeat(32), &json!({"sub": "ann", "exp": future})),
        sign_token(TEST_JWT_SECRET, &json!({"sub": "ann", "exp": future})),
    ];
    for token in &tokens {
        with_token(&app, token)
            .kill(&sale)
            .await
            .expect("unauthorized");
    }
    app.public()
        .get(&sale.kill_path(1))
        .await
        .expect("unauthorized");
    settles_at(&app, &sale, 5, 0).await;

    let rehearsal = app.sale(SaleSpec::new(1).session("test", true)).await;
    assert!(rehearsal.listed(&app.public()).await.is_null());
    with_token(&app, &tokens[6])
        .kill(&rehearsal)
        .await
        .expect("won");
}

#[tokio::test]
async fn a_query_a_form_and_json_all_buy() {
    let app = TestApp::start().await;
    let sale = app.sale(SaleSpec::new(9).limit(2)).await;
    let [ann, bob, cat] = ["ann", "bob", "cat"].map(|id| app.buyer(id).seckill);

    let underscored = format!(
        "/kill?killId={}_{}&key={}",
        sale.session_id, sale.sku_id, sale.key
    );
    assert_eq!(ann.get(&underscored).await.expect("won")["num"], 1);
    let form = [("killId", &*sale.kill_id), ("key", &sale.key), ("num", "2")];
    let reply = send(bob.request(Method::POST, "/kill").form(&form)).await;
    assert_eq!(reply.expect("won")["num"], 2);
    assert_eq!(reply.header("cache-control"), Some("no-store"));
    let body = json!({"killId": sale.kill_id, "key": sale.key, "num": 2});
    assert_eq!(cat.post("/kill", &body).await.expect("won")["num"], 2);
}

#[tokio::test]
async fn ids_above_two_to_the_53_stay_whole() {
    let app = TestApp::start().await;
    let (sku, member) = (9_007_199_254_740_993_i64, 9_223_372_036_854_775_807_i64);
    let sale = app.sale(SaleSpec::new(2).item("skuId", sku)).await;
    assert_eq!(sale.listed(&app.public()).await["skuId"], sku.to_string());

    // The two ids are the same as floating-point numbers.
    for member in [member, member - 1] {
        let claims = json!({"sub": member, "exp": now_ms() / 1000 + 3600});
        let buyer = with_token(&app, &sign_token(JWT_SECRET, &claims));
        let order = buyer.kill(&sale).await.expect("won");
        assert_eq!(order["skuId"], sku.to_string());
        assert_eq!(order["memberId"], member.to_string());
        assert_eq!(buyer.orders().await, [order]);
    }
}
