//! How many purchases were answered, and how: counted on every instance, summed through Redis.

mod chart;
mod tally;

use std::{sync::Arc, time::Duration};

use axum::{Router, routing::get};
use common::{ids::SessionId, reply::Reason, telemetry::Trouble, time::Millis};
use futures::future::join_all;
pub use tally::{Outcomes, Tally};

use crate::{App, catalog::Sale, gate::Sample};

#[derive(utoipa::OpenApi)]
#[openapi(paths(chart::chart))]
pub struct Api;

pub fn routes() -> Router<Arc<App>> {
    Router::new().route("/admin/sessions/{id}/traffic", get(chart::chart))
}

/// Counts one answer of `/kill`. `session` is the one that the request named, if it could be read.
pub fn count(app: &App, session: Option<SessionId>, reason: Reason) {
    app.answers.count(reason);
    if let (Some(session), Ok(snapshot)) = (session, app.catalog.snapshot())
        && let Some(sale) = snapshot.get(&session)
    {
        sale.live.answers.count(reason);
    }
}

/// Hands each session's counts to Redis as every second of the clock ends.
pub async fn report(app: Arc<App>) {
    let instance = rand::random();
    let mut trouble = Trouble::of("reporting traffic");
    loop {
        let now = Millis::now().0;
        tokio::time::sleep(Duration::from_millis(1000 - now.rem_euclid(1000) as u64)).await;
        let Ok(snapshot) = app.catalog.snapshot().map(|snapshot| Arc::clone(&snapshot)) else {
            continue;
        };
        let sample = |sale: &Arc<Sale>| {
            let sample = Sample {
                time: Millis(now - now.rem_euclid(1000)),
                instance,
                outcomes: sale.live.answers.take(),
            };
            (!sample.outcomes.is_empty()).then(|| app.gate.add_traffic(sale.live.session, sample))
        };
        // What Redis does not take is dropped: a gap in a chart is better than a false peak.
        for added in join_all(snapshot.values().filter_map(sample)).await {
            trouble.note(added);
        }
    }
}
