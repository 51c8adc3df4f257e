//! Where a request goes: to a refusal at the door, to the hot route, or to the router.

use std::{
    future::{Ready, ready},
    net::IpAddr,
};

use axum::{
    Router,
    body::Body,
    extract::Request,
    http::header,
    response::{IntoResponse, Response},
};
use futures::future::{BoxFuture, Either};
use hyper::body::Incoming;
use tower::ServiceExt;

use super::{door::Door, meter::meter, openapi, routes};
use crate::{
    service::{Life, Service},
    settings::Shared,
};

/// A reply that is ready, or one to wait for. Only the second costs an allocation.
pub type Replying<'a> = Either<Ready<Response>, BoxFuture<'a, Response>>;

pub fn reply_now(reply: impl IntoResponse) -> Replying<'static> {
    Either::Left(ready(reply.into_response()))
}

pub fn reply_later<'a>(reply: impl Future<Output = Response> + Send + 'a) -> Replying<'a> {
    Either::Right(Box::pin(reply))
}

/// A route hot enough to be served ahead of the router, whose matching and layers cost as much
/// as refusing a buyer. Requests that need CORS headers still go through the router.
pub trait Shortcut: Send + Sync {
    fn path(&self) -> &'static str;
    /// Should drop the request before it returns, or hyper needs a new buffer to read into.
    fn call(&self, request: Request<Incoming>) -> Replying<'_>;
}

pub(super) struct Front {
    router: Router,
    refuser: Router,
    door: Door,
    shortcut: Option<Box<dyn Shortcut>>,
    cors: bool,
}

impl Front {
    pub fn new(service: Service, settings: &Shared, life: &Life) -> anyhow::Result<Self> {
        let all = service.routes.merge(openapi::routes(service.openapi)?);
        let hot_path = service.shortcut.as_ref().map(|shortcut| shortcut.path());
        Ok(Self {
            router: routes::complete(meter(all, hot_path), life, &settings.cors_origins),
            refuser: routes::refuser(&settings.cors_origins),
            door: Door::new(&settings.limits),
            shortcut: service.shortcut,
            cors: !settings.cors_origins.is_empty(),
        })
    }

    pub fn route(
        &self,
        mut request: Request<Incoming>,
        peer: IpAddr,
        has_room: bool,
    ) -> Replying<'_> {
        let shortcut = (self.shortcut.as_ref()).filter(|it| request.uri().path() == it.path());
        let needs_cors = self.cors && request.headers().contains_key(header::ORIGIN);
        let admitted = self
            .door
            .admit(&request, peer, has_room, shortcut.is_some());
        let admitted = admitted.inspect_err(|refusal| self.door.count(refusal));
        let (router, permit) = match (admitted, shortcut) {
            (Ok(_), Some(shortcut)) if !needs_cors => return shortcut.call(request),
            (Ok(permit), _) => (&self.router, permit),
            (Err(refusal), _) if !needs_cors => return reply_now(refusal),
            (Err(refusal), _) => {
                request.extensions_mut().insert(refusal);
                (&self.refuser, None)
            }
        };
        let routed = router.clone().oneshot(request.map(Body::new));
        reply_later(async move {
            let Ok(response) = routed.await;
            drop(permit);
            response
        })
    }
}
