//! Buyers who ask twice, or never hear the answer.

use std::collections::BTreeSet;

use e2e::{Crowd, TestApp, eventually};
use tokio::{io::AsyncWriteExt, net::TcpStream};

use super::settles_at;

#[tokio::test]
async fn fifty_requests_of_one_buyer_make_one_order() {
    let app = TestApp::start().await;
    let sale = app.sale(10).await;
    let copies = (0..50).map(|copy| app.buyer("ann").via(&app.seckill[copy % 2]));
    let crowd = Crowd::run(copies.collect(), async |ann| ann.kill(&sale).await).await;

    assert_eq!(crowd.count("won"), 1, "{:?}", crowd.tally());
    let others = crowd.count("already_bought") + crowd.count("rate_limited");
    assert_eq!(others, 49, "{:?}", crowd.tally());
    let numbers = (crowd.0.iter()).filter_map(|(_, reply)| reply.data()["orderSn"].as_str());
    assert_eq!(numbers.collect::<BTreeSet<_>>().len(), 1);
    assert_eq!(app.count("SELECT count(*) FROM orders").await, 1);
    settles_at(&app, &sale, 9, 1).await;
}

#[tokio::test]
async fn a_winner_who_retries_after_the_sell_out_gets_the_order() {
    let app = TestApp::start().await;
    let sale = app.sale(3).await;
    let ann = app.buyer("ann");
    let order = ann.kill(&sale).await.expect("won");
    let crowd = app.crowd(&sale, 300).await;
    crowd.expect(&[("won", 2), ("sold_out", 298)]);

    for instance in &app.seckill {
        // By now the instance refuses strangers from memory.
        eventually("the instance shows the sell-out", async || {
            sale.listed(&instance.api()).await["remaining"] == 0
        })
        .await;
        let ann = ann.via(instance);
        let again = ann.kill(&sale).await.expect("already_bought");
        assert_eq!(again["orderSn"], order["orderSn"]);
        assert_eq!(ann.result(&sale).await.expect("won"), order);
        let stranger = app.buyer("bob").via(instance);
        stranger.result(&sale).await.expect("not_found");
        assert_eq!(
            stranger.kill(&sale).await.expect("sold_out")["mayReturn"],
            true
        );
    }
}

#[tokio::test]
async fn clients_that_hang_up_strand_no_unit() {
    let app = TestApp::start().await;
    let sale = app.sale(300).await;
    for (turn, buyer) in app.buyers(200).iter().enumerate() {
        let mut stream = TcpStream::connect(app.seckill[turn % 2].address())
            .await
            .unwrap();
        let request = format!(
            "POST {} HTTP/1.1\r\nHost: shop\r\nAuthorization: Bearer {}\r\n\r\n",
            sale.kill_path(1),
            buyer.token
        );
        stream.write_all(request.as_bytes()).await.unwrap();
    }
    // This one is sure to hang up after its grant: the ledger cannot answer before.
    let mut ledger = app.db.begin().await.unwrap();
    sqlx::query("LOCK orders IN SHARE MODE")
        .execute(&mut *ledger)
        .await
        .unwrap();
    let (ann, witness) = (app.buyer("ann"), app.buyer("ann"));
    let granted = eventually("the grant is made", async || {
        witness.result(&sale).await.reason() == "pending"
    });
    tokio::select! {
        reply = ann.kill(&sale) => panic!("answered too soon: {reply:?}"),
        () = granted => {}
    }
    drop(ledger);
    witness.final_result(&sale).await.expect("won");

    app.crowd(&sale, 300).await;
    settles_at(&app, &sale, 0, 300).await;
    assert_eq!(app.count("SELECT count(*) FROM orders").await, 300);
}

#[tokio::test]
async fn with_no_verdict_wait_a_buyer_hears_pending_and_then_the_result() {
    let app = TestApp::builder()
        .env("SECKILL_VERDICT_WAIT", "0s")
        .start()
        .await;
    let sale = app.sale(1).await;
    let ann = app.buyer("ann");
    ann.kill(&sale).await.expect("pending");
    let order = ann.final_result(&sale).await.expect("won");
    assert_eq!(ann.orders().await, [order]);
}
