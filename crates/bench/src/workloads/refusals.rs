//! A hundred units, after which everyone is too late.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::process::Command;

use super::CONNECTIONS;
use crate::contenders::constant::{self, Constant};
use crate::contenders::{Heard, Product, Seller};
use crate::rig::{Rig, output, program};
use crate::sample::Sample;
use crate::wrk::Wrk;

const STOCK: u32 = 100;
/// `seckill load` sends a number of buyers, not for a time: this many for each second of a turn.
const LOAD_BUYERS: u32 = 100_000;

pub async fn sold_out(rig: &Rig, seller: impl Seller) -> Result<Sample> {
    let paths = [seller.open(STOCK).await?];
    let wrk = Wrk {
        url: seller.url(),
        paths: &paths,
        connections: CONNECTIONS,
        buyers: true,
    };
    let meter = seller.meter()?;
    let (outcome, ()) = tokio::try_join!(wrk.run(rig), listen_in(rig, &seller, &paths[0]))?;
    let refusals = outcome.replies.saturating_sub(STOCK.into());
    let sample = outcome.sample(&meter, refusals);
    if let Some(said) = seller.sold_out_answers().await? {
        ensure!(
            said >= refusals,
            "only {said} of {refusals} refusals were sold_out"
        );
    }
    let orders = seller.orders().await?;
    ensure!(
        orders == u64::from(STOCK),
        "{orders} orders for {STOCK} units"
    );
    Ok(sample)
}

/// wrk would be slowed by reading the replies, so a few more buyers check what they say.
async fn listen_in(rig: &Rig, seller: &impl Seller, path: &str) -> Result<()> {
    let step = Duration::from_secs(rig.args.seconds.into()) / 10;
    tokio::time::sleep(step * 4).await;
    for extra in 0..5 {
        tokio::time::sleep(step).await;
        let token = rig.buyers.token(rig.most_buyers() + extra);
        let request = rig.http.get(seller.url().join(path)?).bearer_auth(token);
        let body = request.send().await?.bytes().await?;
        ensure!(
            Heard::from(&body) == Heard::SoldOut,
            "a late buyer heard {}",
            String::from_utf8_lossy(&body)
        );
    }
    Ok(())
}

pub async fn empty_handler(rig: &Rig) -> Result<Sample> {
    let handler = Constant::start(rig, b"").await?;
    let wrk = Wrk {
        url: &handler.url,
        paths: &[format!("{}?killId=1-1&key={:032}&num=1", constant::PATH, 0)],
        connections: CONNECTIONS,
        buyers: true,
    };
    let meter = handler.meter()?;
    let outcome = wrk.run(rig).await?;
    outcome.none_refused()?;
    Ok(outcome.sample(&meter, outcome.replies))
}

pub async fn by_seckill_load(rig: &Rig) -> Result<Sample> {
    let product = Product::start(rig).await?;
    let buyers = rig.shrunk(LOAD_BUYERS * rig.args.seconds);
    let mut load = Command::new(program("seckill")?);
    load.env_clear().envs(&product.env).args(["load", "--json"]);
    load.arg(format!("--buyers={buyers}"))
        .arg(format!("--stock={STOCK}"))
        .arg(format!("--connections={CONNECTIONS}"));
    let meter = product.meter()?;
    let report: Value = serde_json::from_str(&output(&mut load).await?)?;
    let figure = |path: &str| {
        let figure = report.pointer(path).and_then(Value::as_f64);
        figure.with_context(|| format!("seckill load's report lacks {path}"))
    };
    let refusals = |name| figure(&format!("/outcomes/sold_out/{name}"));
    Ok(Sample::new(
        &meter,
        refusals("count")? as u64,
        figure("/seconds")?,
        [refusals("p50Ms")?, refusals("p99Ms")?],
    ))
}
