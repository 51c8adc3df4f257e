//! `GET /admin/sessions/{id}/traffic`: a session's purchases second by second.

use std::sync::Arc;

use axum::extract::State;
use common::{
    http::{Path, Query},
    ids::SessionId,
    reply::{Refusal, Reply},
    time::Millis,
};
use serde::{Deserialize, Serialize};

use super::Outcomes;
use crate::App;

const DEFAULT_SECONDS: i64 = 60;
const MAX_SECONDS: i64 = 600;
/// How long after its end every instance has reported a second.
const SETTLED_MS: i64 = 250;

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Window {
    /// How many seconds: 1 to 600, by default 60.
    #[param(minimum = 1, maximum = 600)]
    seconds: Option<i64>,
    /// Epoch milliseconds of the window's end; by default, and at most, now.
    until: Option<u64>,
}

#[derive(Serialize, utoipa::ToSchema)]
#[schema(as = TrafficSecond)]
pub(super) struct Second {
    /// When the second began.
    time: Millis,
    requests: u64,
    /// Requests by the `reason` of their answer.
    #[schema(value_type = HashMap<String, u64>)]
    outcomes: Outcomes,
}

/// The answers of `/kill` in each second, summed over all instances, oldest first.
#[utoipa::path(get, path = "/admin/sessions/{id}/traffic", tag = "Admin",
    params(("id" = SessionId, Path), Window), security(("admin" = [])),
    responses((status = 200, description = "Every second of the window", body = Reply<Vec<Second>>)))]
pub(super) async fn chart(
    State(app): State<Arc<App>>,
    Path(session): Path<SessionId>,
    Query(window): Query<Window>,
) -> Result<Reply<'static, Vec<Second>>, Refusal> {
    let length = window.seconds.unwrap_or(DEFAULT_SECONDS);
    if !(1..=MAX_SECONDS).contains(&length) {
        return Err(Refusal::field(
            "seconds",
            format!("must be from 1 to {MAX_SECONDS}"),
        ));
    }
    let settled = Millis::now().0 - SETTLED_MS;
    let until = window.until.and_then(|until| i64::try_from(until).ok());
    let end = until.map_or(settled, |until| until.min(settled)) / 1000;
    let (from, until) = (Millis((end - length) * 1000), Millis(end * 1000));

    let quiet = |second| Second {
        time: Millis(second * 1000),
        requests: 0,
        outcomes: Outcomes::new(),
    };
    let mut seconds: Vec<Second> = (end - length..end).map(quiet).collect();
    for sample in app.gate.traffic(session, from, until).await? {
        let Some(second) = seconds.get_mut(sample.time.since(from).as_secs() as usize) else {
            continue;
        };
        for (reason, count) in sample.outcomes {
            second.requests += count;
            *second.outcomes.entry(reason).or_default() += count;
        }
    }
    Ok(Reply::ok(seconds))
}
