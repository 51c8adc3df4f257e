//! An item's line, as Postgres keeps it; the table explains each field.

use common::{ids::ItemId, time::Millis};
use sqlx::{PgPool, Postgres, Transaction};

use crate::catalog::Definition;

#[derive(Clone, sqlx::FromRow)]
pub(super) struct Line {
    pub item_id: ItemId,
    pub seed: [u8; 32],
    pub salt: [u8; 32],
    pub size: i32,
    pub shuffled: Option<i32>,
    pub drawn_at: Option<Millis>,
    pub entries_hash: Option<[u8; 32]>,
    pub called: i32,
    pub open_from: i32,
    pub resumed_at: Millis,
    pub flowed_to: Millis,
}

impl Line {
    /// No open turn counts from before this.
    pub fn clock_starts(&self, definition: &Definition) -> Millis {
        definition.start_time.max(self.resumed_at)
    }

    /// When the early entrants are put in their random order.
    pub fn shuffle_time(definition: &Definition) -> Millis {
        definition.rules.draw_time.unwrap_or(definition.start_time)
    }
}

/// A line grows from nothing to a million rows in minutes, faster than its statistics do.
pub(super) async fn begin(ledger: &PgPool) -> sqlx::Result<Transaction<'static, Postgres>> {
    let by_index = "BEGIN; SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; \
                    SET LOCAL enable_mergejoin = off";
    ledger.begin_with(by_index).await
}
