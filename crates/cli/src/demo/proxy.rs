//! Passes the page's calls on to the services, so that `seckill demo` needs no CORS setting.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderName, Method, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use common::reply::Refusal;

use super::{Demo, unavailable};
use crate::client::join;

const PATHS: [&str; 11] = [
    "/time",
    "/currentSeckillSkus",
    "/upcomingSeckillSkus",
    "/kill",
    "/kill/result",
    "/reservations",
    "/queue",
    "/orders",
    "/orders/{orderSn}",
    "/orders/{orderSn}/cancel",
    "/draws/{killId}",
];

pub fn routes() -> Router<Arc<Demo>> {
    (PATHS.iter()).fold(Router::new(), |router, path| {
        router.route(path, any(forward))
    })
}

/// No call of the page has a body.
async fn forward(
    State(demo): State<Arc<Demo>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let client = &demo.client;
    let service = if uri.path().starts_with("/orders") {
        &client.order_url
    } else {
        &client.url
    };
    let url = join(
        service,
        uri.path_and_query().map_or("/", |target| target.as_str()),
    );
    // A parameter such as `..\admin` would lead elsewhere once the URL is normalised.
    if !uri
        .path()
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"/-_".contains(&byte))
    {
        return Err(Refusal::NotFound("no such path".into()));
    }
    let request =
        (client.http.request(method, url)).headers(only(&headers, &[header::AUTHORIZATION]));
    relay(request.send().await.map_err(unavailable)?).await
}

/// A service's response as our own.
pub async fn relay(response: reqwest::Response) -> Result<Response, Refusal> {
    let kept = [
        header::CONTENT_TYPE,
        header::CACHE_CONTROL,
        header::RETRY_AFTER,
    ];
    let head = (response.status(), only(response.headers(), &kept));
    Ok((head.0, head.1, response.bytes().await.map_err(unavailable)?).into_response())
}

fn only(headers: &HeaderMap, names: &[HeaderName]) -> HeaderMap {
    let pair = |name: &HeaderName| Some((name.clone(), headers.get(name)?.clone()));
    names.iter().filter_map(pair).collect()
}
