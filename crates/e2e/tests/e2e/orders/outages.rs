//! Deciding through faults.

use e2e::{TestApp, To, eventually, eventually_eq};

use super::desk::Desk;

#[tokio::test]
async fn an_outage_of_postgres_is_waited_out() {
    let desk = Desk::with(TestApp::builder().proxied()).await;
    let item = desk.stock(10).await;
    let link = desk.link(To::Postgres);
    let faults = [e2e::Link::cut, e2e::Link::hold, e2e::Link::hold_replies];
    for fault in faults {
        fault(&link);
        let hold = item.crowd(2);
        desk.publish(&hold).await;
        // Until an instance has given up and handed the message back.
        let waiting = async || desk.queue_depth("order.seckill.order.queue").await;
        eventually_eq("the queue's depth", 1, waiting).await;
        assert_eq!(desk.order[0].readiness().await, 503);
        link.restore();
        assert_eq!(desk.verdict(&hold).await["accepted"], 2);
    }
    link.forget_connections();
    assert_eq!(desk.decide(&item.crowd(2)).await["accepted"], 2);
    assert_eq!(desk.units(item).await, (10, 8, 0));
    assert_eq!(desk.queue_depth("order.seckill.order.dead").await, 0);
}

#[tokio::test]
async fn a_failing_statement_is_not_the_messages_fault() {
    let desk = Desk::open().await;
    let hold = desk.stock(1).await.crowd(1);
    desk.execute("ALTER TABLE orders ADD CONSTRAINT broken CHECK (num < 0)")
        .await;
    desk.publish(&hold).await;
    let failed = async || {
        desk.services()
            .any(|service| service.log().contains("broken"))
    };
    eventually("the decision fails", failed).await;
    desk.execute("ALTER TABLE orders DROP CONSTRAINT broken")
        .await;
    assert_eq!(desk.verdict(&hold).await["accepted"], 1);
}

#[tokio::test]
async fn deciding_resumes_when_the_broker_is_back() {
    let desk = Desk::with(TestApp::builder().proxied()).await;
    let hold = desk.stock(1).await.crowd(1);
    desk.cut_broker().await;
    for service in desk.services() {
        // A load balancer must go on sending it payments.
        eventually_eq("readiness", 200, async || service.readiness().await).await;
    }
    desk.publish(&hold).await;
    desk.link(To::RabbitMq).restore();
    assert_eq!(desk.verdict(&hold).await["accepted"], 1);
}

#[tokio::test]
async fn an_instance_frozen_in_a_copy_does_not_block_the_other() {
    let desk = Desk::open().await;
    let item = desk.stock(2).await;
    desk.order[1].terminate().await;
    let lock = desk.holding("LOCK orders IN SHARE MODE").await;
    let hold = item.crowd(1);
    desk.publish(&hold).await;
    desk.wait_for_blocked(1).await;
    desk.order[0].pause();
    drop(lock);

    desk.order[1].start().await;
    // Two, since the broker may still deal one to the frozen instance.
    let later = item.crowd(1);
    desk.publish(&later).await;
    assert_eq!(desk.decide(&later).await["accepted"], 1);
    desk.order[0].resume();
    assert_eq!(desk.verdict(&hold).await["accepted"], 1);
    assert_eq!(desk.units(item).await, (2, 2, 0));
}

#[tokio::test]
async fn sigterm_finishes_the_batch_in_hand() {
    let desk = Desk::open().await;
    let hold = desk.stock(1).await.crowd(1);
    assert!(desk.order[1].terminate().await.success());
    let lock = desk.holding("SELECT FROM sessions FOR NO KEY UPDATE").await;
    desk.publish(&hold).await;
    desk.wait_for_blocked(1).await;

    let (status, ()) = tokio::join!(desk.order[0].terminate(), async {
        eventually_eq("the closed port", 0, async || {
            desk.order[0].readiness().await
        })
        .await;
        drop(lock);
    });
    assert!(status.success());
    assert_eq!(desk.verdict(&hold).await["accepted"], 1);
    assert_eq!(desk.queue_depth("order.seckill.order.queue").await, 0);
}
