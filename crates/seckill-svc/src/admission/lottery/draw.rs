//! Makes the draw, and stores its order in pages.

use std::{ops::Range, time::Instant};

use aws_lc_rs::hmac;
use common::{
    draw::{self, Entry, Hex},
    ids::{BuyerId, ItemId},
};
use sqlx::PgConnection;

use crate::admission::line::Line;

pub(super) const PAGE: i32 = 1000;
const ENTRANTS_A_READ: i32 = 50_000;

/// Gives buyers their entries. Without the salt, nobody can tell whose an entry is.
#[derive(Clone)]
pub(super) struct Mask(hmac::Key);

impl Mask {
    pub fn of(line: &Line) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, &line.salt))
    }

    pub fn entry(&self, buyer: &BuyerId) -> Entry {
        let mut entry = [0; 16];
        entry.copy_from_slice(&hmac::sign(&self.0, buyer.as_str().as_bytes()).as_ref()[..16]);
        Hex(entry)
    }
}

/// Call it in the transaction that holds the line's lock: nobody can enter meanwhile, and the draw
/// is stored whole or not at all.
pub(in crate::admission) async fn draw(ledger: &mut PgConnection, line: &Line) -> sqlx::Result<()> {
    let began = Instant::now();
    let patience = sqlx::query("SET LOCAL idle_in_transaction_session_timeout = '60s'");
    patience.execute(&mut *ledger).await?;

    let (seed, entries) = (Hex(line.seed), read_entries(ledger, line).await?);
    let (outcome, entries) = compute(move || (draw::draw(&seed, &entries), entries)).await?;
    let pages = outcome.order.chunks(PAGE as usize);
    for (page, first_place) in pages.zip((0..).step_by(PAGE as usize)) {
        let numbers: Vec<i32> = page.iter().map(|number| *number as i32).collect();
        let page: Vec<[u8; 16]> = page.iter().map(|number| entries[*number].0).collect();
        sqlx::query(
            "INSERT INTO draw_pages (item_id, first_place, first_lot, numbers, entries)
             VALUES ($1, $2, $3, $4, $5)",
        )
        .bind(line.item_id)
        .bind::<i32>(first_place)
        .bind(draw::lot(&seed, &outcome.entries_hash, &Hex(page[0])).0)
        .bind(numbers)
        .bind(page.as_flattened())
        .execute(&mut *ledger)
        .await?;
    }
    let done =
        "UPDATE lines SET drawn_at = clock_timestamp(), entries_hash = $2 WHERE item_id = $1";
    let done = (sqlx::query(done).bind(line.item_id)).bind(outcome.entries_hash.0);
    done.execute(ledger).await?;
    let millis = began.elapsed().as_millis() as u64;
    tracing::info!(item = line.item_id.0, entries = line.size, millis, "drawn");
    Ok(())
}

/// By the entrants' numbers, which in a lottery have no gaps.
async fn read_entries(ledger: &mut PgConnection, line: &Line) -> sqlx::Result<Vec<Entry>> {
    let mut entries = Vec::with_capacity(line.size as usize);
    for from in (0..line.size).step_by(ENTRANTS_A_READ as usize) {
        let read = sqlx::query_scalar(
            "SELECT ARRAY(SELECT buyer FROM entrants
                          WHERE item_id = $1 AND number >= $2 AND number < $2 + $3 ORDER BY number)",
        );
        let read = read.bind(line.item_id).bind(from).bind(ENTRANTS_A_READ);
        let (buyers, mask): (Vec<BuyerId>, _) =
            (read.fetch_one(&mut *ledger).await?, Mask::of(line));
        let masked = move || Vec::from_iter(buyers.iter().map(|buyer| mask.entry(buyer)));
        entries.extend(compute(masked).await?);
    }
    Ok(entries)
}

/// Keeps long work off the threads that answer buyers.
async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> sqlx::Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|_| sqlx::Error::WorkerCrashed)
}

/// The numbers of the entrants who were drawn for these places.
pub(in crate::admission) async fn numbers_at(
    ledger: &mut PgConnection,
    item: ItemId,
    places: Range<i32>,
) -> sqlx::Result<Vec<i32>> {
    let skipped = places.start % PAGE;
    let read = sqlx::query_scalar(
        "SELECT numbers FROM draw_pages
         WHERE item_id = $1 AND first_place >= $2 AND first_place < $3 ORDER BY first_place",
    );
    let read = read
        .bind(item)
        .bind(places.start - skipped)
        .bind(places.end);
    let pages: Vec<Vec<i32>> = read.fetch_all(ledger).await?;
    let numbers = pages.into_iter().flatten().skip(skipped as usize);
    Ok(numbers.take(places.len()).collect())
}

/// An entry's place in a draw that has been made.
pub(super) async fn place_of(
    ledger: &sqlx::PgPool,
    line: &Line,
    entries_hash: [u8; 32],
    entry: Entry,
) -> sqlx::Result<Option<i32>> {
    let read = sqlx::query_scalar(
        "SELECT first_place + (nullif(position($3 IN entries), 0) - 1) / 16 FROM draw_pages
         WHERE item_id = $1 AND first_lot <= $2 ORDER BY first_lot DESC LIMIT 1",
    );
    let lot = draw::lot(&Hex(line.seed), &Hex(entries_hash), &entry);
    let read = read.bind(line.item_id).bind(lot.0).bind(entry.0);
    Ok(read.fetch_optional(ledger).await?.flatten())
}
