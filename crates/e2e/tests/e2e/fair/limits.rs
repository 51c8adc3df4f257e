use e2e::{Api, Crowd, DEADLINE, Reply, TestApp, To, eventually, eventually_eq, send};
use futures::{StreamExt, future::join_all, stream::FuturesUnordered};
use reqwest::Method;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

const SHOP: &str = "https://shop.example";

async fn get_with(api: &Api, path: &str, header: &str, value: &str) -> Reply {
    send(api.request(Method::GET, path).header(header, value)).await
}

/// Sends `count` at once, and returns those that were limited.
async fn limited(count: usize, call: impl AsyncFn(usize) -> Reply) -> Vec<Reply> {
    let replies = join_all((0..count).map(|number| call(number)))
        .await
        .into_iter();
    replies.filter(|it| it.reason() == "rate_limited").collect()
}

#[tokio::test]
async fn a_thousand_buyers_behind_one_address_are_not_limited_for_it() {
    let app = TestApp::builder().instances(1, 1).with_default_limits();
    let app = app.start().await;
    let sale = app.sale(100).await;
    let forging = async |buyer: &e2e::Buyer| {
        get_with(
            &buyer.seckill,
            &sale.kill_path(1),
            "x-forwarded-for",
            "192.0.2.1",
        )
        .await
    };
    let crowd = Crowd::run(app.buyers(1000), forging).await;
    crowd.expect(&[("won", 100), ("sold_out", 900)]);
}

#[tokio::test]
async fn a_browser_on_another_origin_can_read_a_429_of_either_service() {
    let app = TestApp::builder().instances(1, 1).with_default_limits();
    let app = app.env("SECKILL_CORS_ORIGINS", SHOP).start().await;
    let (sale, buyer) = (app.sale(0).await, app.buyer("ann"));
    let result = format!("/kill/result?killId={}", sale.kill_id);
    for (api, path) in [
        (&buyer.seckill, &*sale.kill_path(1)),
        (&app.buyer("bob").seckill, &result),
        (&buyer.order, "/orders"),
    ] {
        let limited = limited(200, async |_| get_with(api, path, "origin", SHOP).await).await;
        assert!(
            (1..=180).contains(&limited.len()),
            "{path}: {}",
            limited.len()
        );
        let reply = &limited[0];
        assert_eq!(
            (reply.status, reply.header("retry-after")),
            (429, Some("1"))
        );
        assert_eq!(reply.header("access-control-allow-origin"), Some(SHOP));
        let exposed = reply.header("access-control-expose-headers").unwrap();
        assert!(exposed.contains("retry-after"));
    }
}

