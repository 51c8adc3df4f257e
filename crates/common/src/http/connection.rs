//! One client's connection, from its first request until either side ends it.

use std::{
    convert::Infallible,
    future::poll_fn,
    net::IpAddr,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use axum::http::{HeaderValue, StatusCode, header};
use futures::{FutureExt, poll};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{net::TcpStream, sync::Notify};

use super::{front::Front, socket::Socket};
use crate::service::Life;

/// As much as nginx lets through.
const HEAD_LIMIT: usize = 32 * 1024;
const SURPLUS_HEAD_WAIT: Duration = Duration::from_secs(1);

/// What all connections share.
pub(super) struct Host {
    front: Front,
    head_wait: Duration,
    life: Life,
    // A cancellation token would take two locks each time that a connection wakes.
    is_closing: AtomicBool,
    closing: Notify,
}

impl Host {
    pub fn new(front: Front, head_wait: Duration, life: &Life) -> Self {
        Self {
            front,
            head_wait,
            life: life.clone(),
            is_closing: AtomicBool::new(false),
            closing: Notify::new(),
        }
    }

    /// Ends each connection as soon as it has no request in hand.
    pub fn close_connections(&self) {
        self.is_closing.store(true, Ordering::SeqCst);
        self.closing.notify_waiters();
    }

    /// Runs as a task of its own. A connection for which there is no room gets one reply.
    pub async fn converse(self: Arc<Self>, stream: TcpStream, peer: IpAddr, has_room: bool) {
        let host = &*self;
        let service = service_fn(|request| {
            let reply = host.front.route(request, peer, has_room);
            reply.map(|mut reply| {
                // A body that is left unread ends the connection, so the client must not use it again.
                if host.life.is_draining() || reply.status() == StatusCode::PAYLOAD_TOO_LARGE {
                    let close = HeaderValue::from_static("close");
                    reply.headers_mut().insert(header::CONNECTION, close);
                }
                Ok::<_, Infallible>(reply)
            })
        });
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(if has_room {
                    host.head_wait
                } else {
                    SURPLUS_HEAD_WAIT
                })
                .max_buf_size(HEAD_LIMIT)
                .keep_alive(has_room)
                .serve_connection(TokioIo::new(Socket(stream)), service)
        );
        // One poll is enough to be woken, since a task keeps its waker.
        let mut closing = pin!(host.closing.notified());
        _ = poll!(closing.as_mut());
        let mut is_told = false;
        let ended = poll_fn(|context| {
            // First, so that a request that has just arrived is in hand.
            let polled = connection.as_mut().poll(context);
            if polled.is_ready() || is_told || !host.is_closing.load(Ordering::SeqCst) {
                return polled;
            }
            is_told = true;
            connection.as_mut().graceful_shutdown();
            connection.as_mut().poll(context)
        });
        // A connection's error is its client's affair: there is nobody left to tell.
        ended.await.ok();
    }
}
