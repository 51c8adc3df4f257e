//! Accepting connections, and letting go of them without dropping a request.

use std::{
    convert::Infallible, future::ready, net::SocketAddr, pin::pin, sync::Arc, time::Duration,
};

use anyhow::Context;
use axum::{
    Router,
    body::Body,
    extract::Request,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use futures::future::BoxFuture;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower::ServiceExt;

use super::{door::Door, socket::Socket};
use crate::{
    service::{Life, Service},
    settings::Shared,
    telemetry::{metrics, process},
};

/// The kernel lowers this to `net.core.somaxconn`.
const BACKLOG: u32 = 65_535;
/// As much as nginx lets through.
const HEAD_LIMIT: usize = 32 * 1024;
/// Connections past the limit that are told so. Any more are just closed.
const MOST_SURPLUS: usize = 1024;
const SURPLUS_HEAD_WAIT: Duration = Duration::from_secs(1);
/// While draining, replies say `Connection: close` for this long before idle connections are
/// closed, so that a request already on its way is not cut off.
const LINGER: Duration = Duration::from_millis(500);
const DRAIN_WAIT: Duration = Duration::from_secs(20);

/// The address that a request came from, as a request extension.
#[derive(Debug, Clone, Copy)]
pub struct Peer(pub SocketAddr);

/// A route hot enough to be served ahead of the router, whose matching and layers cost as much
/// as refusing a buyer. Requests that need CORS headers still go through the router.
pub trait Shortcut: Send + Sync {
    fn path(&self) -> &'static str;
    fn call(
        self: Arc<Self>,
        request: Request<Incoming>,
        peer: Peer,
    ) -> BoxFuture<'static, Response>;
}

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

struct Front {
    router: Router,
    refuser: Router,
    door: Door,
    head_wait: Duration,
    shortcut: Option<Arc<dyn Shortcut>>,
    cors: bool,
    life: Life,
}

/// Serves until `life` is told to drain, answers what was accepted, and lets the work settle.
pub async fn serve(
    listener: TcpListener,
    service: Service,
    settings: &Shared,
    life: &Life,
) -> anyhow::Result<()> {
    let routes = service
        .routes
        .merge(super::openapi::routes(service.openapi)?);
    let hot_path = service.shortcut.as_ref().map(|shortcut| shortcut.path());
    let routes = super::meter::meter(routes, hot_path);
    let front = Arc::new(Front {
        router: super::routes::complete(routes, life, &settings.cors_origins),
        refuser: super::routes::refuser(&settings.cors_origins),
        door: Door::new(&settings.limits),
        head_wait: settings.limits.head_wait,
        shortcut: service.shortcut,
        cors: !settings.cors_origins.is_empty(),
        life: life.clone(),
    });
    let (connections, closing) = (TaskTracker::new(), CancellationToken::new());
    let (most_open, surplus) = (settings.limits.connection_limit, TaskTracker::new());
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
                let (peer, closing) = (Peer(address), closing.child_token());
                let conversation = converse(front.clone(), stream, peer, has_room, closing);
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
    closing.cancel();
    connections.close();
    if tokio::time::timeout(DRAIN_WAIT, connections.wait())
        .await
        .is_err()
    {
        tracing::warn!(open = connections.len(), "gave up on slow connections");
    }
    life.settle().await
}

/// A connection for which there is no room gets one reply.
async fn converse(
    front: Arc<Front>,
    stream: TcpStream,
    peer: Peer,
    has_room: bool,
    closing: CancellationToken,
) {
    let front = &*front;
    let service = service_fn(|request| {
        let response = front.route(request, peer, has_room);
        async move {
            let mut response = response.await;
            // A body that is left unread ends the connection, so the client must not use it again.
            if front.life.is_draining() || response.status() == StatusCode::PAYLOAD_TOO_LARGE {
                let close = HeaderValue::from_static("close");
                response.headers_mut().insert(header::CONNECTION, close);
            }
            Ok::<_, Infallible>(response)
        }
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(if has_room {
                front.head_wait
            } else {
                SURPLUS_HEAD_WAIT
            })
            .max_buf_size(HEAD_LIMIT)
            .keep_alive(has_room)
            .serve_connection(TokioIo::new(Socket(stream)), service)
    );
    // A connection's error is its client's affair: there is nobody left to tell.
    if closing
        .run_until_cancelled(connection.as_mut())
        .await
        .is_none()
    {
        connection.as_mut().graceful_shutdown();
        connection.await.ok();
    }
}

impl Front {
    fn route(
        &self,
        mut request: Request<Incoming>,
        peer: Peer,
        has_room: bool,
    ) -> BoxFuture<'static, Response> {
        let shortcut = (self.shortcut.as_ref()).filter(|it| request.uri().path() == it.path());
        let needs_cors = self.cors && request.headers().contains_key(header::ORIGIN);
        let admitted = self
            .door
            .admit(&request, peer, has_room, shortcut.is_some());
        let admitted = admitted.inspect_err(|refusal| self.door.count(refusal));
        let (router, permit) = match (admitted, shortcut) {
            (Ok(_), Some(shortcut)) if !needs_cors => return shortcut.clone().call(request, peer),
            (Ok(permit), _) => (&self.router, permit),
            (Err(refusal), _) if !needs_cors => return Box::pin(ready(refusal.into_response())),
            (Err(refusal), _) => {
                request.extensions_mut().insert(refusal);
                (&self.refuser, None)
            }
        };
        request.extensions_mut().insert(peer);
        let routed = router.clone().oneshot(request.map(Body::new));
        Box::pin(async move {
            let Ok(response) = routed.await;
            drop(permit);
            response
        })
    }
}
