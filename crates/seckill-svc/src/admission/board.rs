//! An instance's copy of a session's lines and their turns.

use std::{collections::HashMap, sync::Arc};

use common::{
    ids::{BuyerId, ItemId},
    ledger::within,
    reply::Refusal,
    telemetry::Trouble,
    time::Millis,
};
use parking_lot::RwLock;
use sqlx::PgPool;
use tokio::sync::Mutex;

use super::{LEDGER_WAIT, line::Line, turns};
use crate::{
    App,
    catalog::{Definition, Live, Mode},
};

const TURNS_A_READ: i32 = 100_000;

pub struct Board {
    lines: RwLock<HashMap<ItemId, Standing>>,
    /// Held by the one task that gives this session's turns.
    tending: Arc<Mutex<Trouble>>,
}

impl Default for Board {
    fn default() -> Self {
        Self {
            lines: RwLock::default(),
            tending: Arc::new(Mutex::new(Trouble::of("giving turns"))),
        }
    }
}

/// A line and the turns up to its `called`. They grow with the stock, not with the crowd.
pub(super) struct Standing {
    pub line: Line,
    /// A lottery keeps every turn, for the sake of a winner's retry; a queue only the open ones.
    turns: HashMap<BuyerId, Turn>,
}

#[derive(Clone, Copy)]
struct Turn {
    place: i32,
    called_at: Millis,
}

impl Standing {
    /// When the buyer's turn ends, or a time in the past if it has.
    pub fn turn_end(&self, definition: &Definition, buyer: &BuyerId) -> Option<Millis> {
        let turn = self.turns.get(buyer)?;
        if turn.place < self.line.open_from {
            return Some(turn.called_at);
        }
        let from = turn.called_at.max(self.line.clock_starts(definition));
        Some((from + definition.rules.turn(definition.mode)).min(definition.end_time))
    }
}

impl Board {
    pub(super) fn read<T>(
        &self,
        item: ItemId,
        look: impl FnOnce(&Standing) -> T,
    ) -> Result<T, Refusal> {
        let not_loaded = || Refusal::Unavailable("the line is not loaded yet; try again".into());
        (self.lines.read().get(&item).map(look)).ok_or_else(not_loaded)
    }

    async fn update(&self, ledger: &PgPool, mode: Mode, line: Line) -> sqlx::Result<()> {
        let item = line.item_id;
        let known = self.read(item, |known| known.line.called).unwrap_or(0);
        let first = match mode {
            Mode::Queue => known.max(line.open_from),
            _ => known,
        };
        let mut turns: Vec<(BuyerId, i32, Millis)> = Vec::new();
        for from in (first..line.called).step_by(TURNS_A_READ as usize) {
            let read = sqlx::query_as(
                "SELECT buyer, place, called_at FROM turns
                 WHERE item_id = $1 AND place >= $2 AND place < $3 ORDER BY place",
            );
            let until = line.called.min(from.saturating_add(TURNS_A_READ));
            let read = read.bind(item).bind(from).bind(until);
            turns.extend(within(LEDGER_WAIT, read.fetch_all(ledger)).await?);
        }

        let mut lines = self.lines.write();
        let standing = lines.entry(item).or_insert_with(|| Standing {
            line: line.clone(),
            turns: HashMap::new(),
        });
        if mode == Mode::Queue && line.open_from > standing.line.open_from {
            (standing.turns).retain(|_, turn| turn.place >= line.open_from);
        }
        let turn = |(buyer, place, called_at)| (buyer, Turn { place, called_at });
        standing.turns.extend(turns.into_iter().map(turn));
        standing.line = line;
        Ok(())
    }
}

/// The follower's duty in a lottery or a waiting room: reads the lines, and sees to their turns.
pub async fn follow(
    app: &Arc<App>,
    live: &Arc<Live>,
    definition: &Arc<Definition>,
) -> sqlx::Result<()> {
    if definition.mode == Mode::FirstCome {
        return Ok(());
    }
    if definition.mode == Mode::Queue {
        app.admission.pass_keys.refresh(&app.ledger).await?;
    }
    let items: Vec<ItemId> = definition.items.iter().map(|item| item.id).collect();
    let mut due = Vec::new();
    for line in within(LEDGER_WAIT, read_or_make(&app.ledger, &items)).await? {
        if turns::are_due(&line, definition, Millis::now()) {
            due.push(line.clone());
        }
        (live.board.update(&app.ledger, definition.mode, line)).await?;
    }

    // In a task of its own, since a draw takes seconds.
    if !due.is_empty()
        && let Ok(mut trouble) = live.board.tending.clone().try_lock_owned()
    {
        let (app, definition) = (app.clone(), definition.clone());
        app.life.clone().spawn(async move {
            for line in due {
                trouble.note(turns::tend(&app, &definition, &line).await);
            }
        });
    }
    Ok(())
}

async fn read_or_make(ledger: &PgPool, items: &[ItemId]) -> sqlx::Result<Vec<Line>> {
    let read = || sqlx::query_as("SELECT * FROM lines WHERE item_id = ANY ($1)").bind(items);
    let lines = read().fetch_all(ledger).await?;
    if lines.len() == items.len() {
        return Ok(lines);
    }
    let secrets = || -> Vec<[u8; 32]> { items.iter().map(|_| rand::random()).collect() };
    let make = sqlx::query(
        "INSERT INTO lines (item_id, seed, salt)
         SELECT * FROM unnest($1::integer[], $2::bytea[], $3::bytea[]) ORDER BY 1
         ON CONFLICT DO NOTHING",
    );
    let make = make.bind(items).bind(secrets()).bind(secrets());
    make.execute(ledger).await?;
    read().fetch_all(ledger).await
}