#[tokio::test]
async fn a_forwarded_address_counts_only_from_a_trusted_proxy() {
    let app = TestApp::builder()
        .instances(2, 0)
        .env("SECKILL_CORS_ORIGINS", SHOP);
    let app = app
        .env("SECKILL_ADDRESS_RATE", 1)
        .env("SECKILL_ADDRESS_BURST", 5);
    let app = app.prepare().await;
    app.seckill[1].set_env("SECKILL_TRUSTED_PROXIES", "127.0.0.1,10.0.0.0/8");
    join_all(app.seckill.iter().map(|it| it.start())).await;
    let from = async |instance: usize, hops: String| {
        get_with(
            &app.seckill[instance].api(),
            "/time",
            "x-forwarded-for",
            &hops,
        )
        .await
    };

    let direct = limited(100, async |n| from(0, format!("192.0.2.{n}")).await).await;
    let proxied = limited(100, async |n| {
        from(1, format!("192.0.2.{n}, 10.0.0.7")).await
    })
    .await;
    let forged = limited(100, async |n| {
        from(1, format!("192.0.2.{n}, 192.0.2.200")).await
    })
    .await;
    assert_eq!(
        [direct, proxied, forged].map(|it| !it.is_empty()),
        [true, false, true]
    );

    let metrics = app.public().get("/metrics").await.text;
    let counted = metrics.split_once(r#"turned_away_total{reason="rate_limited"} "#);
    assert!(!counted.unwrap().1.starts_with('0'));

    let cross = limited(50, async |_| {
        get_with(&app.public(), "/time", "origin", SHOP).await
    })
    .await;
    assert_eq!(cross[0].header("access-control-allow-origin"), Some(SHOP));
    assert!(
        limited(20, async |_| app.admin().get("/admin/bans").await)
            .await
            .is_empty()
    );
}

#[tokio::test]
async fn nobody_can_sit_on_stock_by_buying_again_and_again() {
    let app = TestApp::builder()
        .instances(2, 1)
        .env("SECKILL_LAPSE_LIMIT", 2);
    let app = app.start().await;
    let (sale, other, squatter) = (app.sale(1).await, app.sale(1).await, app.buyer("squatter"));
    let ask_for_the_unit = async |buyer: &e2e::Buyer| {
        e2e::eventually_some("the unit is back", async || {
            let reply = buyer.kill_until_decided(&sale).await;
            (!matches!(reply.reason(), "already_bought" | "sold_out")).then_some(reply)
        })
        .await
    };
    for _ in 0..2 {
        let order = ask_for_the_unit(&squatter).await.expect("won");
        squatter.cancel(&order).await.expect("ok");
    }
    let first = squatter.via(&app.seckill[0]);
    ask_for_the_unit(&first).await.expect("not_eligible");

    // The count is rebuilt from the ledger.
    app.flush_redis().await;
    let second = squatter.via(&app.seckill[1]);
    ask_for_the_unit(&second).await.expect("not_eligible");
    squatter.kill_until_decided(&other).await.expect("won");
    ask_for_the_unit(&app.buyer("person")).await.expect("won");
}

#[tokio::test]
async fn overload_is_shed_at_once_and_what_was_accepted_is_served() {
    let app = TestApp::builder().instances(1, 1).proxied();
    let app = app.env("SECKILL_WAITING_LIMIT", 10).start().await;
    let (sale, buyers) = (app.sale(100).await, app.buyers(30));
    let broker = app.order[0].link(To::RabbitMq);
    broker.hold();
    let mut replies: FuturesUnordered<_> = buyers.iter().map(|it| it.kill(&sale)).collect();
    for _ in 0..20 {
        let shed = replies.next().await.unwrap();
        shed.expect("unavailable");
        assert_eq!(shed.header("retry-after"), Some("1"));
    }
    broker.restore();
    while let Some(reply) = replies.next().await {
        reply.expect("won");
    }
    assert_eq!(app.count("SELECT count(*) FROM orders").await, 10);

    app.order[0].link(To::Postgres).hold();
    let reads = buyers.iter().map(|it| it.order.get("/orders"));
    let first = reads.collect::<FuturesUnordered<_>>().next().await.unwrap();
    assert!(first.msg().contains("overloaded"), "{first:?}");
}

#[tokio::test]
async fn heads_and_connections_are_bounded() {
    let app = TestApp::builder().instances(2, 0).prepare().await;
    let (hasty, small) = (&app.seckill[0], &app.seckill[1]);
    hasty.set_env("SECKILL_HEAD_WAIT", "500ms");
    small.set_env("SECKILL_CONNECTION_LIMIT", "4");
    join_all([hasty.start(), small.start()]).await;
    let exchange = async |request: &str| {
        let mut stream = TcpStream::connect(hasty.address()).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut reply = Vec::new();
        let closed = tokio::time::timeout(DEADLINE / 2, stream.read_to_end(&mut reply)).await;
        closed.expect("the server closes the connection").ok();
        String::from_utf8(reply).unwrap()
    };
    let padded = |bytes| {
        format!(
            "GET /time HTTP/1.1\r\nHost: a\r\nX: {}\r\n\r\n",
            "x".repeat(bytes)
        )
    };
    assert!(exchange(&padded(30_000)).await.starts_with("HTTP/1.1 200"));
    assert!(exchange(&padded(70_000)).await.starts_with("HTTP/1.1 431"));
    assert!(!exchange("GET /time HTTP/1.1\r\nHo").await.contains("200"));

    let fresh = async |path| Api::new(small.url()).get(path).await;
    let idle = join_all((0..8).map(|_| TcpStream::connect(small.address()))).await;
    let reason = async || fresh("/time").await.reason().to_owned();
    eventually_eq("a surplus connection's answer", "unavailable", reason).await;
    fresh("/healthz").await.expect("ok");
    drop(idle);
    eventually("there is room again", async || {
        fresh("/time").await.status == 200
    })
    .await;
}
