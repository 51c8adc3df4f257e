//! How soon selling resumes after a server's return. `scripts/chaos recovery` runs this alone, on
//! release builds.

use std::cell::Cell;
use std::collections::HashSet;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use crowd::{Crowd, Endpoint, Observer, Visit};
use e2e::{DEADLINE, Sale, TestApp, eventually_eq, token};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::{MissedTickBehavior, interval, sleep};

const GOAL: Duration = Duration::from_secs(2);
const ROUNDS: usize = 3;
const OUTAGE: Duration = Duration::from_secs(3);
const BUYER_EVERY: Duration = Duration::from_millis(10);
const ORDERS: u32 = 100_000;

async fn app(batch_limit: Option<u32>) -> TestApp {
    let app = TestApp::builder().own_servers();
    let app = app.without_env("SECKILL_VERDICT_WAIT");
    match batch_limit {
        Some(limit) => app.env("SECKILL_BATCH_LIMIT", limit).start().await,
        None => app.start().await,
    }
}

/// New buyers keep coming. Returns the time from the end of `fault` until every instance has said
/// `won` to one who came after it.
async fn time_to_sell(app: &TestApp, sale: &Sale, fault: impl Future<Output = ()>) -> Duration {
    let back = Cell::new(None::<Instant>);
    let fault = async {
        fault.await;
        back.set(Some(Instant::now()));
    };
    let selling_again = async {
        let (mut calls, mut selling) = (FuturesUnordered::new(), HashSet::new());
        let mut arrivals = interval(BUYER_EVERY);
        arrivals.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while selling.len() < app.seckill.len() {
            let too_long = back.get().is_some_and(|back| back.elapsed() > DEADLINE);
            assert!(!too_long, "selling does not resume");
            tokio::select! {
                _ = arrivals.tick() => {
                    let (buyer, counts) = (app.buyer(rand::random::<u64>()), back.get().is_some());
                    calls.push(async move {
                        let won = buyer.kill(sale).await.reason() == "won";
                        (won && counts).then(|| buyer.seckill.url().to_owned())
                    });
                }
                Some(instance) = calls.next() => selling.extend(instance),
            }
        }
    };
    tokio::join!(fault, selling_again);
    back.get().expect("the fault has ended").elapsed()
}

/// Prints the times, and returns the longest.
async fn measure(what: &str, app: &TestApp, sale: &Sale, fault: impl AsyncFn()) -> Duration {
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        times.push(time_to_sell(app, sale, fault()).await);
    }
    times.sort();
    println!("{what}: selling again after {times:.2?}");
    times[ROUNDS - 1]
}

#[tokio::test]
#[ignore = "a measurement: scripts/chaos recovery"]
async fn after_each_server_is_killed() {
    let app = app(None).await;
    let sale = app.sale(1_000_000).await;
    let mut longest = Duration::ZERO;
    for server in app.servers().all() {
        let crash = async || {
            server.kill().await;
            sleep(OUTAGE).await;
            server.start().await.unwrap();
        };
        longest = longest.max(measure(server.name(), &app, &sale, crash).await);
    }
    assert!(longest <= GOAL);
}

#[tokio::test]
#[ignore = "a measurement: scripts/chaos recovery"]
async fn after_a_flush_of_a_rush() {
    flush_with_many_orders("flush, orders made in a rush", app(None).await).await;
}

/// The longest log that so many orders can have.
#[tokio::test]
#[ignore = "a measurement: scripts/chaos recovery"]
async fn after_a_flush_of_a_trickle() {
    flush_with_many_orders("flush, orders made one by one", app(Some(1)).await).await;
}

struct Unwatched;

impl Observer for Unwatched {
    fn observe(&mut self, _: Visit) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

async fn flush_with_many_orders(what: &str, app: TestApp) {
    let sale = app.sale(2 * ORDERS).await;
    let url = app.seckill[0].url().parse().unwrap();
    let endpoint = Endpoint::resolve(&url).await.unwrap();
    let crowd = Crowd {
        size: ORDERS,
        connections: 256,
        rate: None,
        path: endpoint.path(&sale.kill_path(1)),
        token: Box::new(|buyer| token(&format!("early-{buyer}"))),
    };
    crowd.send(&endpoint, Unwatched).await.unwrap();
    let orders = async || app.count("SELECT count(*) FROM orders").await;
    eventually_eq("the number of orders", i64::from(ORDERS), orders).await;

    let longest = measure(what, &app, &sale, async || app.flush_redis().await).await;
    assert!(longest <= GOAL);
}
