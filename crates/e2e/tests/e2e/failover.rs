//! A live sale through the loss of a server. These are slow, so only `scripts/test-failover` runs them.

use std::collections::HashMap;
use std::time::Duration;

use e2e::chaos::{Act, History, Site, Trial};
use e2e::topology::{RabbitMqCluster, RedisCluster, SentinelGroup, ask, wait_until_replicating};
use e2e::{Sale, TestApp, To, eventually, now_ms};
use servers::Server;

/// Two of each service under a crowd.
struct LiveSale {
    app: TestApp,
    trial: Trial,
    /// Shows that each instance sells, without touching the crowd's items.
    probe: Sale,
}

impl LiveSale {
    async fn on(server: To, url: &str) -> Self {
        let app = TestApp::builder()
            .env(server.variable(), url)
            // Long enough for a busy machine, and short enough not to hide a lost verdict.
            .env("SECKILL_VERDICT_WAIT", "5s")
            .env("SECKILL_PAY_WINDOW", "2s")
            .env("SECKILL_PAY_GRACE", "300ms")
            .start()
            .await;
        let probe = app.sale(100_000).await;
        let trial = Trial::start(Site::of(&app), 1).await;
        trial.wait_for_wins(15).await;
        Self { app, trial, probe }
    }

    /// Causes a fault, waits until every instance sells again, and prints what the crowd saw.
    async fn through(&self, name: &str, fault: impl Future<Output = ()>) -> History {
        let began = now_ms();
        fault.await;
        for instance in &self.app.seckill {
            let buy = async || self.app.buyers(1)[0].via(instance).kill(&self.probe).await;
            eventually("the instance sells again", async || {
                buy().await.reason() == "won"
            })
            .await;
        }
        let recovered = now_ms();
        self.trial.wait_for_wins(15).await;

        let mut seen = self.trial.history();
        seen.0
            .retain(|call| call.answered >= began && matches!(call.act, Act::Kill { .. }));
        let wins = seen.0.iter().filter(|call| call.reason == "won");
        let times: Vec<i64> = [began]
            .into_iter()
            .chain(wins.map(|call| call.answered))
            .collect();
        let pause = times
            .array_windows()
            .map(|[before, after]| after - before)
            .max()
            .unwrap();
        println!(
            "{name}: longest pause in wins {pause} ms, every instance sells after {} ms, {:?}",
            recovered - began,
            seen.tally()["kill"],
        );
        seen
    }

    /// The hash tags of the sessions on sale.
    async fn sessions(&self) -> Vec<String> {
        let ids = sqlx::query_scalar("SELECT id::text FROM sessions ORDER BY id");
        ids.fetch_all(&self.app.db).await.unwrap()
    }

    async fn finish(self) {
        self.trial.finish().await.assert_promises_kept();
    }
}

async fn replication(server: &Server) -> HashMap<String, String> {
    let text: String = ask(server, ("INFO", "replication")).await;
    let fields = text.lines().filter_map(|line| line.split_once(':'));
    fields
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}

async fn bytes_written(server: &Server) -> u64 {
    replication(server).await["master_repl_offset"]
        .parse()
        .unwrap()
}

async fn scripts_run(server: &Server) -> String {
    let calls: String = ask(server, ("INFO", "commandstats")).await;
    let scripts = calls
        .lines()
        .find(|line| line.starts_with("cmdstat_evalsha"));
    scripts.unwrap().to_owned()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "slow"]
async fn sentinel_promotes_a_stale_replica() {
    let group = SentinelGroup::start().await;
    let (master, replica) = (&group.first, &group.second);
    let sale = LiveSale::on(To::Redis, &group.url).await;

    SentinelGroup::partition(&[master], &[replica]).await;
    sale.trial.wait_for_wins(40).await;
    assert!(bytes_written(replica).await + 10_000 < bytes_written(master).await);
    sale.through("master killed", master.kill()).await;
    assert_eq!(replication(replica).await["role"], "master");

    let comes_back = async {
        master.start().await.unwrap();
        group.heal().await;
        wait_until_replicating(master).await;
    };
    sale.through("old master back", comes_back).await;
    sale.finish().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "slow"]
