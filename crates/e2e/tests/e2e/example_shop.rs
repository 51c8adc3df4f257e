//! The example backend in `examples/shop-backend`, from login to shipping.

use aws_lc_rs::hmac;
use e2e::{Api, Buyer, Reply, TestApp, eventually_eq, send};
use reqwest::Method;
use serde_json::{Value, json};

const SHOP_TOKEN: &str = "shop-token-of-the-example-backend-test";
const PROVIDER_SECRET: &str = "key-of-the-payment-provider";

/// Someone logged in at the shop.
struct Customer<'a> {
    shop: &'a Api,
    cookie: String,
}

impl<'a> Customer<'a> {
    async fn log_in(shop: &'a Api, name: &str) -> Self {
        let login = shop.post("/login", &json!({"customer": name})).await;
        let cookie = login
            .header("set-cookie")
            .and_then(|cookie| cookie.split(';').next());
        let cookie = cookie.expect("a cookie").to_owned();
        Self { shop, cookie }
    }

    async fn call(&self, method: Method, path: &str, body: Value) -> Reply {
        let request = self.shop.request(method, path);
        send(request.header("cookie", &self.cookie).json(&body)).await
    }

    async fn check_out(&self, order: &Value) -> Reply {
        let body = json!({"orderSn": order["orderSn"]});
        self.call(Method::POST, "/checkout", body).await
    }

    async fn purchase(&self, purchase: &Value) -> Value {
        let path = format!("/purchases/{}", purchase["reference"].as_str().unwrap());
        self.call(Method::GET, &path, Value::Null).await.body
    }
}

async fn notify(shop: &Api, key: &str, id: &str, purchase: &Value) -> Reply {
    let body = json!({"id": id, "reference": purchase["reference"], "amount": purchase["amount"]});
    let body = body.to_string();
    let tag = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()),
        body.as_bytes(),
    );
    let signature: String = tag
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let request = shop.request(Method::POST, "/provider/notice");
    send(request.header("provider-signature", signature).body(body)).await
}

#[tokio::test]
async fn a_customer_buys_and_the_shop_learns_what_to_ship_and_to_pay_back() {
    let app = TestApp::builder().instances(1, 1);
    let app = app.env("SECKILL_SHOP_TOKEN", SHOP_TOKEN).start().await;
    let env = [
        ("SECKILL_URL", app.order[0].url()),
        ("SHOP_PROVIDER_SECRET", PROVIDER_SECRET),
    ];
    let backend = app.shop_program("shop-backend", &[], &env).await;
    let (shop, sale) = (&backend.api, app.sale(5).await);

    assert_eq!(shop.post("/seckill-token", &Value::Null).await.status, 401);
    let ann = Customer::log_in(shop, "ann").await;
    let token = ann.call(Method::POST, "/seckill-token", Value::Null).await;
    let token = token.body["token"].as_str().unwrap();
    let buyer = Buyer::new("ann", token, &app.public(), &app.order[0].api());

    let abandoned = buyer.kill(&sale).await.expect("won");
    let purchase = ann.check_out(&abandoned).await.body;
    buyer.cancel(&abandoned).await.expect("ok");
    eventually_eq("the stage", "closed", async || {
        ann.purchase(&purchase).await["stage"].clone()
    })
    .await;
    assert_eq!(ann.check_out(&abandoned).await.status, 409);

    let order = buyer.win(&sale, 1).await;
    let bob = Customer::log_in(shop, "bob").await;
    assert_eq!(bob.check_out(&order).await.status, 404);
    let purchase = ann.check_out(&order).await.body;
    assert_eq!(purchase["amount"], "9.90");

    assert_eq!(notify(shop, "forged", "p-1", &purchase).await.status, 401);
    for (id, status) in [("p-1", "paid"), ("p-1", "paid"), ("p-2", "refund_due")] {
        let relayed = notify(shop, PROVIDER_SECRET, id, &purchase).await;
        assert_eq!(relayed.body["status"], status, "{relayed:?}");
    }
    eventually_eq("the purchase", json!(["to_ship", ["p-2"]]), async || {
        let purchase = ann.purchase(&purchase).await;
        json!([purchase["stage"], purchase["refunds"]])
    })
    .await;
}
