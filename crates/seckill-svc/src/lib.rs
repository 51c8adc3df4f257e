//! The flash sale's front: the catalog, the gate in Redis, `/kill`, and the admin API.

mod admin;
mod admission;
mod audit;
mod catalog;
mod console;
mod follower;
mod gate;
mod hotspots;
mod listings;
mod purchase;
mod relay;
mod settings;
mod telemetry;
mod traffic;
mod upload;

use std::sync::Arc;

use anyhow::Context;
use axum::Router;
use common::{
    limits::Guard,
    service::{Life, Service},
    token::Verifier,
};
use product_client::ProductClient;
pub use settings::Settings;
use sqlx::PgPool;
use utoipa::OpenApi;

/// What every handler and background job works with.
struct App {
    settings: Settings,
    life: Life,
    ledger: PgPool,
    gate: gate::Gate,
    relay: Arc<relay::Relay>,
    catalog: catalog::Catalog,
    listings: listings::Cache,
    /// Every answer of `/kill` since this instance started.
    answers: traffic::Tally,
    verifier: Guard,
    admission: admission::Admission,
    hot_spots: hotspots::Sampler,
    uploads: upload::Record,
    products: Option<ProductClient>,
}

/// Connects, starts the background jobs, and returns the routes.
pub async fn start(settings: &Settings, life: &Life) -> anyhow::Result<Service> {
    let schedule = upload::Schedule::new(&settings.upload_cron, settings.time_zone)?;
    let products = settings.product_url.clone().map(ProductClient::new);
    let verifier = Verifier::new(&settings.tokens).await?;
    let (gate, relay) = (
        gate::Gate::start(settings, life)?,
        relay::Relay::start(&settings.shared, life)?,
    );
    let ledger = common::ledger::open(&settings.shared, life).await?;
    let app = Arc::new(App {
        settings: settings.clone(),
        life: life.clone(),
        products: products.transpose().context("SECKILL_PRODUCT_URL")?,
        verifier: Guard::start(verifier, &settings.shared.limits, &ledger, life),
        admission: admission::Admission::start(settings, &ledger, life),
        hot_spots: hotspots::Sampler::default(),
        gate,
        relay,
        ledger,
        uploads: upload::Record::default(),
        catalog: catalog::Catalog::default(),
        listings: listings::Cache::default(),
        answers: traffic::Tally::default(),
    });
    telemetry::start(&app)?;
    life.spawn(hotspots::report(app.clone()));
    follower::start(&app);
    life.spawn(traffic::report(app.clone()));
    upload::start(&app, schedule).await?;

    let routes = Router::new()
        .merge(admin::routes(&app))
        .merge(console::routes())
        .merge(admission::routes())
        .merge(listings::routes())
        .merge(purchase::routes());
    Ok(Service {
        routes: routes.with_state(app.clone()),
        openapi: openapi(),
        shortcut: Some(Box::new(purchase::Kill(app))),
    })
}

/// The description of this service's routes.
fn openapi() -> utoipa::openapi::OpenApi {
    listings::Api::openapi()
        .merge_from(purchase::Api::openapi())
        .merge_from(admin::openapi())
        .merge_from(admission::Api::openapi())
        .merge_from(audit::Api::openapi())
        .merge_from(traffic::Api::openapi())
}