async fn an_old_master_stays_up_behind_a_partition() {
    let group = SentinelGroup::start().await;
    let (master, replica) = (&group.first, &group.second);
    let [stranded, one, other] = [0, 1, 2].map(|index| &group.sentinels[index]);
    let sale = LiveSale::on(To::Redis, &group.url).await;

    // The services still reach both sides, and the first Sentinel in their URL is on the wrong one.
    let split = async {
        SentinelGroup::partition(&[master, stranded], &[replica, one, other]).await;
        eventually("the crowd wins without the old master", async || {
            let before = scripts_run(master).await;
            sale.trial.wait_for_wins(10).await;
            scripts_run(master).await == before
        })
        .await;
    };
    sale.through("partition", split).await;
    for server in [master, replica] {
        assert_eq!(replication(server).await["role"], "master");
    }
    assert!(SentinelGroup::names(stranded, master).await);

    let heals = async {
        group.heal().await;
        wait_until_replicating(master).await;
    };
    sale.through("partition healed", heals).await;
    sale.finish().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "slow"]
async fn the_sale_goes_on_with_no_sentinel() {
    let group = SentinelGroup::start().await;
    let sale = LiveSale::on(To::Redis, &group.url).await;
    let lost = async {
        for sentinel in &group.sentinels {
            sentinel.kill().await;
        }
        ask::<()>(&group.first, ("CLIENT", "KILL", "TYPE", "normal")).await;
    };
    sale.through("Sentinels killed, connections dropped", lost)
        .await;
    sale.finish().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "slow"]
async fn cluster_slots_migrate() {
    let cluster = RedisCluster::start().await;
    let sale = LiveSale::on(To::Redis, &cluster.url).await;
    let reshard = async {
        for session in sale.sessions().await.iter().cycle().take(9) {
            assert!(
                cluster
                    .move_slot(cluster.slot_of(session).await, Duration::ZERO)
                    .await
                    >= 2
            );
            sale.trial.wait_for_wins(5).await;
        }
    };
    sale.through("nine slot moves", reshard).await;

    let slot = cluster.slot_of(&sale.sessions().await[1]).await;
    let stall = async { _ = cluster.move_slot(slot, Duration::from_secs(4)).await };
    sale.through("a slot move that stalls for 4 s", stall).await;
    sale.finish().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "slow"]
async fn a_cluster_master_dies_and_another_freezes() {
    let cluster = RedisCluster::start().await;
    let sale = LiveSale::on(To::Redis, &cluster.url).await;
    let slot = cluster.slot_of(&sale.sessions().await[1]).await;
    let taken_over = async |old: &Server| {
        eventually("the replica takes over", async || {
            cluster.owner_besides(slot, old).await.is_some()
        })
        .await;
    };

    let master = cluster.owner(slot).await;
    sale.through("master killed", async {
        master.kill().await;
        taken_over(master).await;
    })
    .await;
    master.start().await.unwrap();
    wait_until_replicating(master).await;

    let master = cluster.owner(slot).await;
    sale.through("master frozen", async {
        master.pause();
        taken_over(master).await;
    })
    .await;
    sale.through("frozen master back", async {
        master.resume();
        wait_until_replicating(master).await;
    })
    .await;
    sale.finish().await;
}

/// In turn, so that the queue's leader and every service's own node are each lost at least once.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "slow"]
async fn each_of_three_rabbitmq_nodes_dies() {
    let cluster = RabbitMqCluster::start().await;
    let sale = LiveSale::on(To::RabbitMq, &cluster.url).await;
    for node in &cluster.nodes {
        sale.through(&format!("{} killed", node.name()), node.kill())
            .await;
        node.start().await.unwrap();
    }
    sale.finish().await;
}

/// As when its machine loses power: no connection is closed, so everyone has to time out.
#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "slow"]
async fn each_of_three_rabbitmq_nodes_goes_silent() {
    let cluster = RabbitMqCluster::start().await;
    let sale = LiveSale::on(To::RabbitMq, &cluster.url).await;
    for node in &cluster.nodes {
        sale.through(&format!("{} silent", node.name()), async { node.pause() })
            .await;
        node.restart().await.unwrap();
    }
    sale.finish().await;
}
