//! `seckill load`: a rehearsal of a sale, and a check that it kept its promises.

mod check;
mod reply;
mod report;
mod sale;
mod tally;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use crowd::{Crowd, Endpoint, Observer, Visit};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::buyers::{Buyers, Keys};
use crate::client::{Client, Target};
use report::Report;
use sale::Sale;
use tally::Tally;

/// How long the session and the tokens last, beyond the time that the arrivals take.
const LIFETIME: Duration = Duration::from_hours(6);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How many buyers try once each
    #[arg(long, default_value_t = 100_000, value_parser = value_parser!(u32).range(1..=100_000_000))]
    buyers: u32,

    /// Units on sale
    #[arg(long, default_value_t = 1000, value_parser = value_parser!(u32).range(1..=100_000_000))]
    stock: u32,

    /// Keep-alive connections, each with one request at a time
    #[arg(long, default_value_t = 256, value_parser = value_parser!(u32).range(1..=60_000))]
    connections: u32,

    /// Buyers arriving per second; latency then counts the wait for a free connection
    /// [default: as fast as they are answered]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    rate: Option<u32>,

    /// Threads that send the crowd
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u16).range(1..=256))]
    threads: u16,

    #[command(flatten)]
    target: Target,

    #[command(flatten)]
    keys: Keys,
}

pub async fn run(mut args: Args, json: bool) -> Result<()> {
    if let Some(local) = args.target.local()? {
        args.keys.use_local(&local)?;
    }
    let client = args.target.client()?;
    common::http::allow_many_connections()?;

    // A runtime of its own, so that the crowd takes no more cores than it was given.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(args.threads.into())
        .enable_all()
        .build()?;
    let report = runtime.spawn(rehearse(args, client)).await;
    runtime.shutdown_background();
    let report = report??;

    if json {
        println!("{}", serde_json::to_string_pretty(&report)?);
    } else {
        print!("{report}");
    }
    ensure!(report.ok, "{}", report.problems.join("; "));
    Ok(())
}

async fn rehearse(args: Args, client: Client) -> Result<Report> {
    let arrivals = args.rate.map_or(0, |rate| args.buyers / rate);
    let lifetime = LIFETIME + Duration::from_secs(arrivals.into());
    let buyers = Arc::new(Buyers::fresh(args.keys.test_or_real()?, lifetime));
    let endpoint = Endpoint::resolve(&client.url).await?;
    let sale = Sale::open(&client, args.stock, lifetime).await;
    let sale = sale.context("cannot open a test session")?;

    let signing = buyers.clone();
    let crowd = Crowd {
        size: args.buyers,
        connections: args.connections.min(args.buyers),
        rate: args.rate,
        path: endpoint.path(&sale.kill_path()),
        token: Box::new(move |buyer| signing.token(buyer)),
    };
    let watched = Watched(Tally::default(), progress("Buying", args.buyers as usize));
    let mut tally = crowd.send(&endpoint, watched).await?.0;
    let ledger = check::ledger(&client, &endpoint, &sale, &buyers, &mut tally).await;
    Ok(Report::new(&args, &sale, tally, ledger))
}

/// A tally, with a bar that shows how far the crowd is.
struct Watched(Tally, ProgressBar);

impl Observer for Watched {
    fn observe(&mut self, visit: Visit) -> ControlFlow<()> {
        self.1.inc(1);
        self.0.observe(visit)
    }
}

/// Drawn on standard error, and only if that is a terminal.
fn progress(what: &'static str, length: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix:9} {wide_bar} {human_pos}/{human_len}");
    ProgressBar::new(length as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_prefix(what)
        .with_finish(ProgressFinish::AndClear)
}
