//! The bans in force. Postgres keeps them; each instance follows its changes, and adds its own.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use parking_lot::{Mutex, RwLock};
use sqlx::PgPool;

use crate::{ids::BuyerId, ledger::within, service::Life, telemetry::Trouble, time::Millis};

/// Past this, abusive buyers are only limited.
pub const MOST_BANS: usize = 100_000;
const SYNC_EVERY: Duration = Duration::from_millis(300);
const PRUNE_EVERY: Duration = Duration::from_secs(10);
const LEDGER_WAIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Bans {
    automatic_for: Duration,
    until: RwLock<HashMap<BuyerId, Millis>>,
    /// Spares requests the lock while nobody is banned.
    any: AtomicBool,
    /// Imposed here, and not yet in Postgres.
    unsent: Mutex<Vec<(BuyerId, Millis)>>,
    /// The number of the last change read.
    read_to: tokio::sync::Mutex<i64>,
}

impl Bans {
    pub(super) fn start(automatic_for: Duration, ledger: &PgPool, life: &Life) -> Arc<Self> {
        let bans = Arc::new(Self {
            automatic_for,
            ..Self::default()
        });
        life.spawn(bans.clone().keep_in_step(ledger.clone()));
        bans
    }

    pub fn holds(&self, buyer: &BuyerId, now: Millis) -> bool {
        self.any.load(Relaxed) && (self.until.read().get(buyer)).is_some_and(|until| now < *until)
    }

    /// Takes effect here at once, even while Postgres is away.
    pub(super) fn impose(&self, buyer: &BuyerId, now: Millis) {
        let (mut bans, mut unsent) = (self.until.write(), self.unsent.lock());
        let in_force = bans.get(buyer).is_some_and(|until| now < *until);
        if !in_force && bans.len().max(unsent.len()) < MOST_BANS {
            let until = now + self.automatic_for;
            bans.insert(buyer.clone(), until);
            unsent.push((buyer.clone(), until));
            self.any.store(true, Relaxed);
        }
    }

    async fn keep_in_step(self: Arc<Self>, ledger: PgPool) {
        let mut trouble = Trouble::of("sharing bans");
        let mut pruned_at = Instant::now();
        loop {
            trouble.note(self.send(&ledger).await.and(self.refresh(&ledger).await));
            if pruned_at.elapsed() > PRUNE_EVERY {
                pruned_at = Instant::now();
                let (mut bans, now) = (self.until.write(), Millis::now());
                bans.retain(|_, until| now < *until);
                self.any.store(!bans.is_empty(), Relaxed);
            }
            tokio::time::sleep(SYNC_EVERY).await;
        }
    }

    async fn send(&self, ledger: &PgPool) -> sqlx::Result<()> {
        let (buyers, untils): (Vec<BuyerId>, Vec<Millis>) =
            self.unsent.lock().iter().cloned().unzip();
        if buyers.is_empty() {
            return Ok(());
        }
        let insert = sqlx::query(
            "INSERT INTO bans (buyer, until, automatic, change)
             SELECT buyer, max(until), true, (SELECT next_ban_change())
             FROM unnest($1::text[], $2::timestamptz[]) AS new (buyer, until) GROUP BY buyer
             LIMIT greatest($3 - (SELECT count(*) FROM bans WHERE until > now()), 0)
             ON CONFLICT (buyer) DO UPDATE
             SET since = now(), until = excluded.until, automatic = true, note = NULL,
                 change = excluded.change
             WHERE bans.until <= now()",
        );
        let insert = insert.bind(&buyers).bind(untils).bind(MOST_BANS as i64);
        within(LEDGER_WAIT, insert.execute(ledger)).await?;
        self.unsent.lock().drain(..buyers.len());
        tracing::info!(buyers = buyers.len(), "banned for their request rate");
        Ok(())
    }

    /// Reads what has changed. A lifted ban comes as one that has just ended.
    pub async fn refresh(&self, ledger: &PgPool) -> sqlx::Result<()> {
        let mut read_to = self.read_to.lock().await;
        let changes = sqlx::query_as(
            "SELECT buyer, CASE WHEN until > now() THEN until END, change FROM bans WHERE change > $1",
        );
        let changes: Vec<(BuyerId, Option<Millis>, i64)> =
            within(LEDGER_WAIT, changes.bind(*read_to).fetch_all(ledger)).await?;
        // In pieces, so that requests never wait long for the lock.
        for piece in changes.chunks(1000) {
            let mut bans = self.until.write();
            for (buyer, until, change) in piece {
                match until {
                    Some(until) => bans.insert(buyer.clone(), *until),
                    None => bans.remove(buyer),
                };
                *read_to = (*read_to).max(*change);
            }
            self.any.store(!bans.is_empty(), Relaxed);
        }
        Ok(())
    }
}
