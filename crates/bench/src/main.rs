//! The benchmark behind `scripts/bench`. In each round of a workload its contenders take turns, each
//! on fresh processes and an empty database. To add a workload, see [`workloads`].

mod buyers;
mod contenders;
mod meter;
mod report;
mod rig;
mod sample;
mod workloads;
mod wrk;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, value_parser};

use report::{Comparison, Report};
use rig::Rig;
use workloads::Workload;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures seckill beside its peer, with the programs in this one's folder
#[derive(Parser)]
#[command(after_help = workloads::help())]
struct Args {
    /// Names from the list below; `wins` is every `wins-*`
    workloads: Vec<String>,

    /// Turns that each contender gets
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,

    /// Length of a turn
    #[arg(long, default_value_t = 6, value_parser = value_parser!(u32).range(1..=60))]
    seconds: u32,

    /// Leave the nginx peer out
    #[arg(long)]
    no_peer: bool,

    /// Divide the crowds, the stored orders and the memory run by this, to try the benchmark out
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=100))]
    shrink: u32,

    /// A variable for both services, which otherwise run with their defaults
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    set: Vec<(String, String)>,

    /// Where results.md, results.json and chart.svg go
    #[arg(long, default_value = "target/bench")]
    out: PathBuf,

    /// Be the empty handler: answer this address with --reply's bytes
    #[arg(long, hide = true, requires = "reply")]
    serve: Option<std::net::SocketAddr>,

    #[arg(long, hide = true)]
    reply: Option<PathBuf>,
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("must look like NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

// One thread, like wrk, for the workloads whose crowd this process sends.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    if let (Some(address), Some(reply)) = (args.serve, args.reply.clone()) {
        let serve = move || contenders::constant::serve(address, &reply);
        return tokio::task::spawn_blocking(serve).await?;
    }
    let workloads = workloads::choose(&args.workloads, !args.no_peer)?;
    common::http::allow_many_connections()?;
    let mut report = Report::new(&args)?;
    let rig = Rig::start(args).await?;

    let mut failed = Vec::new();
    for workload in workloads {
        match compare(&rig, &workload).await {
            Ok(comparison) => report.add(comparison, &rig.args.out)?,
            Err(error) => {
                eprintln!("{}: {error:#}", workload.name);
                failed.push(workload.name);
            }
        }
    }
    print!("{}", report.markdown());
    anyhow::ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}

async fn compare(rig: &Rig, workload: &Workload) -> Result<Comparison> {
    let count = workload.contenders.len();
    let mut samples = vec![Vec::new(); count];
    for round in 0..workload.rounds.unwrap_or(rig.args.rounds) as usize {
        // Whoever goes first changes, so that a drifting machine favours nobody.
        for place in (0..count).map(|turn| (turn + round) % count) {
            let contender = &workload.contenders[place];
            rig.clear().await?;
            let sample = (contender.run)(rig).await.context(contender.name)?;
            eprintln!(
                "{} {}, {}: {sample}",
                workload.name,
                round + 1,
                contender.name
            );
            samples[place].push(sample);
        }
    }
    Ok(Comparison::new(workload, samples))
}
