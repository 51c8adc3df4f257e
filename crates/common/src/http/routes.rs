//! What every service answers besides its own routes: health, CORS and unknown paths.

use std::time::Duration;

use axum::{
    Router,
    http::{HeaderValue, Method, header},
    routing::get,
};
use tower_http::cors::{AllowOrigin, CorsLayer};

use crate::{
    reply::{Refusal, Reply},
    service::Life,
};

pub(super) fn complete(routes: Router, life: &Life, origins: &[HeaderValue]) -> Router {
    let life = life.clone();
    let ready = async move || match life.not_ready() {
        None => Ok(Reply::ok(())),
        Some(why) => Err(Refusal::Unavailable(why.into())),
    };
    let routes = routes
        .route("/healthz", get(async || Reply::ok(())))
        .route("/readyz", get(ready))
        .fallback(async || Refusal::NotFound("no such path".into()))
        .method_not_allowed_fallback(async || Refusal::MethodNotAllowed);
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
