//! The admin API: what a merchandiser and an operator may see and change.

mod auth;
mod bans;
mod change;
mod checks;
mod cursor;
mod export;
mod history;
mod import;
mod items;
mod lines;
mod orders;
mod sessions;
mod times;

use std::{sync::Arc, time::Duration};

pub use auth::{Admin, NamedToken};
use axum::{
    Router,
    extract::Request,
    http::header::ETAG,
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use common::reply::{Refusal, Reply};
use serde::Serialize;

use crate::{App, hotspots};

/// Postgres's own timeouts cannot cross a cut link.
const DEADLINE: Duration = Duration::from_secs(100);

type Answer<T> = Result<Reply<'static, T>, Refusal>;

/// Every route merged here needs an admin token, and for anything but GET the `admin` role. A
/// handler that wants the caller's name takes `Extension<Admin>`.
pub fn routes(app: &Arc<App>) -> Router<Arc<App>> {
    Router::new()
        .route("/admin/me", get(auth::show_me))
        .merge(crate::traffic::routes())
        .merge(sessions::routes())
        .merge(items::routes())
        .merge(orders::routes())
        .merge(import::routes())
        .merge(export::routes())
        .merge(bans::routes())
        .route("/admin/hotspots", get(hotspots::show_hot_spots))
        .route("/admin/history", get(history::list_history))
        .route_layer(middleware::from_fn(deadline))
        .merge(crate::audit::routes())
        .route_layer(middleware::from_fn_with_state(app.clone(), auth::guard))
}

/// The description of this module's own routes.
pub fn openapi() -> utoipa::openapi::OpenApi {
    use utoipa::OpenApi;
    #[derive(OpenApi)]
    #[openapi(paths(auth::show_me, history::list_history, hotspots::show_hot_spots))]
    struct Api;
    Api::openapi()
        .merge_from(sessions::Api::openapi())
        .merge_from(bans::Api::openapi())
        .merge_from(items::Api::openapi())
        .merge_from(orders::Api::openapi())
        .merge_from(import::Api::openapi())
        .merge_from(export::Api::openapi())
}

async fn deadline(request: Request, next: Next) -> Result<Response, Refusal> {
    let silence =
        "the database did not answer; a change may have been made, so look before you retry";
    let response = tokio::time::timeout(DEADLINE, next.run(request)).await;
    response.map_err(|_| Refusal::Unavailable(silence.into()))
}

/// A reply whose `ETag` can be sent back as `If-Match`.
fn versioned(version: i64, data: impl Serialize) -> Response {
    ([(ETAG, format!("\"{version}\""))], Reply::ok(data)).into_response()
}
