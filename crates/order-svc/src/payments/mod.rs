//! Payment notices, and the refunds that some of them call for.

mod notice;
mod payment;
mod refunds;
mod settle;
mod signature;

use std::sync::Arc;

use axum::{
    Router,
    routing::{get, post},
};
pub use payment::Payment;
pub use settle::take_back;
pub use signature::SigningKeys;

use crate::app::App;

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/payments", post(notice::notify_payment))
        .route("/shop/refunds", get(refunds::list_refunds_due))
        .route(
            "/shop/refunds/{paymentId}/done",
            post(refunds::mark_paid_back),
        )
}

#[derive(utoipa::OpenApi)]
#[openapi(paths(
    notice::notify_payment,
    refunds::list_refunds_due,
    refunds::mark_paid_back
))]
pub struct Api;
