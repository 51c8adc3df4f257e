//! `seckill import`: sends a file to the admin API, which reads it.

use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result};
use chrono_tz::Tz;
use common::{ids::SessionId, time::Millis};
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;

use crate::client::Target;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// CSV or xlsx with the columns name, start_time, end_time, sku_id, seckill_price and
    /// seckill_count, and optionally seckill_limit, seckill_sort, sku_name and sku_image
    file: PathBuf,

    /// Show what would be made, and make nothing
    #[arg(long)]
    dry_run: bool,

    /// How to read a date such as 01/03/2027: day first or month first
    #[arg(long, value_parser = ["dmy", "mdy"])]
    date_order: Option<String>,

    #[command(flatten)]
    target: Target,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Imported {
    status: Status,
    id: Option<SessionId>,
    name: String,
    start_time: Millis,
    end_time: Millis,
    item_count: usize,
    body: Option<Body>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    New,
    Created,
    Exists,
}

#[derive(Deserialize)]
struct Body {
    items: Vec<Item>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    sku_id: String,
    seckill_price: String,
    seckill_count: i64,
    seckill_limit: i64,
    #[serde(default)]
    sku_info: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Shop {
    time_zone: String,
    currency: String,
}

pub async fn run(args: Args, json: bool) -> Result<()> {
    let file = tokio::fs::read(&args.file).await;
    let file = file.with_context(|| format!("cannot read {}", args.file.display()))?;
    let client = args.target.client()?;
    let request = (client.request(Method::POST, "/admin/import"))
        .query(&[("dryRun", args.dry_run)])
        .query(&[("dateOrder", &args.date_order)]);
    let sessions: Vec<Value> = client.data(request.body(file)).await?;

    if json {
        let part = if args.dry_run { "/body" } else { "" };
        let shown: Vec<_> = sessions.iter().map(|it| it.pointer(part)).collect();
        return Ok(writeln!(
            std::io::stdout(),
            "{}",
            serde_json::to_string(&shown)?
        )?);
    }
    let shop: Shop = client.get("/admin/me").await?;
    let mut out = std::io::BufWriter::new(std::io::stdout());
    for session in sessions {
        describe(&mut out, serde_json::from_value(session)?, &shop)?;
    }
    Ok(out.flush()?)
}

fn describe(out: &mut impl Write, session: Imported, shop: &Shop) -> Result<()> {
    let zone: Tz = shop.time_zone.parse()?;
    let [start, end] = [session.start_time, session.end_time]
        .map(|time| time.to_utc().with_timezone(&zone).naive_local());
    let id = session.id.map(|id| id.to_string()).unwrap_or_default();
    let outcome = match session.status {
        Status::New => "Would create".to_owned(),
        Status::Created => format!("Created session {id}"),
        Status::Exists => format!("Imported before, as session {id}"),
    };
    let (name, count) = (session.name, session.item_count);
    let plural = if count == 1 { "" } else { "s" };
    writeln!(
        out,
        "{outcome}: {name}, {start} to {end} ({zone}), {count} item{plural}"
    )?;
    for item in session.body.iter().flat_map(|body| &body.items) {
        let name = item.sku_info["skuName"].as_str().unwrap_or_default();
        writeln!(
            out,
            "  SKU {}: {} at {} {}, {} a buyer  {name}",
            item.sku_id, item.seckill_count, item.seckill_price, shop.currency, item.seckill_limit
        )?;
    }
    Ok(())
}
