//! Looking orders and refunds up.

mod refunds;
mod search;
mod walk;

use std::sync::Arc;

use axum::{Router, routing::get};
pub use walk::{Direction, Walk};

use crate::App;

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/admin/orders", get(search::search_orders))
        .route("/admin/refunds", get(refunds::list_refunds_due))
}

#[derive(utoipa::OpenApi)]
#[openapi(paths(search::search_orders, refunds::list_refunds_due))]
pub struct Api;
