//! One connection type for single, Sentinel and Cluster Redis, kept alive by one task.
//!
//! A command that may have run is never sent again, so an error reply proves that it did not run.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use arc_swap::ArcSwapOption;
use common::{service::Life, telemetry::Trouble};
use deadpool_redis::{Manager, Pool, Runtime};
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionInfo, ErrorKind, FromRedisValue, RedisError,
    RedisResult, ServerErrorKind, aio::MultiplexedConnection, cluster::ClusterClient,
    cluster_async::ClusterConnection,
};
use tokio::{sync::Notify, time::timeout};

use super::address::{Address, no_delay};

pub(super) const REPLY_WAIT: Duration = Duration::from_secs(2);
const BULK_REPLY_WAIT: Duration = Duration::from_secs(10);
const CONNECT_WAIT: Duration = Duration::from_secs(1);
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);
const CHECK_EVERY: Duration = Duration::from_millis(500);
/// How long a command waits for its Cluster slot to arrive at another node.
const MOVE_WAIT: Duration = Duration::from_secs(1);
const MOVE_POLL: Duration = Duration::from_millis(10);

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
    Cluster {
        nodes: ClusterConnection,
        /// A node said that the cluster is down. It may be an old master that is cut off from the
        /// rest, which only a new map of the slots leads away from.
        astray: AtomicBool,
    },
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
            Connection::Cluster { nodes, astray } => call_cluster(nodes, astray, command).await,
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

    async fn keep_connected(self: Arc<Self>, mut address: Address) {
        let mut trouble = Trouble::of("connecting to Redis");
        loop {
            let renewed = timeout(REPLY_WAIT * 5, self.renew(&mut address)).await;
            trouble.note(renewed.unwrap_or_else(|_| Err(anyhow::anyhow!("no answer"))));
            tokio::time::sleep(RECONNECT_PAUSE).await;
            if self.current.load().is_some() {
                timeout(CHECK_EVERY, self.suspect.notified()).await.ok();
            }
        }
    }

    /// Keeps the connection if it answers and still leads to the master; otherwise replaces it.
    async fn renew(&self, address: &mut Address) -> anyhow::Result<()> {
        let answers = self.call::<()>(&redis::cmd("PING")).await.is_ok();
        let working = self.current.load_full().filter(|_| answers);
        let fresh = match (address, working.as_deref()) {
            (Address::Single(_), Some(_)) => return Ok(()),
            (Address::Single(node), None) => connect_node(node.clone()).await,
            // An old master behind a partition goes on answering, so ask every time.
            (Address::Sentinel(group), working) => match (group.master(answers).await?, working) {
                (master, Some(Connection::Node { address, .. })) if address == master.addr() => {
                    return Ok(());
                }
                (master, _) => connect_node(master).await,
            },
            (_, Some(Connection::Cluster { astray, .. })) if !astray.load(Ordering::Relaxed) => {
                return Ok(());
            }
            (Address::Cluster(nodes), _) => connect_cluster(nodes).await,
        };
        let fresh = fresh.map(Arc::new);
        self.current.store(fresh.as_ref().ok().cloned());
        fresh.map(drop)
    }
}

/// The library's own retries are off, since they also follow silence. A node that turns a command
/// away because its slot is moving has not run it.
async fn call_cluster<T: FromRedisValue>(
    nodes: &ClusterConnection,
    astray: &AtomicBool,
    command: &Cmd,
) -> RedisResult<T> {
    use ServerErrorKind::{Ask, ClusterDown, Moved, TryAgain};
    let began = Instant::now();
    loop {
        let error = match command.query_async(&mut nodes.clone()).await {
            Ok(reply) => return Ok(reply),
            Err(error) => error,
        };
        match error.kind() {
            ErrorKind::Server(Moved | Ask | TryAgain) if began.elapsed() < MOVE_WAIT => {}
            ErrorKind::Server(ClusterDown) => {
                astray.store(true, Ordering::Relaxed);
                return Err(error);
            }
            _ => return Err(error),
        }
        tokio::time::sleep(MOVE_POLL).await;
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

async fn connect_cluster(nodes: &[ConnectionInfo]) -> anyhow::Result<Connection> {
    let client = ClusterClient::builder(nodes.to_vec())
        .retries(0)
        .connection_timeout(CONNECT_WAIT)
        .response_timeout(REPLY_WAIT)
        .tcp_settings(no_delay())
        .build()?;
    Ok(Connection::Cluster {
        nodes: client.get_async_connection().await?,
        astray: AtomicBool::new(false),
    })
}
