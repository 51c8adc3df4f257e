//! The admin API: what a merchandiser and an operator may see and change.

mod auth;
mod change;
mod checks;
mod history;
mod items;
mod sessions;
mod times;

use std::sync::Arc;

pub use auth::{Admin, NamedToken};
use axum::{Router, middleware, routing::get};

use crate::App;

/// Every route merged here needs an admin token, and for anything but GET the `admin` role. A
/// handler that wants the caller's name takes `Extension<Admin>`.
pub fn routes(app: &Arc<App>) -> Router<Arc<App>> {
    Router::new()
        .route("/admin/me", get(auth::show_me))
        .merge(crate::traffic::routes())
        .merge(sessions::routes())
        .merge(items::routes())
        .merge(crate::audit::routes())
        .route_layer(middleware::from_fn_with_state(app.clone(), auth::guard))
}
