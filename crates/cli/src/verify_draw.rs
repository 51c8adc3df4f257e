//! `seckill verify-draw`: recomputes a lottery from what is public. It needs no token.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use common::{
    draw::{self, Draw, Entry, Hash},
    ids::KillId,
};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use crate::{
    client::{http_for, http_url, join},
    local::Local,
};

const PAGE_WAIT: Duration = Duration::from_mins(1);
/// 1.6 GB of entries.
const MOST_ENTRIES: i32 = 100_000_000;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The item, as {sessionId}-{skuId}
    kill_id: KillId,

    /// The seedHash that you saw before the draw
    #[arg(long)]
    seed_hash: Option<Hash>,

    /// Your reservation's entry, to find its rank
    #[arg(long)]
    entry: Option<Entry>,

    /// The shop's address [default: a local `seckill up`]
    #[arg(long, env = "SECKILL_URL", value_parser = http_url)]
    url: Option<Url>,

    /// The folder of the local `seckill up`, if not the default one
    #[arg(long)]
    dir: Option<PathBuf>,
}

pub async fn run(args: Args, json: bool) -> Result<()> {
    let http = http_for(args.url.as_ref()).timeout(PAGE_WAIT);
    let url = match args.url {
        Some(url) => url,
        None => Local::find(args.dir.as_deref())?.url.parse()?,
    };
    let url = join(&url, &format!("/draws/{}", args.kill_id));
    let draw = download(&http.build()?, &url).await?;
    check(&draw, args.seed_hash)?;
    let rank = args.entry.map(|entry| {
        let place = draw.entries.iter().position(|other| *other == entry);
        (place.map(|place| place + 1)).with_context(|| format!("{entry} is not in the draw"))
    });
    let (rank, entries, called) = (rank.transpose()?, draw.entry_count, draw.called);
    if json {
        let report = json!({"ok": true, "killId": draw.kill_id, "seedHash": draw.seed_hash,
                            "entryCount": entries, "called": called, "rank": rank});
        println!("{report}");
        return Ok(());
    }
    println!("The order of all {entries} entries follows from the seed.");
    match args.seed_hash {
        Some(_) => println!("The seed is the one whose hash you saw."),
        None => println!(
            "Compare with the seedHash from before the draw: {}",
            draw.seed_hash
        ),
    }
    println!("The first {called} have had a turn to buy.");
    if let Some(rank) = rank {
        println!("Your entry ranks {rank}.");
    }
    Ok(())
}

/// The draw, with the entries of all its pages.
async fn download(http: &reqwest::Client, url: &str) -> Result<Draw> {
    #[derive(Deserialize)]
    struct Page {
        msg: String,
        data: Option<Draw>,
        next: Option<String>,
    }
    let fetch = async |after: Option<String>| {
        let response = http.get(url).query(&[("after", after)]).send().await;
        let page = response.with_context(|| format!("cannot reach {url}"))?;
        let page: Page = (page.json().await).with_context(|| format!("{url} is not a draw"))?;
        anyhow::Ok((page.data.context(page.msg)?, page.next))
    };
    let (mut draw, mut next) = fetch(None).await?;
    let expected = draw.entry_count.clamp(0, MOST_ENTRIES) as usize;
    while next.is_some() && draw.entries.len() < expected {
        let page;
        (page, next) = fetch(next).await?;
        ensure!(!page.entries.is_empty(), "a page of entries is empty");
        draw.entries.extend(page.entries);
    }
    Ok(draw)
}

fn check(draw: &Draw, hash_seen: Option<Hash>) -> Result<()> {
    let (Some(seed), Some(entries_hash)) = (draw.seed, draw.entries_hash) else {
        bail!(
            "the draw has not been made yet; its seedHash is {}",
            draw.seed_hash
        );
    };
    let seed_hash = draw::seed_hash(&seed);
    ensure!(
        seed_hash == draw.seed_hash,
        "the seed does not match the published seedHash"
    );
    ensure!(
        hash_seen.is_none_or(|seen| seen == seed_hash),
        "the seed is not the one whose hash you saw"
    );
    let (listed, counted) = (draw.entries.len(), draw.entry_count);
    ensure!(
        listed as i64 == i64::from(counted),
        "{listed} entries are listed, of {counted}"
    );
    let outcome = draw::draw(&seed, &draw.entries);
    ensure!(
        outcome.entries_hash == entries_hash,
        "the entries do not match entriesHash"
    );
    if let Some(place) = (0..listed).find(|place| outcome.order[*place] != *place) {
        bail!(
            "the order does not follow from the seed, from rank {} on",
            place + 1
        );
    }
    // Equal entries have equal lots, and so are neighbours.
    if let Some([entry, _]) = draw.entries.array_windows().find(|[a, b]| a == b) {
        bail!("the entry {entry} is listed twice");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use common::draw::Hex;

    use super::*;

    fn published(entries: &[u8]) -> Draw {
        let seed = Hex([9; 32]);
        let entries: Vec<Entry> = entries.iter().map(|byte| Hex([*byte; 16])).collect();
        let outcome = draw::draw(&seed, &entries);
        Draw {
            kill_id: "1-1".parse().unwrap(),
            seed_hash: draw::seed_hash(&seed),
            reserve_start: None,
            draw_time: None,
            entry_count: entries.len() as i32,
            drawn_at: None,
            seed: Some(seed),
            entries_hash: Some(outcome.entries_hash),
            called: 1,
            entries: outcome.order.iter().map(|index| entries[*index]).collect(),
        }
    }

    #[test]
    fn every_kind_of_tampering_is_named() {
        let fault = |tamper: fn(&mut Draw)| {
            let mut draw = published(&[1, 2, 3, 4]);
            check(&draw, Some(draw.seed_hash)).unwrap();
            tamper(&mut draw);
            check(&draw, None).unwrap_err().to_string()
        };
        assert!(fault(|it| it.seed = Some(Hex([8; 32]))).contains("seedHash"));
        assert!(fault(|it| it.entries.swap(1, 3)).contains("from rank 2"));
        assert!(fault(|it| it.entries[0] = Hex([5; 16])).contains("entriesHash"));
        assert!(fault(|it| it.entries.truncate(3)).contains("3 entries are listed, of 4"));
        assert!(fault(|it| *it = published(&[1, 2, 1])).contains("twice"));
    }
}
