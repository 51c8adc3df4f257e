//! SIGTERM: a service stops being ready, answers what it accepted, settles, and exits.

use e2e::{Service, TestApp, eventually, eventually_eq};
use nix::sys::signal::Signal;

use crate::fragile::{wait_for_listed_units, wait_for_orders};

/// Returns once it has stopped listening, so whatever it still owes was accepted before.
async fn begin_shutdown(instance: &Service) {
    instance.signal(Signal::SIGTERM);
    let status = async || instance.readiness().await;
    eventually("it is not ready", async || status().await != 200).await;
    eventually_eq("the status of a new request", 0, status).await;
    assert!(instance.pid().is_some(), "it left with work unanswered");
}

#[tokio::test]
async fn seckill_svc_answers_the_purchases_in_flight() {
    let app = TestApp::builder().instances(1, 1).start().await;
    let sale = app.sale(20).await;
    app.order[0].pause();
    let stop_mid_sale = async {
        wait_for_listed_units(&app, &sale, 0).await;
        begin_shutdown(&app.seckill[0]).await;
        app.order[0].resume();
    };
    let (crowd, ()) = tokio::join!(app.crowd(&sale, 20), stop_mid_sale);
    crowd.expect(&[("won", 20)]);
    assert!(app.seckill[0].exit_status().await.success());
    wait_for_orders(&app, 20).await;
}

#[tokio::test]
async fn order_svc_answers_its_callers_and_finishes_its_batch() {
    let app = TestApp::builder().instances(1, 1).start().await;
    let sale = app.sale(2).await;
    let (ann, bob) = (app.buyer("ann"), app.buyer("bob"));
    let order = ann.kill(&sale).await.expect("won");

    let mut obstacle = app.db.begin().await.unwrap();
    let lock = sqlx::query("SELECT FROM sessions FOR UPDATE").execute(&mut *obstacle);
    lock.await.unwrap();
    let stop_mid_work = async {
        let blocked = "SELECT count(DISTINCT application_name = 'seckill decider')
                       FROM pg_stat_activity
                       WHERE datname = current_database() AND wait_event_type = 'Lock'";
        eventually_eq("the kinds of work", 2, async || app.count(blocked).await).await;
        begin_shutdown(&app.order[0]).await;
        obstacle.rollback().await.unwrap();
    };
    let (cancel, kill, ()) = tokio::join!(ann.cancel(&order), bob.kill(&sale), stop_mid_work);
    assert_eq!(cancel.expect("ok")["status"], "cancelled");
    kill.expect("won");
    assert!(app.order[0].exit_status().await.success());
    assert_eq!(app.queue_depth("order.seckill.order.queue").await, 0);
}
