//! The fault tests mean something only if the proxy breaks what it says.

use std::time::Duration;

use e2e::{Link, TestApp, To, connect_redis, eventually_eq};
use redis::AsyncCommands;
use redis::aio::MultiplexedConnection;

/// Counts up, and says whether a reply came soon.
async fn is_answered(connection: &mut MultiplexedConnection, key: &str) -> bool {
    let reply = tokio::time::timeout(
        Duration::from_millis(200),
        connection.incr::<_, _, u32>(key, 1),
    );
    matches!(reply.await, Ok(Ok(_)))
}

#[tokio::test]
async fn a_link_holds_forgets_and_cuts() {
    let app = TestApp::builder().instances(0, 0).start().await;
    let (link, url) = Link::before(&app.env[To::Redis.variable()]);
    let key = app.redis_key("count");
    let count = async || app.redis().await.get::<_, Option<u32>>(&key).await.unwrap();

    let mut connection = connect_redis(&url).await.unwrap();
    link.hold();
    assert!(!is_answered(&mut connection, &key).await);
    drop(connection);
    assert_eq!(count().await, None);
    link.restore();
    eventually_eq("the count after the late call", Some(1), count).await;

    let mut connection = connect_redis(&url).await.unwrap();
    link.hold_replies();
    assert!(!is_answered(&mut connection, &key).await);
    eventually_eq("the count after the unanswered call", Some(2), count).await;
    link.restore();

    link.forget_connections();
    assert!(!is_answered(&mut connection, &key).await);
    let mut connection = connect_redis(&url).await.unwrap();

    link.cut();
    assert!(!is_answered(&mut connection, &key).await);
    assert!(connect_redis(&url).await.is_err());
    link.restore();
    connect_redis(&url).await.unwrap();
    assert_eq!(count().await, Some(2));

    app.flush_redis().await;
    assert_eq!(count().await, None);
}
