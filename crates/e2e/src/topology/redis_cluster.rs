//! A Redis Cluster of three masters, each with a replica.

use std::time::Duration;

use servers::{Home, Port, Server, redis};

use super::ask;
use crate::eventually;

const MASTERS: usize = 3;
const SLOTS: usize = 16_384;

pub struct RedisCluster {
    /// At the start, the masters come first.
    pub nodes: Vec<Server>,
    /// For `SECKILL_REDIS_URL`.
    pub url: String,
    password: String,
    _buses: Vec<Port>,
}

impl RedisCluster {
    pub async fn start() -> Self {
        let home = Home::temporary().await.expect("a folder");
        let (mut nodes, mut buses) = (Vec::new(), Vec::new());
        for index in 0..2 * MASTERS {
            let bus = Port::reserve().expect("a port");
            let settings = [format!(
                "cluster-enabled yes\n\
                 cluster-port {}\n\
                 cluster-node-timeout 3000\n\
                 cluster-allow-replica-migration no\n\
                 repl-diskless-sync-delay 0",
                bus.number()
            )];
            let node = redis::start(&home, &format!("node-{index}"), &settings).await;
            nodes.push(node.expect("the node starts"));
            buses.push(bus);
        }

        for (index, master) in nodes[..MASTERS].iter().enumerate() {
            let (first, next) = (index * SLOTS / MASTERS, (index + 1) * SLOTS / MASTERS);
            ask::<()>(master, ("CLUSTER", "SET-CONFIG-EPOCH", index + 1)).await;
            ask::<()>(master, ("CLUSTER", "ADDSLOTSRANGE", first, next - 1)).await;
        }
        for (node, bus) in nodes.iter().zip(&buses).skip(1) {
            let port = node.address().port();
            ask::<()>(
                &nodes[0],
                ("CLUSTER", "MEET", "127.0.0.1", port, bus.number()),
            )
            .await;
        }
        for (master, replica) in nodes.iter().zip(&nodes[MASTERS..]) {
            let master = id(master).await;
            eventually("the nodes meet", async || {
                view(replica).await.contains(&master)
            })
            .await;
            ask::<()>(replica, ("CLUSTER", "REPLICATE", &master)).await;
            super::wait_until_replicating(replica).await;
        }
        for node in &nodes {
            eventually("the cluster forms", async || {
                let state: String = ask(node, ("CLUSTER", "INFO")).await;
                state.contains("cluster_state:ok")
                    && view(node).await.matches("slave").count() == MASTERS
            })
            .await;
        }

        let password = home.password("redis").expect("the password");
        let url = format!("redis+cluster://:{password}@{}", super::hosts(&nodes));
        Self {
            nodes,
            url,
            password,
            _buses: buses,
        }
    }

    pub async fn slot_of(&self, hash_tag: &str) -> usize {
        ask(
            self.running().next().expect("a node"),
            ("CLUSTER", "KEYSLOT", hash_tag),
        )
        .await
    }

    /// The running node that claims a slot.
    pub async fn owner(&self, slot: usize) -> &Server {
        claimant(self.running(), slot)
            .await
            .expect("the slot has an owner")
    }

    /// The same, without asking one node, which may be frozen.
    pub async fn owner_besides(&self, slot: usize, spared: &Server) -> Option<&Server> {
        claimant(
            self.running().filter(|node| node.name() != spared.name()),
            slot,
        )
        .await
    }

    /// Moves a slot to another master as `redis-cli --cluster reshard` does, but for a `stall` before
    /// the last step. Returns how many keys moved.
    pub async fn move_slot(&self, slot: usize, stall: Duration) -> usize {
        let (masters, from) = (&self.nodes[..MASTERS], self.owner(slot).await);
        let at = masters
            .iter()
            .position(|master| master.name() == from.name());
        let to = &masters[(at.expect("no failover so far") + 1) % MASTERS];
        ask::<()>(
            to,
            ("CLUSTER", "SETSLOT", slot, "IMPORTING", id(from).await),
        )
        .await;
        ask::<()>(
            from,
            ("CLUSTER", "SETSLOT", slot, "MIGRATING", id(to).await),
        )
        .await;
        let mut moved = 0;
        loop {
            let keys: Vec<String> = ask(from, ("CLUSTER", "GETKEYSINSLOT", slot, 10)).await;
            if keys.is_empty() {
                break;
            }
            moved += keys.len();
            let migrate = ("MIGRATE", "127.0.0.1", to.address().port(), "", 0, 60_000);
            ask::<()>(from, (migrate, "AUTH", &self.password, "KEYS", keys)).await;
        }
        tokio::time::sleep(stall).await;
        for master in [to, from].into_iter().chain(masters) {
            ask::<()>(master, ("CLUSTER", "SETSLOT", slot, "NODE", id(to).await)).await;
        }
        moved
    }

    fn running(&self) -> impl Iterator<Item = &Server> {
        self.nodes.iter().filter(|node| node.pid().is_some())
    }
}

async fn claimant<'a>(nodes: impl Iterator<Item = &'a Server>, slot: usize) -> Option<&'a Server> {
    for node in nodes {
        if own_line(node)
            .await
            .split_whitespace()
            .skip(8)
            .any(|range| holds(range, slot))
        {
            return Some(node);
        }
    }
    None
}

async fn id(node: &Server) -> String {
    ask(node, ("CLUSTER", "MYID")).await
}

async fn view(node: &Server) -> String {
    ask(node, ("CLUSTER", "NODES")).await
}

async fn own_line(node: &Server) -> String {
    let view = view(node).await;
    view.lines()
        .find(|line| line.contains("myself"))
        .expect("its own line")
        .to_owned()
}

/// Whether a range such as `0-5460` or `7` holds a slot.
fn holds(range: &str, slot: usize) -> bool {
    let (first, last) = range.split_once('-').unwrap_or((range, range));
    matches!((first.parse(), last.parse()), (Ok(first), Ok(last)) if (first..=last).contains(&slot))
}
