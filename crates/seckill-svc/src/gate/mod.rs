//! The gate: each session's stock in Redis, which keeps the crowd away from the ledger.
//!
//! It only ever follows the ledger's log, so a wrong figure here costs work, never a promise.
//! Two scripts change stock: `grant.lua` and `apply.lua`.

mod address;
mod apply;
mod connection;
mod definitions;
mod grant;
mod holds;
mod hotspots;
mod inspect;
mod keys;
mod lock;
mod look;
mod placeholder;
mod script;
mod sentinel;
mod stock;
mod traffic;

use std::sync::Arc;

pub use apply::{Applied, Page};
use common::service::Life;
pub use connection::GateError;
pub use grant::{Ask, Granting, Outcome};
pub use inspect::{Inspection, Settled};
pub use look::{Look, WinnersRead};
pub use placeholder::mark;
pub use traffic::Sample;

use crate::Settings;

pub struct Gate {
    redis: Arc<connection::Redis>,
    keys: keys::Keys,
}

impl Gate {
    pub fn start(settings: &Settings, life: &Life) -> anyhow::Result<Self> {
        let address = address::Address::parse(settings.redis_url.expose())?;
        Ok(Self {
            redis: connection::Redis::start(address, life),
            keys: keys::Keys::new(settings.shared.namespace.as_deref()),
        })
    }
}
