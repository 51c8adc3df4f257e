//! Accepting connections, and letting go of them without dropping a request.

use std::{net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use anyhow::Context;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::task::TaskTracker;

use super::{connection::Host, front::Front};
use crate::{
    service::{Life, Service},
    settings::Shared,
    telemetry::{metrics, process},
};

/// The kernel lowers this to `net.core.somaxconn`.
const BACKLOG: u32 = 65_535;
/// Connections past the limit that are told so. Any more are just closed.
const MOST_SURPLUS: usize = 1024;
/// While draining, replies say `Connection: close` for this long before idle connections are
/// closed, so that a request already on its way is not cut off.
const LINGER: Duration = Duration::from_millis(500);
const DRAIN_WAIT: Duration = Duration::from_secs(20);

/// The usual soft limit of 1,024 files is less than a small crowd.
pub fn allow_many_connections() -> nix::Result<()> {
    let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
    setrlimit(Resource::RLIMIT_NOFILE, most, most)
}

pub fn bind(address: SocketAddr) -> anyhow::Result<TcpListener> {
    if let Err(error) = allow_many_connections() {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    let listen = || {
        let socket = match address {
            SocketAddr::V4(_) => TcpSocket::new_v4(),
            SocketAddr::V6(_) => TcpSocket::new_v6(),
        }?;
        socket.set_reuseaddr(true)?;
        socket.set_nodelay(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen().with_context(|| format!("cannot listen on {address}"))
}

/// Serves until `life` is told to drain, answers what was accepted, and lets the work settle.
pub async fn serve(
    listener: TcpListener,
    service: Service,
    settings: &Shared,
    life: &Life,
) -> anyhow::Result<()> {
    let front = Front::new(service, settings, life)?;
    let host = Arc::new(Host::new(front, settings.limits.head_wait, life));
    let (connections, surplus) = (TaskTracker::new(), TaskTracker::new());
    let most_open = settings.limits.connection_limit;
    let open = connections.clone();
    metrics::report(move |page| {
        page.gauge("seckill_http_connections", "Open client connections.")?
            .is(open.len() as f64)?;
        page.gauge(
            "seckill_http_connection_limit",
            "The most that may be open.",
        )?
        .is(f64::from(most_open))
    });
    process::report(life);
    let mut lingered = pin!(async {
        life.draining().await;
        tokio::time::sleep(LINGER).await;
    });
    loop {
        match tokio::select! {
            accepted = listener.accept() => accepted,
            () = &mut lingered => break,
        } {
            Ok((stream, address)) => {
                let has_room = connections.len() < most_open as usize;
                let conversation = host.clone().converse(stream, address.ip(), has_room);
                if has_room {
                    connections.spawn(conversation);
                } else if surplus.len() < MOST_SURPLUS {
                    surplus.spawn(conversation);
                }
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    host.close_connections();
    connections.close();
    if tokio::time::timeout(DRAIN_WAIT, connections.wait())
        .await
        .is_err()
    {
        tracing::warn!(open = connections.len(), "gave up on slow connections");
    }
    life.settle().await
}
