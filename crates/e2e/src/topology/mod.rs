//! Servers in the layouts that operators run for availability.

mod certificates;
mod rabbitmq_cluster;
mod redis_cluster;
mod sentinel_group;

pub use certificates::Certificates;
pub use rabbitmq_cluster::RabbitMqCluster;
use redis::{FromRedisValue, ToRedisArgs};
pub use redis_cluster::RedisCluster;
pub use sentinel_group::SentinelGroup;
use servers::Server;

use crate::connect_redis;

/// Sends one command to one Redis or Sentinel, as in `ask(&server, ("CLUSTER", "INFO"))`.
pub async fn ask<T: FromRedisValue>(server: &Server, words: impl ToRedisArgs) -> T {
    let reply = async || {
        let mut connection = connect_redis(server.url()).await?;
        redis::Cmd::new()
            .arg(&words)
            .query_async(&mut connection)
            .await
    };
    // A Sentinel drops a server's clients when it changes that server's role.
    match reply().await {
        Err(error) if error.is_connection_dropped() => reply().await,
        first => first,
    }
    .unwrap_or_else(|error| panic!("{}: {error}", server.name()))
}

/// The addresses of some servers, as a URL lists them.
fn hosts(servers: &[Server]) -> String {
    let addresses = servers.iter().map(|server| server.address().to_string());
    addresses.collect::<Vec<_>>().join(",")
}

pub async fn wait_until_replicating(replica: &Server) {
    crate::eventually("the replica has its master's data", async || {
        let state: String = ask(replica, ("INFO", "replication")).await;
        state.contains("master_link_status:up")
    })
    .await;
}
