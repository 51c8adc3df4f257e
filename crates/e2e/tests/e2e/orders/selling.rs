//! Units that an order gives back, as buyers see them through both services.

use e2e::{SaleSpec, TestApp, eventually_eq};
use serde_json::json;

use super::desk::{no_grace, shop_path};

#[tokio::test]
async fn every_instance_sells_an_expired_order_again() {
    let app = no_grace().start().await;
    let sale = app.sale(SaleSpec::new(3).limit(3)).await;
    let mut order = app.buyer("ann").kill_num(&sale, 3).await.expect("won");

    for instance in &app.seckill {
        let (ann, bob) = (
            app.buyer("ann").via(instance),
            app.buyer("bob").via(instance),
        );
        let remaining = async || sale.listed(&instance.api()).await["remaining"].clone();
        eventually_eq("the units left", 0, remaining).await;
        assert_eq!(bob.kill(&sale).await.expect("sold_out")["mayReturn"], true);

        app.execute("UPDATE entries SET due = now() WHERE due IS NOT NULL")
            .await;
        let again = ann.win(&sale, 3).await;
        assert_eq!(
            ann.get_order(&order).await.expect("ok")["status"],
            "expired"
        );
        assert_ne!(again["orderSn"], order["orderSn"]);
        order = again;
    }
}

#[tokio::test]
async fn only_cancelled_and_restocked_units_are_sold_again() {
    let app = TestApp::start().await;
    let sale = app.sale(SaleSpec::new(7).limit(7)).await;
    let [ann, bob, cid] = ["ann", "bob", "cid"].map(|id| app.buyer(id));
    let cancelled = ann.kill_num(&sale, 1).await.expect("won");
    for (buyer, num, restock) in [(&bob, 2, true), (&cid, 4, false)] {
        let order = buyer.kill_num(&sale, num).await.expect("won");
        app.pay(&buyer.id, &order).await.expect("ok");
        let refund = format!("{}/refund", shop_path(&order));
        let options = json!({"restock": restock});
        app.shop().post(&refund, &options).await.expect("ok");
    }
    for _ in 0..2 {
        ann.cancel(&cancelled).await.expect("ok");
    }

    cid.win(&sale, 3).await;
    bob.kill(&sale).await.expect("sold_out");
    assert_eq!(app.item(&sale).await["seckillCount"], 3);
}

#[tokio::test]
async fn a_refunded_unit_that_is_sold_again_unseen_may_return() {
    let app = TestApp::start().await;
    let sale = app.sale(1).await;
    let [seller, onlooker] = [0, 1].map(|instance| &app.seckill[instance]);
    let order = app.buyer("ann").via(seller).win(&sale, 1).await;
    app.pay("ann", &order).await.expect("ok");
    let cid = app.buyer("cid").via(onlooker);
    let may_return = async || cid.kill(&sale).await.data()["mayReturn"].clone();
    eventually_eq("mayReturn", false, may_return).await;

    onlooker.pause();
    let refund = format!("{}/refund", shop_path(&order));
    app.shop()
        .post(&refund, &json!({"restock": true}))
        .await
        .expect("ok");
    app.buyer("bob").via(seller).win(&sale, 1).await;
    onlooker.resume();
    eventually_eq("mayReturn", true, may_return).await;
}
