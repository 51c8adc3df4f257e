//! Refusals of the banned and of those not drawn, beside sold-out refusals of the same buyers.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::time::Duration;

use anyhow::{Result, ensure};
use common::limits::MOST_BANS;
use common::time::Millis;
use serde_json::Value;
use tokio::time::sleep;

use super::lines::{Mode, Sale};
use crate::buyers::Buyers;
use crate::contenders::{Product, Seller};
use crate::rig::{DATABASE, Rig};
use crate::sample::Sample;
use crate::workloads::CONNECTIONS;
use crate::wrk::Wrk;

const STOCK: u32 = 100;
/// They take turns, so each stays within the rate limit.
const BUYERS: u32 = MOST_BANS as u32;
/// For an instance to read all the bans.
const BANS_WAIT: Duration = Duration::from_secs(2);

pub async fn sold_out(rig: &Rig) -> Result<Sample> {
    let product = Product::start(rig).await?;
    let path = product.open(STOCK).await?;
    refuse(&product, path, "sold_out", STOCK).await
}

pub async fn banned(rig: &Rig) -> Result<Sample> {
    let product = Product::start(rig).await?;
    let ban = sqlx::query(
        "INSERT INTO bans (buyer, until, automatic, change)
         SELECT unnest($1::text[]), now() + interval '1 hour', true, (SELECT next_ban_change())",
    );
    let ban = ban.bind(Vec::from_iter((0..BUYERS).map(Buyers::id)));
    ban.execute(&mut rig.connect(DATABASE).await?).await?;
    sleep(BANS_WAIT).await;
    let path = product.open(STOCK).await?;
    refuse(&product, path, "banned", 0).await
}

pub async fn not_drawn(rig: &Rig) -> Result<Sample> {
    let product = Product::start(rig).await?;
    let sale = Sale::announce(&product, Mode::Lottery, STOCK).await?;
    sale.add_entries(rig, BUYERS).await?;
    sleep(sale.start_soon(&product).await?.since(Millis::now())).await;
    refuse(&product, sale.path, "not_admitted", 0).await
}

async fn refuse(product: &Product<'_>, path: String, reason: &str, wins: u32) -> Result<Sample> {
    let rig = product.rig;
    let tokens = Vec::from_iter((0..BUYERS).map(|number| rig.buyers.token(number)));
    let token_file = rig.home.path().join("returning-tokens");
    let mut file = BufWriter::new(File::create(&token_file)?);
    for token in tokens.iter().cycle().take(rig.most_buyers() as usize) {
        writeln!(file, "{token}")?;
    }
    file.into_inner()?.sync_all()?;

    let paths = [path];
    let wrk = Wrk {
        url: product.url(),
        paths: &paths,
        connections: CONNECTIONS,
        buyers: true,
    };
    let meter = product.meter()?;
    let outcome = wrk.run_with(rig, token_file).await?;
    let sample = outcome.sample(&meter, outcome.refused);

    let probe = rig.http.get(product.url().join(&paths[0])?);
    let probe = probe.bearer_auth(rig.buyers.token(BUYERS - 1));
    let heard: Value = probe.send().await?.json().await?;
    ensure!(heard["reason"] == reason, "a buyer heard {heard}");
    let orders = product.orders().await?;
    ensure!(orders == u64::from(wins), "{orders} orders, not {wins}");
    Ok(sample)
}
