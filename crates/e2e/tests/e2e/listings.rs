//! What a storefront reads before anyone buys.

use e2e::{SaleSpec, TestApp, send};
use reqwest::Method;
use serde_json::json;

#[tokio::test]
async fn listings_are_paged_filtered_and_tagged() {
    let app = TestApp::builder().instances(1, 0).start().await;
    let item = |sku| {
        json!({"skuId": sku, "seckillPrice": 9.9, "seckillCount": 3, "seckillSort": 7 - sku,
                            "skuInfo": {"skuName": "Kettle"}})
    };
    let mut session = SaleSpec::new(0).body();
    session["items"] = (1..=7).map(item).collect();
    let sales = app.session(&session).await;
    let public = app.public();

    let (mut skus, mut path) = (Vec::new(), "/currentSeckillSkus?limit=3".to_owned());
    loop {
        let page = public.get(&path).await;
        let items = page.data().as_array().unwrap();
        assert!(items.len() <= 3);
        skus.extend(items.iter().map(|item| item["skuId"].clone()));
        let Some(next) = page.body["next"].as_str() else {
            break;
        };
        path = format!("/currentSeckillSkus?limit=3&after={next}");
    }
    assert_eq!(skus, ["7", "6", "5", "4", "3", "2", "1"]);

    let path = format!(
        "/currentSeckillSkus?sessionId={}&skuIds=2,99",
        sales[0].session_id
    );
    let one = public.get(&path).await;
    assert_eq!(one.data().as_array().unwrap().len(), 1);
    assert_eq!(one.data()[0]["seckillPrice"], "9.90");
    let tag = one.header("etag").unwrap();
    let again = public
        .request(Method::GET, &path)
        .header("if-none-match", tag);
    assert_eq!(send(again).await.status, 304);

    assert!(public.get("/sku/seckill/99").await.expect("ok").is_null());
    let bad = public.get("/currentSeckillSkus?skuIds=x").await;
    assert!(
        bad.reason() == "bad_request" && bad.msg().contains("skuIds"),
        "{bad:?}"
    );
}
