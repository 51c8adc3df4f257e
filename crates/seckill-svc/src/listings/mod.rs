//! What a storefront shows before anyone buys. No token is needed, and no I/O is done.

mod cache;
mod item;
mod select;

use std::sync::Arc;

use axum::{
    Router,
    extract::{Request, State},
    response::Response,
    routing::get,
};
pub use cache::Cache;
use common::{
    http::{Path, Query},
    ids::SkuId,
    reply::{Refusal, Reply},
    time::Millis,
};
use item::Listed;
use select::Params;
use serde::Serialize;

use crate::{App, catalog::Phase};

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/currentSeckillSkus", get(current))
        .route("/upcomingSeckillSkus", get(upcoming))
        .route("/sku/seckill/{skuId}", get(of_sku))
        .route("/time", get(time))
}

#[derive(utoipa::OpenApi)]
#[openapi(paths(current, upcoming, of_sku, time))]
pub struct Api;

/// The items on sale now.
#[utoipa::path(get, path = "/currentSeckillSkus", tag = "Listings", params(Params),
    responses((status = 200, description = "A page of items", body = Reply<Vec<Listed>>),
              (status = 304, description = "Unchanged since `If-None-Match`")))]
async fn current(
    State(app): State<Arc<App>>,
    Query(params): Query<Params>,
    request: Request,
) -> Result<Response, Refusal> {
    list(&app, Phase::Live, &params, &request)
}

/// The items that start within three days.
#[utoipa::path(get, path = "/upcomingSeckillSkus", tag = "Listings", params(Params),
    responses((status = 200, description = "A page of items", body = Reply<Vec<Listed>>),
              (status = 304, description = "Unchanged since `If-None-Match`")))]
async fn upcoming(
    State(app): State<Arc<App>>,
    Query(params): Query<Params>,
    request: Request,
) -> Result<Response, Refusal> {
    list(&app, Phase::Upcoming, &params, &request)
}

fn list(app: &App, phase: Phase, params: &Params, request: &Request) -> Result<Response, Refusal> {
    app.listings.respond(
        &app.catalog,
        request.uri(),
        request.headers(),
        |snapshot, now| {
            let page = select::page(snapshot, phase, params, now)?;
            let show = |(sale, item)| Listed::new(sale, item, app.settings.shared.currency, now);
            let items: Vec<Listed> = page.items.into_iter().map(show).collect();
            Ok(Reply::page(items, page.next.map(|cursor| cursor.to_string())).to_json())
        },
    )
}

/// A SKU's live item, else its next.
#[utoipa::path(get, path = "/sku/seckill/{skuId}", tag = "Listings", params(("skuId" = SkuId, Path)),
    responses((status = 200, description = "The item, or `null`", body = Reply<MaybeListed>),
              (status = 304, description = "Unchanged since `If-None-Match`")))]
async fn of_sku(
    State(app): State<Arc<App>>,
    Path(sku): Path<SkuId>,
    request: Request,
) -> Result<Response, Refusal> {
    app.listings.respond(
        &app.catalog,
        request.uri(),
        request.headers(),
        |snapshot, now| {
            let show = |(sale, item)| Listed::new(sale, item, app.settings.shared.currency, now);
            Ok(Reply::ok(MaybeListed(select::of_sku(snapshot, sku, now).map(show))).to_json())
        },
    )
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = ItemOrNull)]
struct MaybeListed<'a>(Option<Listed<'a>>);

#[derive(Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
struct Clock {
    server_time: Millis,
}

/// The server's clock, for countdowns.
#[utoipa::path(get, path = "/time", tag = "Listings",
    responses((status = 200, description = "The time", body = Reply<Clock>)))]
async fn time() -> Reply<'static, Clock> {
    Reply::ok(Clock {
        server_time: Millis::now(),
    })
}
