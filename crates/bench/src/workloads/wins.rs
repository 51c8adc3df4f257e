//! More stock than requests, so that every buyer wins.

use anyhow::{Result, ensure};
use sqlx::Connection;

use super::CONNECTIONS;
use crate::contenders::{Product, Seller};
use crate::rig::{DATABASE, Rig};
use crate::sample::Sample;
use crate::wrk::Wrk;

const SPREAD_ITEMS: u32 = 1000;
/// Just short of a new shelf, so that the sale meets the most index entries that it can.
const STORED_ORDERS: u32 = 10_249_000;
const HISTORY: &str = "history";

pub async fn one_item(rig: &Rig, seller: impl Seller, connections: u32) -> Result<Sample> {
    let path = seller.open(rig.most_buyers()).await?;
    measure(rig, &seller, &[path], connections).await
}

pub async fn spread(rig: &Rig) -> Result<Sample> {
    let product = Product::start(rig).await?;
    let session = Product::session(SPREAD_ITEMS, rig.most_buyers().div_ceil(SPREAD_ITEMS));
    let paths = product.open_session(&session).await?;
    measure(rig, &product, &paths, CONNECTIONS).await
}

pub async fn unbatched(rig: &Rig) -> Result<Sample> {
    let product = Product::start_with(rig, &[("SECKILL_BATCH_LIMIT", "1")]).await?;
    // Few enough that the line stays shorter than a buyer is kept waiting.
    one_item(rig, product, 64).await
}

pub async fn full(rig: &Rig) -> Result<Sample> {
    rig.history.get_or_try_init(|| store_history(rig)).await?;
    let copy = format!("CREATE DATABASE {DATABASE} TEMPLATE {HISTORY} STRATEGY file_copy");
    rig.sql(copy).await?;
    let product = Product::start_on(rig, DATABASE, &[]).await?;
    one_item(rig, product, CONNECTIONS).await
}

async fn store_history(rig: &Rig) -> Result<()> {
    let orders = rig.shrunk(STORED_ORDERS);
    eprintln!("Storing {orders} past orders");
    rig.sql(format!("CREATE DATABASE {HISTORY}")).await?;
    // The services bring the schema.
    drop(Product::start_on(rig, HISTORY, &[]).await?);
    let mut ledger = rig.connect(HISTORY).await?;
    let fill = sqlx::query(include_str!("../../../../bench/history.sql"));
    let stored = fill.bind(orders.cast_signed()).execute(&mut ledger).await?;
    ensure!(stored.rows_affected() == u64::from(orders));
    sqlx::raw_sql("VACUUM ANALYZE").execute(&mut ledger).await?;
    Ok(ledger.close().await?)
}

/// A win is a reply that has its order in the seller's store when wrk stops.
pub async fn measure(
    rig: &Rig,
    seller: &impl Seller,
    paths: &[String],
    connections: u32,
) -> Result<Sample> {
    let wrk = Wrk {
        url: seller.url(),
        paths,
        connections,
        buyers: true,
    };
    let meter = seller.meter()?;
    let outcome = wrk.run(rig).await?;
    // Read first, as counting the orders costs Postgres time.
    let sample = outcome.sample(&meter, outcome.replies);
    let wins = seller.orders().await?.min(outcome.replies);
    outcome.none_refused()?;
    ensure!(wins > 0, "no request became an order");
    Ok(sample.of_which(wins, outcome.replies))
}
