//! Decides orders and keeps the ledger.
#![allow(dead_code)]

mod app;
mod decide;
mod ledger;
mod orders;
mod paging;
mod payments;
mod settings;

use std::sync::Arc;

use common::{
    broker::Broker,
    service::{Life, Service},
    token::Verifier,
};
use utoipa::OpenApi;

use crate::app::App;
pub use crate::settings::Settings;

/// Starts the background work and returns the routes. The servers need not be up yet.
pub async fn start(settings: &Settings, life: &Life) -> anyhow::Result<Service> {
    let broker = Broker::new(&settings.shared)?;
    let buyers = Verifier::new(&settings.tokens).await?;
    let pool = ledger::open(&settings.shared, life).await?;
    ledger::take_pulse(&pool, life);
    decide::start(broker, &pool, settings.pay_window, life);
    let app = Arc::new(App {
        settings: settings.clone(),
        pool,
        buyers,
    });
    Ok(Service {
        routes: orders::routes().with_state(app),
        shortcut: None,
    })
}

/// The description of this service's routes.
pub fn openapi() -> utoipa::openapi::OpenApi {
    orders::Api::openapi()
}
