//! The private servers through crashes.

use std::time::Duration;

use e2e::{TestApp, eventually_eq};
use lapin::BasicProperties;
use lapin::options::{BasicPublishOptions, ConfirmSelectOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use redis::AsyncCommands;

async fn store_a_message(app: &TestApp, queue: &str) {
    let (amqp, queue) = (app.amqp().await, app.amqp_name(queue));
    let mut quorum = FieldTable::default();
    quorum.insert(
        "x-queue-type".into(),
        AMQPValue::LongString("quorum".into()),
    );
    amqp.queue_declare(
        queue.as_str().into(),
        QueueDeclareOptions::durable(),
        quorum,
    )
    .await
    .unwrap();
    amqp.confirm_select(ConfirmSelectOptions::default())
        .await
        .unwrap();
    let publish = amqp.basic_publish(
        "".into(),
        queue.into(),
        BasicPublishOptions::default(),
        b"kept",
        BasicProperties::default(),
    );
    assert!(publish.await.unwrap().await.unwrap().is_ack());
}

#[tokio::test]
async fn each_server_keeps_its_address_and_data_through_a_crash() {
    let app = TestApp::builder()
        .instances(0, 0)
        .own_servers()
        .start()
        .await;
    let servers = app.servers();
    app.execute("CREATE TABLE kept AS SELECT 7::bigint AS n")
        .await;
    store_a_message(&app, "kept").await;
    // RabbitMQ can lose a queue's messages in a crash just after the queue was declared.
    assert!(servers.rabbitmq.stop().await.unwrap().success());
    servers.rabbitmq.start().await.unwrap();
    store_a_message(&app, "kept").await;

    // With its connection already open: a paused Postgres is paused in all its processes.
    servers.postgres.pause();
    let read = tokio::time::timeout(Duration::from_millis(200), app.count("SELECT n FROM kept"));
    assert!(read.await.is_err());
    servers.postgres.resume();

    let mut redis = app.redis().await;
    let sync = redis::cmd("CONFIG")
        .arg(&["SET", "appendfsync", "always"])
        .clone();
    sync.exec_async(&mut redis).await.unwrap();
    let () = redis.set("age", "old").await.unwrap();
    let backup = servers.redis.backup().await.unwrap();
    let () = redis.set("age", "new").await.unwrap();

    futures::future::try_join_all(servers.all().map(|server| server.restart()))
        .await
        .unwrap();
    assert_eq!(app.count("SELECT n FROM kept").await, 7);
    eventually_eq("the queue's depth", 2, async || {
        app.queue_depth("kept").await
    })
    .await;
    let age = async || app.redis().await.get::<_, String>("age").await.unwrap();
    assert_eq!(age().await, "new");

    servers.redis.restart_from(&backup).await.unwrap();
    assert_eq!(age().await, "old");
}
