//! Turns looks at the gate into the [`View`] that lets requests be refused from memory.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use common::{ids::ItemId, ledger::within, time::Millis};
use fastbloom::AtomicBloomFilter;

use super::LEDGER_WAIT;
use crate::{
    App,
    catalog::{Definition, Live, Phase, View},
    gate::{GateError, Look, WinnersRead},
};

/// One loser in a thousand is taken for a winner, and so costs a trip to Redis.
const FALSE_WINNERS: f64 = 0.001;
/// About 14 MB. With more winners than this, more losers go to Redis.
const MOST_WINNERS: usize = 8_000_000;
const PAID_UP_EVERY: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Viewer {
    looked_at: Option<(Instant, Millis)>,
    stamp: Vec<u8>,
    stock: Arc<HashMap<ItemId, i32>>,
    paid_up: Arc<HashSet<ItemId>>,
    paid_up_at: Option<Instant>,
    winners: Option<Winners>,
}

struct Winners {
    filter: Arc<AtomicBloomFilter>,
    capacity: usize,
    read: WinnersRead,
    stamp: Vec<u8>,
}

impl Viewer {
    pub async fn look(&mut self, app: &App, live: &Live) -> Result<Option<Look>, GateError> {
        let (instant, now) = (Instant::now(), Millis::now());
        let Some(mut look) = app.gate.look(live.session, &self.stamp).await? else {
            return Ok(None);
        };
        live.set_redis_clock(look.now, now);
        self.looked_at = Some((instant, now));
        if let Some(stock) = look.stock.take() {
            let still_sold_out = |item: &&ItemId| stock.get(item).is_some_and(|units| *units <= 0);
            self.paid_up = Arc::new(
                self.paid_up
                    .iter()
                    .filter(still_sold_out)
                    .copied()
                    .collect(),
            );
            self.stock = Arc::new(stock);
            self.stamp.clone_from(&look.stamp);
        }
        Ok(Some(look))
    }

    /// Shows requests the last look, unless the gate is still being rebuilt.
    pub async fn publish(
        &mut self,
        app: &App,
        live: &Live,
        definition: &Definition,
        look: &Look,
        busy: bool,
    ) -> Result<(), GateError> {
        let Some((taken_at, now)) = self.looked_at.filter(|_| look.open) else {
            return Ok(());
        };
        let closed = definition.stopped || definition.phase(now) == Phase::Ended;
        let mut winners = None;
        if !busy {
            self.winners = None;
        } else if closed || self.stock.values().any(|units| *units <= 0) {
            // Read after the stock, so they include everyone who had won by then.
            winners = Some(self.read_winners(app, live, look).await?);
        }
        live.view.store(Some(Arc::new(View {
            taken_at,
            closed,
            stock: self.stock.clone(),
            paid_up: self.paid_up.clone(),
            winners,
        })));
        Ok(())
    }

    async fn read_winners(
        &mut self,
        app: &App,
        live: &Live,
        look: &Look,
    ) -> Result<Arc<AtomicBloomFilter>, GateError> {
        self.winners
            .take_if(|winners| winners.capacity < look.marks.min(MOST_WINNERS));
        let winners = self.winners.get_or_insert_with(|| {
            let capacity = (look.marks * 2).clamp(4096, MOST_WINNERS);
            Winners {
                filter: Arc::new(
                    AtomicBloomFilter::with_false_pos(FALSE_WINNERS).expected_items(capacity),
                ),
                capacity,
                read: WinnersRead::default(),
                stamp: Vec::new(),
            }
        });
        if winners.stamp != look.stamp {
            let insert = |mark| _ = winners.filter.insert_hash(mark);
            app.gate
                .read_winners(live.session, &mut winners.read, insert)
                .await?;
            winners.stamp.clone_from(&look.stamp);
        }
        Ok(winners.filter.clone())
    }

    /// Finds the sold-out items of which no unit can come back. Payments are not in the log.
    /// Each is checked anew, since a refunded unit may be sold again between two looks.
    pub async fn find_paid_up(&mut self, app: &App, busy: bool) -> sqlx::Result<()> {
        if !busy
            || self
                .paid_up_at
                .is_some_and(|at| at.elapsed() < PAID_UP_EVERY)
        {
            return Ok(());
        }
        self.paid_up_at = Some(Instant::now());
        let sold_out = self.stock.iter().filter(|(_, units)| **units <= 0);
        let sold_out: Vec<ItemId> = sold_out.map(|(item, _)| *item).collect();
        if !sold_out.is_empty() {
            let query = sqlx::query_scalar(
                "SELECT item_id FROM stock_view WHERE item_id = ANY ($1) AND paid >= total",
            );
            let found: Vec<ItemId> =
                within(LEDGER_WAIT, query.bind(sold_out).fetch_all(&app.ledger)).await?;
            self.paid_up = Arc::new(found.into_iter().collect());
        }
        Ok(())
    }
}
