//! Sessions: making, reading and changing them.

mod body;
mod create;
mod edit;
mod read;
mod rules;

use std::sync::Arc;

use axum::{
    Router,
    routing::{get, post},
};
pub use body::{NewSession, SessionTerms};
pub use create::insert;
pub use read::{AdminSession, SessionRow, WithItems, find, lock, reply};

use crate::App;

pub fn routes() -> Router<Arc<App>> {
    let all = get(read::list_sessions).post(create::create_session);
    let one = get(read::show_session)
        .patch(edit::edit_session)
        .delete(edit::delete_session);
    Router::new()
        .route("/admin/sessions", all)
        .route("/admin/sessions/{id}", one)
        .route("/admin/sessions/{id}/stop", post(edit::stop_session))
        .route("/admin/sessions/{id}/resume", post(edit::resume_session))
        .route("/admin/sessions/{id}/clone", post(create::clone_session))
}

#[derive(utoipa::OpenApi)]
#[openapi(paths(
    create::create_session,
    read::list_sessions,
    read::show_session,
    edit::edit_session,
    edit::delete_session,
    edit::stop_session,
    edit::resume_session,
    create::clone_session,
))]
pub struct Api;
