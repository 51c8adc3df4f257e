//! Turning holds from the queue into orders: `consume` gathers what is waiting, `store` decides
//! it in one transaction by the rules in `judge`, and `reply` tells the publishers.

mod acks;
mod consume;
mod copy;
mod decider;
mod judge;
mod message;
mod progress;
mod reply;
mod store;

use std::{sync::Arc, time::Duration};

use common::{broker::Broker, service::Life};
pub use decider::CONNECTION_NAME;
pub use progress::Progress;
use sqlx::PgPool;

pub fn start(broker: Broker, pool: &PgPool, pay_window: Duration, life: &Life) -> Arc<Progress> {
    let progress = Arc::new(Progress::default());
    let decider = decider::Decider::new(pool, pay_window);
    life.spawn_to_finish(consume::run(
        broker,
        decider,
        progress.clone(),
        life.clone(),
    ));
    let watched = progress.clone();
    // Only the start waits for the broker: payments must still arrive while it is away.
    life.ready_when("not consuming from RabbitMQ yet", move || {
        watched.has_consumed()
    });
    progress
}
