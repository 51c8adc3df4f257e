//! Limits, bans, eligibility, lotteries and waiting rooms.

mod bans;
mod limits;
mod lottery;
mod queue;
mod rules;

use e2e::{Reply, Sale, TestApp};
use serde_json::Value;

/// Makes the turns given so far an hour old, and so over; later ones last their full time.
async fn age_turns(app: &TestApp) {
    app.execute(
        "UPDATE sessions SET start_time = start_time - interval '1 hour', revision = revision + 1;
         UPDATE lines SET resumed_at = 'epoch';
         UPDATE turns SET called_at = called_at - interval '1 hour'",
    )
    .await;
}

async fn edit(app: &TestApp, sale: &Sale, changes: Value) -> Reply {
    let path = format!("/admin/sessions/{}", sale.session_id);
    app.admin().patch(&path, &changes).await
}
