//! Orders and payments as files. They are read and sent a batch at a time, and no transaction stays
//! open for a slow download.

mod orders;
mod payments;
mod sheet;

use std::{sync::Arc, time::Duration};

use axum::{Router, routing::get};

use crate::App;

const ROWS_A_BATCH: usize = 2000;
const BATCH_WAIT: Duration = Duration::from_secs(20);

pub fn routes() -> Router<Arc<App>> {
    let orders = get(orders::export_orders);
    Router::new()
        .route("/admin/sessions/{id}/orders.csv", orders)
        .route("/admin/payments.csv", get(payments::export_payments))
}

#[derive(utoipa::OpenApi)]
#[openapi(paths(orders::export_orders, payments::export_payments))]
pub struct Api;
