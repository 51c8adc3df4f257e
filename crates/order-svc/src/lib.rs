//! Decides orders and keeps the ledger.

mod app;
mod decide;
mod events;
mod ledger;
mod orders;
mod payments;
mod sessions;
mod settings;
mod shop;
mod telemetry;

use std::{sync::Arc, time::Duration};

use common::{
    broker::Broker,
    limits::Guard,
    service::{Life, Service},
    token::Verifier,
};
use utoipa::OpenApi;

use crate::app::App;
pub use crate::settings::Settings;

/// Starts the background work and returns the routes. The servers need not be up yet.
pub async fn start(settings: &Settings, life: &Life) -> anyhow::Result<Service> {
    let broker = Broker::new(&settings.shared)?;
    let verifier = Verifier::new(&settings.tokens).await?;
    let pool = ledger::open(&settings.shared, life).await?;
    let (cancels, waiting) = orders::Cancels::line();
    telemetry::start(settings, &pool, life)?;
    let buyers = Guard::start(verifier, &settings.shared.limits, &pool, life);
    let app = Arc::new(App {
        pulse: ledger::take_pulse(&pool, life),
        progress: decide::start(broker, &pool, settings.pay_window, life),
        feed_head: Default::default(),
        settings: settings.clone(),
        life: life.clone(),
        pool,
        buyers,
        cancels,
    });
    life.spawn(orders::cancel_in_batches(app.clone(), waiting));
    let (promptly, at_leisure) = (Duration::ZERO, Duration::from_secs(1));
    app.repeat("expiring orders", promptly, orders::expire);
    app.repeat("numbering events", promptly, events::announce);
    app.repeat("recording the grace", at_leisure, orders::record_grace);
    app.repeat("closing sessions", at_leisure, sessions::close);
    app.repeat("purging rehearsals", at_leisure, sessions::purge);
    app.repeat("trimming events", at_leisure, events::trim);

    let routes = (orders::routes().merge(payments::routes())).merge(events::routes());
    Ok(Service {
        routes: routes.with_state(app),
        openapi: openapi(),
        shortcut: None,
    })
}

/// The description of this service's routes.
fn openapi() -> utoipa::openapi::OpenApi {
    orders::Api::openapi()
        .merge_from(payments::Api::openapi())
        .merge_from(events::Api::openapi())
}
