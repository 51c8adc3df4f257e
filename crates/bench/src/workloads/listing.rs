//! The page that every buyer loads before a sale.

use anyhow::{Result, ensure};
use axum::body::Bytes;
use serde_json::Value;
use url::Url;

use super::CONNECTIONS;
use crate::contenders::constant::{self, Constant};
use crate::contenders::{Product, Seller};
use crate::meter::Meter;
use crate::rig::Rig;
use crate::sample::Sample;
use crate::wrk::Wrk;

const ITEMS: u32 = 50;
const PATH: &str = "/currentSeckillSkus";

pub async fn product(rig: &Rig) -> Result<Sample> {
    let (product, _) = stocked(rig).await?;
    measure(rig, product.url(), PATH, product.meter()?).await
}

pub async fn constant(rig: &Rig) -> Result<Sample> {
    let listing = stocked(rig).await?.1;
    let handler = Constant::start(rig, &listing).await?;
    measure(rig, &handler.url, constant::PATH, handler.meter()?).await
}

/// The product with its items on sale, and its listing of them.
async fn stocked(rig: &Rig) -> Result<(Product<'_>, Bytes)> {
    let product = Product::start(rig).await?;
    product.open_session(&Product::session(ITEMS, 100)).await?;
    let response = rig.http.get(product.url().join(PATH)?).send().await?;
    let listing = response.bytes().await?;
    let reply: Value = serde_json::from_slice(&listing)?;
    let listed = reply["data"].as_array().map_or(0, Vec::len);
    ensure!(listed == ITEMS as usize, "{listed} of {ITEMS} items listed");
    Ok((product, listing))
}

async fn measure(rig: &Rig, url: &Url, path: &str, meter: Meter) -> Result<Sample> {
    let wrk = Wrk {
        url,
        paths: &[path.to_owned()],
        connections: CONNECTIONS,
        buyers: false,
    };
    let outcome = wrk.run(rig).await?;
    outcome.none_refused()?;
    Ok(outcome.sample(&meter, outcome.replies))
}
