//! What follows every committed change of a session.

use std::{sync::Arc, time::Duration};

use common::{ids::SessionId, time::Millis};

use crate::{App, catalog::HORIZON, upload};

/// How long a reply waits for the product service. Slower answers are stored when they come.
const DETAILS_WAIT: Duration = Duration::from_millis(300);

/// Waits, briefly, until this instance sells the session as it now is.
pub async fn take_effect(app: &Arc<App>, session: SessionId, wants_details: bool) {
    if wants_details && let Some(products) = app.products.clone() {
        let (ledger, (done, refreshed)) = (app.ledger.clone(), tokio::sync::oneshot::channel());
        app.life.spawn(async move {
            if let Err(error) = upload::refresh_details(&ledger, &products, session).await {
                tracing::warn!(%error, %session, "product details wait for the next upload");
            }
            done.send(()).ok();
        });
        tokio::time::timeout(DETAILS_WAIT, refreshed).await.ok();
    }
    let in_play = sqlx::query_scalar(
        "SELECT revision FROM sessions
         WHERE id = $1 AND NOT deleted AND NOT retired AND start_time < $2",
    );
    let in_play = in_play.bind(session).bind(Millis::now() + HORIZON);
    if let Ok(revision) = in_play.fetch_optional(&app.ledger).await {
        app.catalog.await_revision(session, revision).await;
    }
}
