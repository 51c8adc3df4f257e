//! The busiest items and buyers right now: sampled on every instance, summed through Redis.

mod sampler;

use std::{cmp::Reverse, collections::HashMap, hash::Hash, sync::Arc, time::Duration};

use axum::extract::State;
use common::{
    ids::{BuyerId, KillId},
    reply::{Refusal, Reply},
    telemetry::Trouble,
    time::Millis,
};
pub use sampler::Sampler;
use sampler::{Counts, TOP};
use serde::{Deserialize, Serialize};

use crate::App;

const REPORT_EVERY: Duration = Duration::from_secs(1);
const WINDOW: Duration = Duration::from_secs(5);

/// What one instance saw in the second before `time`.
#[derive(Serialize, Deserialize)]
struct Report {
    time: Millis,
    counts: Counts,
}

pub async fn report(app: Arc<App>) {
    let mut trouble = Trouble::of("reporting hot spots");
    loop {
        tokio::time::sleep(REPORT_EVERY).await;
        let (time, counts) = (Millis::now(), app.hot_spots.take());
        if !(counts.buyers.is_empty() && counts.items.is_empty()) {
            trouble.note(app.gate.add_hot_spots(&Report { time, counts }).await);
        }
    }
}

#[derive(Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct HotSpots {
    window_ms: u64,
    items: Vec<HotItem>,
    buyers: Vec<HotBuyer>,
}

#[derive(Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
struct HotItem {
    kill_id: KillId,
    per_second: f64,
}

#[derive(Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
struct HotBuyer {
    member_id: BuyerId,
    per_second: f64,
    banned: bool,
}

/// The busiest items and buyers of the last five seconds, over all instances. Rates are estimates.
#[utoipa::path(get, path = "/admin/hotspots", tag = "Admin", security(("admin" = [])),
    responses((status = 200, description = "The busiest first", body = Reply<HotSpots>)))]
pub async fn show_hot_spots(
    State(app): State<Arc<App>>,
) -> Result<Reply<'static, HotSpots>, Refusal> {
    let (reports, now): (Vec<Report>, _) = (app.gate.hot_spots().await?, Millis::now());
    let recent = (reports.into_iter()).filter(|report| now.since(report.time) < WINDOW);
    let (items, buyers) = (recent.map(|it| (it.counts.items, it.counts.buyers))).unzip();
    let item = |(kill_id, per_second)| HotItem {
        kill_id,
        per_second,
    };
    let buyer = |(member_id, per_second)| HotBuyer {
        banned: app.verifier.bans.holds(&member_id, now),
        member_id,
        per_second,
    };
    Ok(Reply::ok(HotSpots {
        window_ms: WINDOW.as_millis() as u64,
        items: busiest(items).map(item).collect(),
        buyers: busiest(buyers).map(buyer).collect(),
    }))
}

fn busiest<T: Ord + Hash>(counts: Vec<HashMap<T, u64>>) -> impl Iterator<Item = (T, f64)> {
    let mut sums = HashMap::<T, u64>::new();
    for (name, count) in counts.into_iter().flatten() {
        *sums.entry(name).or_default() += count;
    }
    let mut ranked: Vec<_> = (sums.into_iter().map(|(name, sum)| (Reverse(sum), name))).collect();
    ranked.sort_unstable();
    let rate = |(Reverse(sum), name)| (name, sum as f64 / WINDOW.as_secs_f64());
    ranked.into_iter().take(TOP).map(rate)
}
