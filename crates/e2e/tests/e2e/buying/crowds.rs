//! Many buyers at once.

use std::collections::BTreeSet;

use e2e::{Crowd, SaleSpec, TestApp};
use futures::future::join_all;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::settles_at;

#[tokio::test(flavor = "multi_thread")]
async fn five_thousand_buyers_get_exactly_a_hundred_orders() {
    let app = TestApp::start().await;
    let sale = app.sale(100).await;
    let crowd = app.crowd(&sale, 5000).await;
    crowd.expect(&[("won", 100), ("sold_out", 4900)]);

    let told: BTreeSet<(String, String)> = (crowd.heard("won").iter())
        .map(|(buyer, reply)| {
            let order_sn = reply.data()["orderSn"].as_str().unwrap();
            (order_sn.to_owned(), buyer.id.clone())
        })
        .collect();
    let stored = sqlx::query_as("SELECT replace(order_sn::text, '-', ''), buyer FROM orders");
    let stored: Vec<(String, String)> = stored.fetch_all(&app.db).await.unwrap();
    assert_eq!(told, stored.into_iter().collect());
    settles_at(&app, &sale, 0, 100).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn with_a_unit_for_everyone_nobody_hears_sold_out() {
    let app = TestApp::start().await;
    let sale = app.sale(1000).await;
    app.crowd(&sale, 1000).await.expect(&[("won", 1000)]);
    settles_at(&app, &sale, 0, 1000).await;
}

#[tokio::test]
async fn asking_for_more_than_is_left_blocks_nobody() {
    let app = TestApp::start().await;
    for _ in 0..5 {
        let sale = app.sale(SaleSpec::new(1).limit(2)).await;
        let [a, b] = <[_; 2]>::try_from(app.buyers(2)).ok().unwrap();
        let (a, b) = tokio::join!(a.kill_num(&sale, 2), b.kill(&sale));
        std::assert_matches!(a.reason(), "not_enough" | "sold_out", "{a:?}");
        b.expect("won");
    }
    let sale = app.sale(SaleSpec::new(1).limit(2)).await;
    let refusal = app.buyer("ann").kill_num(&sale, 2).await;
    assert_eq!(refusal.expect("not_enough")["remaining"], 1);
}

#[tokio::test]
async fn an_order_can_be_read_as_soon_as_it_is_won() {
    let app = TestApp::start().await;
    let sale = app.sale(SaleSpec::new(600).limit(3)).await;
    let crowd = Crowd::run(app.buyers(200), async |buyer| {
        let won = buyer.kill_num(&sale, 3).await.expect("won");
        assert_eq!(won["amount"], "29.70");
        let read = buyer.get_order(&won).await;
        assert_eq!(read.data(), &won);
        read
    });
    crowd.await.expect(&[("ok", 200)]);
}

#[tokio::test]
async fn one_sku_in_two_sessions_has_separate_stock_and_limits() {
    let app = TestApp::start().await;
    let first = app.sale(SaleSpec::new(1).sku(47)).await;
    let second = app.sale(SaleSpec::new(5).sku(47).limit(2)).await;
    let (ann, bob) = (app.buyer("ann"), app.buyer("bob"));
    ann.kill_num(&first, 2).await.expect("over_limit");
    ann.kill(&first).await.expect("won");
    bob.kill(&first).await.expect("sold_out");
    ann.kill_num(&second, 2).await.expect("won");
    bob.kill(&second).await.expect("won");
    settles_at(&app, &first, 0, 1).await;
    settles_at(&app, &second, 2, 3).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn ten_thousand_connections_at_once_are_all_served() {
    let app = TestApp::builder().instances(1, 0).start().await;
    let address = app.seckill[0].address();
    let open = join_all((0..10_000).map(|_| TcpStream::connect(address))).await;
    let replies = join_all(open.into_iter().map(|stream| async {
        let mut stream = stream.expect("a connection");
        let request = b"GET /time HTTP/1.1\r\nHost: shop\r\nConnection: close\r\n\r\n";
        stream.write_all(request).await.expect("a request");
        let mut reply = String::new();
        stream.read_to_string(&mut reply).await.expect("a reply");
        reply
    }));
    for reply in replies.await {
        assert!(reply.starts_with("HTTP/1.1 200"), "{reply}");
    }
}
