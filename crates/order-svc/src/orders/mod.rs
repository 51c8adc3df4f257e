//! An order after its birth: reading it, and the ways in which it closes.

mod buyer;
mod find;

use std::sync::Arc;

use axum::{Router, routing::get};

use crate::app::App;

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/orders", get(buyer::list_orders))
        .route("/orders/{orderSn}", get(buyer::show_order))
}

#[derive(utoipa::OpenApi)]
#[openapi(paths(buyer::list_orders, buyer::show_order))]
pub struct Api;
