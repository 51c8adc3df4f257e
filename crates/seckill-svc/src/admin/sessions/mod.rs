//! Sessions: making, reading and changing them.

mod body;
mod create;
mod read;

use std::sync::Arc;

use axum::{
    Router,
    routing::{get, post},
};
pub use read::{SessionRow, find};

use crate::App;

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/admin/sessions", post(create::create_session))
        .route("/admin/sessions/{id}", get(read::show_session))
}
