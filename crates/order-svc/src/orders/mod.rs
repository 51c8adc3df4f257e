//! An order after its birth: reading it, and the ways in which it closes.

mod buyer;
mod cancels;
mod close;
mod expiry;
mod find;
mod shop;

use std::sync::Arc;

use axum::{
    Router,
    routing::{get, post},
};
pub use cancels::{Cancels, cancel_in_batches};
pub use expiry::{expire, record_grace};
pub use find::Found;

use crate::app::App;

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/orders", get(buyer::list_orders))
        .route("/orders/{orderSn}", get(buyer::show_order))
        .route("/orders/{orderSn}/cancel", post(buyer::cancel_order))
        .route("/shop/orders/{orderSn}", get(shop::show_any_order))
        .route("/shop/orders/{orderSn}/refund", post(shop::refund_order))
}

#[derive(utoipa::OpenApi)]
#[openapi(paths(
    buyer::list_orders,
    buyer::show_order,
    buyer::cancel_order,
    shop::show_any_order,
    shop::refund_order
))]
pub struct Api;
