//! Cancelling in batches. A cancel needs its session's lock, so one at a time they would queue
//! there, in front of the sale's own orders.

use std::sync::Arc;

use common::{
    ids::{OrderSn, SessionId},
    ledger::MAX_ENTRY_ROWS,
    order::OrderRow,
    reply::Refusal,
};
use tokio::sync::{mpsc, oneshot};

use super::close::{Closure, close};
use crate::{
    app::App,
    ledger::{bounded, lock_sessions},
};

const MOST_WAITING: usize = 2 * MAX_ENTRY_ROWS;

pub struct Cancel {
    session: SessionId,
    order: OrderSn,
    done: oneshot::Sender<Result<(), Refusal>>,
}

pub struct Cancels(mpsc::Sender<Cancel>);

impl Cancels {
    /// The receiver is for [`cancel_in_batches`].
    pub fn line() -> (Self, mpsc::Receiver<Cancel>) {
        let (sender, waiting) = mpsc::channel(MOST_WAITING);
        (Self(sender), waiting)
    }

    /// On success the order is no longer unpaid: cancelled, unless something else came first.
    pub async fn submit(&self, order: &OrderRow) -> Result<(), Refusal> {
        let busy = || Refusal::Unavailable("the order cannot be cancelled now; try again".into());
        let (done, outcome) = oneshot::channel();
        let cancel = Cancel {
            session: order.session_id,
            order: order.order_sn,
            done,
        };
        self.0.try_send(cancel).map_err(|_| busy())?;
        outcome.await.map_err(|_| busy())?
    }
}

/// Whatever arrived during one batch goes in the next, so a lone cancel does not wait.
pub async fn cancel_in_batches(app: Arc<App>, mut waiting: mpsc::Receiver<Cancel>) {
    let mut batch = Vec::new();
    while waiting.recv_many(&mut batch, MAX_ENTRY_ROWS).await > 0 {
        let outcome = bounded(commit(&app, &batch)).await.map_err(Refusal::from);
        for cancel in batch.drain(..) {
            cancel.done.send(outcome.clone()).ok();
        }
    }
}

async fn commit(app: &App, batch: &[Cancel]) -> sqlx::Result<()> {
    let (sessions, orders): (Vec<SessionId>, Vec<OrderSn>) =
        batch.iter().map(|it| (it.session, it.order)).unzip();
    let mut ledger = app.pool.begin().await?;
    lock_sessions(&mut ledger, &sessions).await?;
    close(&mut ledger, &orders, Closure::Cancelled, app.currency()).await?;
    ledger.commit().await
}
