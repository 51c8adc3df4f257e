//! Whether the gate keeps up with the ledger's log and definitions.

use std::time::Duration;

use common::ids::SessionId;
use sqlx::PgConnection;
use tokio::time::Instant;

use super::{Failure, Kind, Problem};
use crate::{App, catalog::Definition, follower::Head};

const LOOK_EVERY: Duration = Duration::from_millis(50);

/// Gives the gate until `patience` to reach the point where `session` stood when the audit began.
pub(super) async fn out_of_step(
    app: &App,
    ledger: &mut PgConnection,
    session: Head,
    patience: Instant,
) -> Result<Option<Problem>, Failure> {
    let Head {
        id,
        revision,
        log_head,
    } = session;
    let look = loop {
        let lag = match app.gate.look(id, &[]).await? {
            None => Kind::GateBehind.in_session(id, "Redis does not have the session"),
            Some(look) if look.revision < revision => {
                let has = look.revision;
                let message = format!("Redis has revision {has}, the ledger {revision}");
                Kind::StaleDefinition.in_session(id, message)
            }
            Some(look) if look.cursor < log_head || !look.open => {
                let message = format!("Redis has applied {} of {log_head} entries", look.cursor);
                Kind::GateBehind.in_session(id, message)
            }
            Some(look) => break look,
        };
        if Instant::now() >= patience {
            return Ok(Some(lag));
        }
        tokio::time::sleep(LOOK_EVERY).await;
    };
    // Read after the gate, so it cannot rightly be the older of the two.
    let (revision, log_head) = head(ledger, id).await?;
    Ok((look.revision > revision || look.cursor > log_head).then(|| {
        let message = format!(
            "Redis is at entry {} and revision {}, the ledger only at {log_head} and {revision}; \
             was the database restored from a backup?",
            look.cursor, look.revision
        );
        Kind::GateAhead.in_session(id, message)
    }))
}

/// Finds terms that differ under one revision, as after an edit made past the admin API.
pub(super) async fn altered_definition(
    app: &App,
    ledger: &mut PgConnection,
    session: SessionId,
) -> Result<Option<Problem>, Failure> {
    let Some(uploaded) = app.gate.definition(session).await? else {
        return Ok(None);
    };
    let stored = Definition::load(&app.ledger, session).await?;
    // Read last: if it is still the same, no edit came between the two copies.
    let (revision, _) = head(ledger, session).await?;
    let altered = revision == uploaded.revision && terms(&uploaded) != terms(&stored);
    Ok(altered.then(|| {
        let message = format!("Redis and the ledger have different terms as revision {revision}");
        Kind::StaleDefinition.in_session(session, message)
    }))
}

fn terms(sale: &Definition) -> impl PartialEq {
    let items = (sale.items.iter()).map(|it| (it.id, it.price, it.limit, it.random_code.clone()));
    let session = (sale.start_time, sale.end_time, sale.mode, sale.stopped);
    (
        session,
        sale.test,
        sale.rules.clone(),
        Vec::from_iter(items),
    )
}

async fn head(ledger: &mut PgConnection, session: SessionId) -> sqlx::Result<(i64, i64)> {
    sqlx::query_as("SELECT revision, log_head FROM sessions WHERE id = $1")
        .bind(session)
        .fetch_one(ledger)
        .await
}
