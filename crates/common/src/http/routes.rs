//! What every service answers besides its own routes: health, metrics, CORS and unknown paths.

use std::time::Duration;

use axum::{
    Extension, Router,
    extract::State,
    http::{HeaderValue, Method, header},
    routing::get,
};
use tower_http::cors::{AllowOrigin, CorsLayer};

use crate::{
    reply::{Refusal, Reply},
    service::Life,
    telemetry::metrics,
};

/// Whether the process is alive.
#[utoipa::path(get, path = "/healthz", tag = "Health",
    responses((status = 200, description = "It is")))]
async fn alive() -> Reply<'static, ()> {
    Reply::ok(())
}

/// Whether the process should get traffic.
#[utoipa::path(get, path = "/readyz", tag = "Health",
    responses((status = 200, description = "It should"),
              (status = 503, description = "It should not; `msg` says why")))]
async fn ready(State(life): State<Life>) -> Result<Reply<'static, ()>, Refusal> {
    match life.not_ready() {
        None => Ok(Reply::ok(())),
        Some(why) => Err(Refusal::Unavailable(why.into())),
    }
}

pub(super) fn complete(routes: Router, life: &Life, origins: &[HeaderValue]) -> Router {
    let routes = routes
        .route("/healthz", get(alive))
        .route("/readyz", get(ready).with_state(life.clone()))
        .route("/metrics", get(metrics::scrape))
        .fallback(async || Refusal::NotFound("no such path".into()))
        .method_not_allowed_fallback(async || Refusal::MethodNotAllowed(None));
    with_cors(routes, origins)
}

/// Answers every request with the refusal in its extensions, in a way that a browser may read.
pub(super) fn refuser(origins: &[HeaderValue]) -> Router {
    let refuse = async |Extension(refusal): Extension<Refusal>| refusal;
    with_cors(Router::new().fallback(refuse), origins)
}

fn with_cors(routes: Router, origins: &[HeaderValue]) -> Router {
    if origins.is_empty() {
        return routes;
    }
    let origins = if origins.iter().any(|origin| origin == "*") {
        AllowOrigin::any()
    } else {
        AllowOrigin::list(origins.iter().cloned())
    };
    routes.layer(
        CorsLayer::new()
            .allow_origin(origins)
            .allow_methods([Method::GET, Method::POST])
            .allow_headers([
                header::AUTHORIZATION,
                header::CONTENT_TYPE,
                header::IF_NONE_MATCH,
            ])
            .expose_headers([header::RETRY_AFTER, header::ETAG])
            .max_age(Duration::from_secs(7200)),
    )
}
