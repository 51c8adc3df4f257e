//! What is measured. A workload is a row of [`all`], and a contender's turn is a function from the
//! [`Rig`] to a [`Sample`] that fails if the server did anything but the work it is timed for.

mod classic;
mod crowds;
mod fair;
mod listing;
mod refusals;
mod wins;

use anyhow::{Result, ensure};
use futures::future::LocalBoxFuture;

use crate::contenders::{Peer, Product};
use crate::rig::Rig;
use crate::sample::Sample;

const PRODUCT: &str = "seckill";
const PEER: &str = "peer";

fn all() -> Vec<Workload> {
    let wins_at = |name, about, connections| {
        Workload::new(name, about)
            .with(PRODUCT, async move |rig| {
                wins::one_item(rig, Product::start(rig).await?, connections).await
            })
            .with(PEER, async move |rig| {
                wins::one_item(rig, Peer::start(rig).await?, connections).await
            })
    };
    let plain_wins =
        async |rig: &Rig| wins::one_item(rig, Product::start(rig).await?, CONNECTIONS).await;
    let plain_refusals =
        async |rig: &Rig| refusals::sold_out(rig, Product::start(rig).await?).await;
    let mut workloads = vec![
        wins_at("wins-512", "Wins on one item, 512 connections", 512),
        wins_at("wins-2048", "Wins on one item, 2,048 connections", 2048),
        Workload::new("refusals", "Sold-out refusals, 512 connections")
            .with(PRODUCT, plain_refusals)
            .with(PEER, async |rig| {
                refusals::sold_out(rig, Peer::start(rig).await?).await
            })
            .with("empty handler", refusals::empty_handler),
        Workload::new("drop", "100,000 buyers in two seconds for 1,000 units")
            .with(PRODUCT, async |rig| {
                crowds::drop(rig, Product::start(rig).await?).await
            })
            .with(PEER, async |rig| {
                crowds::drop(rig, Peer::start(rig).await?).await
            }),
        Workload::new("spread", "Wins over 1,000 items")
            .with("1,000 items", wins::spread)
            .with("one item", plain_wins),
        Workload::new("full", "Wins with ten million orders stored")
            .with("full ledger", wins::full)
            .with("empty ledger", plain_wins),
        Workload::new("listing", "Listings of 50 live items")
            .with(PRODUCT, listing::product)
            .with("constant handler", listing::constant),
        Workload::new("classic", "Wins beside the designs that shops start with")
            .with(PRODUCT, plain_wins)
            .with("batches of one", wins::unbatched)
            .with("row lock", classic::row_lock)
            .with("version column", classic::version_column)
            .with("conditional update", classic::conditional_update),
        wins_at("lone", "One buyer at a time: the wait for a win", 1),
        Workload::new("load", "Refusals sent by seckill load, and by wrk")
            .with("seckill load", refusals::by_seckill_load)
            .with("wrk", plain_refusals),
        Workload::new("memory", "Ten minutes of new buyers, 2,048 connections")
            .with(PRODUCT, crowds::memory)
            .once_on_request(),
    ];
    workloads.extend(fair::workloads());
    workloads
}

/// Where a workload names no other number.
const CONNECTIONS: u32 = 512;

pub struct Workload {
    pub name: &'static str,
    pub about: &'static str,
    /// The first is the subject: ratios are its rate over each other's.
    pub contenders: Vec<Contender>,
    /// Set for one so long that it runs only when it is named, and this often.
    pub rounds: Option<u32>,
}

type Turn = Box<dyn for<'a> Fn(&'a Rig) -> LocalBoxFuture<'a, Result<Sample>>>;

pub struct Contender {
    pub name: &'static str,
    pub run: Turn,
}

impl Workload {
    fn new(name: &'static str, about: &'static str) -> Self {
        Self {
            name,
            about,
            contenders: Vec::new(),
            rounds: None,
        }
    }

    fn with(
        mut self,
        name: &'static str,
        turn: impl AsyncFn(&Rig) -> Result<Sample> + Copy + 'static,
    ) -> Self {
        let run: Turn = Box::new(move |rig| Box::pin(async move { turn(rig).await }));
        self.contenders.push(Contender { name, run });
        self
    }

    fn once_on_request(mut self) -> Self {
        self.rounds = Some(1);
        self
    }

    fn answers_to(&self, name: &str) -> bool {
        self.name == name || self.name.split('-').next() == Some(name)
    }
}

pub fn choose(names: &[String], with_peer: bool) -> Result<Vec<Workload>> {
    let mut workloads = all();
    for name in names {
        let known = workloads.iter().any(|workload| workload.answers_to(name));
        ensure!(known, "there is no workload `{name}`\n\n{}", help());
    }
    workloads.retain(|workload| match names {
        [] => workload.rounds.is_none(),
        names => names.iter().any(|name| workload.answers_to(name)),
    });
    for Workload { contenders, .. } in &mut workloads {
        contenders.retain(|contender| with_peer || contender.name != PEER);
    }
    Ok(workloads)
}

pub fn help() -> String {
    let row = |workload: &Workload| {
        let when = workload.rounds.map_or("", |_| " (only when named)");
        format!("  {:12}{}{when}\n", workload.name, workload.about)
    };
    format!("Workloads:\n{}", String::from_iter(all().iter().map(row)))
}
