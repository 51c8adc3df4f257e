//! The feed that tells the shop what happened. An event is recorded in the transaction that
//! causes it, and numbered once that has committed.

mod feed;
mod news;
mod poll;

use std::sync::Arc;

use axum::{Router, routing::get};
pub use feed::{announce, trim};
pub use news::{ClosedOrder, ClosedSession, ItemOutcome, PaidOrder, record};

use crate::app::App;

pub fn routes() -> Router<Arc<App>> {
    Router::new().route("/shop/events", get(poll::read_events))
}

#[derive(utoipa::OpenApi)]
#[openapi(paths(poll::read_events))]
pub struct Api;
