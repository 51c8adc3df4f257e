//! One trial: fresh sales, a steady stream of buyers, and a merchandiser who changes prices.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{MissedTickBehavior, interval};

use super::crowd::{Crowd, Offer};
use super::history::decimal;
use super::{Evidence, History, Ledger, Mode, Site, settle};
use crate::wait::Patience;
use crate::{Sale, SaleSpec, now_ms};

const ARRIVAL_EVERY: Duration = Duration::from_millis(40);
/// Few enough that a slow machine slows the crowd down, instead of drowning in it.
const MOST_VISITORS: usize = 24;
const TURN_SECONDS: u32 = 2;
const NEW_PRICE_EVERY: Duration = Duration::from_secs(3);

/// A session to make.
struct Plan {
    mode: Mode,
    /// Also when a lottery is drawn, and a waiting room shuffled.
    starts_in_ms: i64,
    /// The total and the purchase limit of each item.
    items: &'static [(u32, i64)],
}

const fn plan(mode: Mode, starts_in_ms: i64, items: &'static [(u32, i64)]) -> Plan {
    Plan {
        mode,
        starts_in_ms,
        items,
    }
}

/// Scarce items sell out and come back all the time; the plentiful one always has a winner.
const FIRST_COME: [Plan; 2] = [
    plan(Mode::FirstCome, 0, &[(100_000, 20_000), (20, 3)]),
    plan(Mode::FirstCome, 0, &[(8, 1)]),
];
const BY_TURNS: [Plan; 3] = [
    plan(Mode::Lottery, 15_000, &[(8, 1)]),
    plan(Mode::Lottery, 6000, &[(4, 1)]),
    plan(Mode::Queue, 3000, &[(30, 1)]),
];

pub struct Trial {
    crowd: Arc<Crowd>,
    /// Where the shop's feed stood before the trial.
    feed_start: i64,
    stop: oneshot::Sender<()>,
    running: JoinHandle<()>,
}

impl Trial {
    /// Makes its sales and lets the crowd in. The seed decides what each buyer does.
    pub async fn start(site: Site, seed: u64) -> Self {
        Self::start_with(site, seed, FIRST_COME.iter()).await
    }

    /// The same, with lotteries and a waiting room besides. It takes longer to finish.
    pub async fn start_in_all_modes(site: Site, seed: u64) -> Self {
        Self::start_with(site, seed, FIRST_COME.iter().chain(&BY_TURNS)).await
    }

    async fn start_with(site: Site, seed: u64, plans: impl Iterator<Item = &Plan>) -> Self {
        let feed_start = Ledger::feed_head(&site).await;
        let mut offers = Vec::new();
        for plan in plans {
            offers.extend(open_session(&site, plan).await);
        }
        let crowd = Crowd::new(site, offers, seed);
        let (stop, stopped) = oneshot::channel();
        Self {
            running: tokio::spawn(let_in(crowd.clone(), stopped)),
            crowd,
            feed_start,
            stop,
        }
    }

    /// Waits until buyers have heard `won` so many more times.
    pub async fn wait_for_wins(&self, more: usize) {
        let (goal, mut patience) = (self.crowd.wins() + more, Patience::new());
        while self.crowd.wins() < goal {
            assert!(!self.running.is_finished(), "the crowd has failed");
            patience.wait("the crowd wins again").await;
        }
    }

    /// All that the crowd has been told so far.
    pub fn history(&self) -> History {
        self.crowd.history()
    }

    /// Call it once every fault is mended. It sends the crowd home, lets the site settle, and buys
    /// whatever is left.
    pub async fn finish(self) -> Evidence {
        drop(self.stop);
        self.running.await.expect("the crowd does not fail");
        let unsettled = settle::settle(&self.crowd).await;
        Evidence {
            history: self.crowd.history(),
            ledger: Ledger::read(&self.crowd, self.feed_start).await,
            unsettled,
        }
    }
}

async fn open_session(
    site: &Site,
    &Plan {
        mode,
        starts_in_ms,
        items,
    }: &Plan,
) -> Vec<Offer> {
    let now = now_ms();
    let (first_sku, start) = (now * 100, now + starts_in_ms);
    let item = |(sku, &(total, limit)): (i64, &(u32, i64))| {
        let spec = SaleSpec::new(total).sku(sku).item("seckillLimit", limit);
        spec.body()["items"][0].take()
    };
    let session = SaleSpec::new(0).session("startTime", start);
    let session = match mode {
        Mode::FirstCome => session,
        Mode::Lottery => (session
            .session("mode", "lottery")
            .session("reserveStart", now))
        .session("drawTime", start)
        .session("buyWindowSeconds", TURN_SECONDS),
        Mode::Queue => (session.session("mode", "queue")).session("buyWindowSeconds", TURN_SECONDS),
    };
    let mut body = session.body();
    body["items"] = (first_sku..).zip(items).map(item).collect();
    let mut offers = Vec::new();
    for sale in Sale::create(&site.admin, &body).await {
        for instance in &site.seckill {
            sale.wait_until_listed(instance).await;
        }
        let place = sale.sku_id.parse::<i64>().expect("a SKU") - first_sku;
        let (_, limit) = items[place as usize];
        offers.push(Offer { sale, limit, mode });
    }
    offers
}

async fn let_in(crowd: Arc<Crowd>, mut stopped: oneshot::Receiver<()>) {
    let mut visitors = JoinSet::new();
    let mut arrivals = interval(ARRIVAL_EVERY);
    arrivals.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut merchandiser = std::pin::pin!(change_prices(&crowd));
    loop {
        tokio::select! {
            _ = &mut stopped => break,
            () = &mut merchandiser => {}
            Some(visit) = visitors.join_next() => visit.expect("a visit does not fail"),
            _ = arrivals.tick(), if visitors.len() < MOST_VISITORS => {
                let crowd = crowd.clone();
                visitors.spawn(async move { crowd.newcomer(None).visit().await });
            }
        }
    }
    visitors.join_all().await;
}

/// An edit may fail in an outage: buyers go by the listing, whatever it shows.
async fn change_prices(crowd: &Crowd) {
    for (cents, turn) in (1000..).zip(0..) {
        let offer = &crowd.offers[turn % crowd.offers.len()];
        tokio::time::sleep(NEW_PRICE_EVERY).await;
        let path = format!("/admin/items/{}", offer.sale.kill_id);
        let edit = json!({"seckillPrice": decimal(cents)});
        crowd.site.admin.patch(&path, &edit).await;
    }
}
