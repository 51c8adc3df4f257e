//! One connection type for single, Sentinel and Cluster Redis, kept alive by one task.
//!
//! A command is sent once and never again, so an error reply proves that it did not run.

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwapOption;
use common::{service::Life, telemetry::Trouble};
use deadpool_redis::{Manager, Pool, Runtime};
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionInfo, ErrorKind, FromRedisValue, RedisError,
    RedisResult, ServerErrorKind, aio::MultiplexedConnection, cluster::ClusterClient,
    cluster_async::ClusterConnection, sentinel::Sentinel,
};
use tokio::{sync::Notify, time::timeout};

use super::address::{Address, no_delay};

pub(super) const REPLY_WAIT: Duration = Duration::from_secs(2);
const BULK_REPLY_WAIT: Duration = Duration::from_secs(10);
const CONNECT_WAIT: Duration = Duration::from_secs(1);
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);
const CHECK_EVERY: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
pub enum GateError {
    #[error("Redis is not connected")]
    NotConnected,
    #[error("Redis: {0}")]
    Redis(#[from] RedisError),
    #[error("Redis holds an unreadable {0}")]
    Unreadable(&'static str),
}

impl GateError {
    /// Whether the command certainly did nothing. After silence it may have run, or may yet.
    pub fn did_not_run(&self) -> bool {
        match self {
            Self::NotConnected => true,
            Self::Unreadable(_) => false,
            Self::Redis(error) => match error.kind() {
                ErrorKind::Server(kind) => kind != ServerErrorKind::ResponseError,
                _ => matches!(
                    error.code(),
                    Some("OOM" | "MISCONF" | "BUSY" | "NOREPLICAS")
                ),
            },
        }
    }
}

impl From<GateError> for common::reply::Refusal {
    fn from(error: GateError) -> Self {
        tracing::debug!(%error, "a call to the gate failed");
        Self::Unavailable("the sale cannot be reached; try again".into())
    }
}

enum Connection {
    Node {
        address: redis::ConnectionAddr,
        shared: MultiplexedConnection,
        /// Large transfers go here, so that no grant queues behind them.
        bulk: Pool,
    },
    Cluster(ClusterConnection),
}

pub(super) struct Redis {
    current: ArcSwapOption<Connection>,
    suspect: Notify,
}

impl Redis {
    pub fn start(address: Address, life: &Life) -> Arc<Self> {
        let redis = Arc::new(Self {
            current: ArcSwapOption::empty(),
            suspect: Notify::new(),
        });
        let checked = redis.clone();
        life.ready_when("Redis is not connected", move || {
            checked.current.load().is_some()
        });
        life.spawn(redis.clone().keep_connected(address));
        redis
    }

    pub async fn call<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, GateError> {
        let connection = self.current.load_full().ok_or(GateError::NotConnected)?;
        let result = match &*connection {
            Connection::Node { shared, .. } => command.query_async(&mut shared.clone()).await,
            Connection::Cluster(cluster) => command.query_async(&mut cluster.clone()).await,
        };
        if let Err(error) = &result
            && (error.is_io_error()
                || error.is_unrecoverable_error()
                || error.kind() == ErrorKind::Server(ServerErrorKind::ReadOnly))
        {
            // A cluster's other nodes keep serving until a fresh connection replaces this one.
            if matches!(*connection, Connection::Node { .. }) {
                self.current.compare_and_swap(&connection, None);
            }
            self.suspect.notify_one();
        }
        Ok(result?)
    }

    /// For a command or a reply that may run to megabytes.
    pub async fn call_bulk<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, GateError> {
        match self.current.load_full().as_deref() {
            Some(Connection::Node { bulk, .. }) => {
                let mut pooled = bulk.get().await.map_err(|_| GateError::NotConnected)?;
                Ok(command.query_async(&mut pooled).await?)
            }
            _ => self.call(command).await,
        }
    }

    async fn keep_connected(self: Arc<Self>, address: Address) {
        let mut trouble = Trouble::of("connecting to Redis");
        loop {
            let renewed = timeout(REPLY_WAIT * 3, self.renew(&address)).await;
            trouble.note(renewed.unwrap_or_else(|_| Err(anyhow::anyhow!("no answer"))));
            tokio::time::sleep(RECONNECT_PAUSE).await;
            if self.current.load().is_some() {
                timeout(CHECK_EVERY, self.suspect.notified()).await.ok();
            }
        }
    }

    /// Keeps the connection if it answers and still leads to the master; otherwise replaces it.
    async fn renew(&self, address: &Address) -> anyhow::Result<()> {
        let healthy = self.call::<()>(&redis::cmd("PING")).await.is_ok();
        let node = match address {
            Address::Single(_) | Address::Cluster(_) if healthy => return Ok(()),
            Address::Single(node) => node.clone(),
            Address::Sentinel {
                sentinels,
                master_name,
                master,
            } => {
                let mut group = Sentinel::build(sentinels.clone())?;
                let found = group.async_master_for(master_name, Some(master)).await?;
                let found = found.get_connection_info().clone();
                // An old master behind a partition goes on answering, so ask every time.
                if let Some(Connection::Node { address, .. }) = self.current.load().as_deref()
                    && healthy
                    && address == found.addr()
                {
                    return Ok(());
                }
                found
            }
            Address::Cluster(nodes) => {
                let cluster = connect_cluster(nodes).await?;
                self.current.store(Some(Arc::new(cluster)));
                return Ok(());
            }
        };
        self.current
            .store(Some(Arc::new(connect_node(node).await?)));
        Ok(())
    }
}

async fn connect_node(address: ConnectionInfo) -> anyhow::Result<Connection> {
    let config = |reply_wait| {
        AsyncConnectionConfig::new()
            .set_connection_timeout(Some(CONNECT_WAIT))
            .set_response_timeout(Some(reply_wait))
    };
    let mut shared = Client::open(address.clone())?
        .get_multiplexed_async_connection_with_config(&config(REPLY_WAIT))
        .await?;
    // A server that is still loading its file accepts connections, but is of no use yet.
    redis::cmd("PING").exec_async(&mut shared).await?;
    let bulk = Pool::builder(Manager::new_with_config(
        address.clone(),
        config(BULK_REPLY_WAIT),
    )?)
    .max_size(4)
    .runtime(Runtime::Tokio1)
    .wait_timeout(Some(REPLY_WAIT))
    .recycle_timeout(Some(CONNECT_WAIT))
    .build()?;
    Ok(Connection::Node {
        address: address.addr().clone(),
        shared,
        bulk,
    })
}

async fn connect_cluster(nodes: &[ConnectionInfo]) -> RedisResult<Connection> {
    let client = ClusterClient::builder(nodes.to_vec())
        .retries(0)
        .connection_timeout(CONNECT_WAIT)
        .response_timeout(REPLY_WAIT)
        .tcp_settings(no_delay())
        .build()?;
    Ok(Connection::Cluster(client.get_async_connection().await?))
}
