//! The sessions in play, as an immutable snapshot that requests read without a lock.

mod definition;
mod eligibility;
mod live;
mod phone;
mod rules;

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use arc_swap::{ArcSwap, Guard};
use common::{
    ids::{SessionId, SkuId},
    reply::Refusal,
};
pub use definition::{Definition, Item, Mode, Phase, random_code};
pub use eligibility::Eligibility;
pub use live::{Live, View};
pub use rules::{LONGEST_QUEUE_TURN, Rules};
use tokio::sync::Notify;

/// Sessions are in play from this long before they open: their start, or a lottery's entries.
pub const HORIZON: Duration = Duration::from_hours(72);

/// One revision of a session, ready to sell.
pub struct Sale {
    pub definition: Arc<Definition>,
    pub live: Arc<Live>,
    places: HashMap<SkuId, usize>,
}

impl Sale {
    pub fn new(definition: Arc<Definition>, live: Arc<Live>) -> Self {
        let places = definition
            .items
            .iter()
            .map(|item| item.sku_id)
            .zip(0..)
            .collect();
        Self {
            definition,
            live,
            places,
        }
    }

    pub fn item(&self, sku: SkuId) -> Option<&Item> {
        self.definition.items.get(*self.places.get(&sku)?)
    }
}

pub type Snapshot = BTreeMap<SessionId, Arc<Sale>>;

#[derive(Default)]
pub struct Catalog {
    snapshot: ArcSwap<Snapshot>,
    loaded: AtomicBool,
    changed: Notify,
    /// Makes the followers' supervisor ask Postgres now.
    pub stale: Notify,
}

impl Catalog {
    /// Refuses until the first load, when an absent item would prove nothing.
    pub fn snapshot(&self) -> Result<Guard<Arc<Snapshot>>, Refusal> {
        if self.is_loaded() {
            Ok(self.snapshot.load())
        } else {
            Err(Refusal::Unavailable(
                "the sales are not loaded yet; try again".into(),
            ))
        }
    }

    pub fn mode(&self, session: SessionId) -> Mode {
        let snapshot = self.snapshot.load();
        (snapshot.get(&session)).map_or(Mode::default(), |sale| sale.definition.mode)
    }

    pub fn is_loaded(&self) -> bool {
        self.loaded.load(Ordering::Acquire)
    }

    pub fn has(&self, session: SessionId) -> bool {
        self.snapshot.load().contains_key(&session)
    }

    pub fn set_loaded(&self) {
        self.loaded.store(true, Ordering::Release);
    }

    /// Installs a session's newest revision, or with `None` removes the session.
    pub fn set(&self, session: SessionId, sale: Option<Arc<Sale>>) {
        self.snapshot.rcu(|snapshot| {
            let mut next = Snapshot::clone(snapshot);
            match &sale {
                Some(sale) => next.insert(session, sale.clone()),
                None => next.remove(&session),
            };
            next
        });
        self.changed.notify_waiters();
    }

    /// After an edit: waits, a second at most, until this instance sells `revision` or a later
    /// one, or with `None` until the session is gone.
    pub async fn await_revision(&self, session: SessionId, revision: Option<i64>) {
        self.stale.notify_one();
        let caught_up = async {
            loop {
                let changed = self.changed.notified();
                let current = self
                    .snapshot
                    .load()
                    .get(&session)
                    .map(|sale| sale.definition.revision);
                if current == revision || revision.is_some() && current > revision {
                    return;
                }
                changed.await;
            }
        };
        tokio::time::timeout(Duration::from_secs(1), caught_up)
            .await
            .ok();
    }
}
