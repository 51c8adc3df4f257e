//! `seckill token`

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use common::ids::BuyerId;
use common::time::Millis;

use crate::buyers::{Buyers, Keys};
use crate::local::Local;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// How many, each for a buyer that no earlier run has used
    #[arg(long, default_value_t = 1)]
    count: u32,

    /// One token, for this buyer
    #[arg(long, conflicts_with = "count")]
    buyer: Option<BuyerId>,

    /// Sign with the test key, so that the tokens buy only in test sessions
    #[arg(long)]
    test: bool,

    /// How long they last
    #[arg(long, default_value = "24h", value_parser = humantime::parse_duration)]
    ttl: Duration,

    /// Take the keys of the `seckill up` in this folder [default: the usual one, unless a key is set]
    #[arg(long)]
    dir: Option<PathBuf>,

    #[command(flatten)]
    keys: Keys,
}

pub fn run(mut args: Args, json: bool) -> Result<()> {
    if args.keys.is_empty() || args.dir.is_some() {
        args.keys.use_local(&Local::find(args.dir.as_deref())?)?;
    }
    let signer = if args.test {
        args.keys.test()?
    } else {
        args.keys.real()?
    };
    let printed = if let Some(buyer) = &args.buyer {
        print(
            [signer.sign(buyer.as_str(), Millis::now() + args.ttl)],
            json,
        )
    } else {
        let buyers = Buyers::fresh(signer, args.ttl);
        print((0..args.count).map(|number| buyers.token(number)), json)
    };
    match printed {
        // The reader, such as `head`, has had enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        printed => Ok(printed?),
    }
}

fn print(tokens: impl IntoIterator<Item = String>, json: bool) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    if json {
        serde::Serializer::collect_seq(&mut serde_json::Serializer::new(&mut out), tokens)?;
        writeln!(out)?;
    } else {
        for token in tokens {
            writeln!(out, "{token}")?;
        }
    }
    out.flush()
}
