//! Joining a line. Whoever comes while one transaction is out shares the next, and everyone is
//! answered only after the commit, so an acknowledged entry is never lost.

use std::collections::HashMap;

use common::{
    ids::{BuyerId, ItemId},
    ledger::within,
    reply::Refusal,
    service::Life,
    time::Millis,
};
use futures::{StreamExt, stream};
use sqlx::PgPool;
use tokio::sync::{mpsc, oneshot};

use super::{LEDGER_WAIT, line};

const MOST_IN_A_BATCH: usize = 2000;
const LINES_AT_ONCE: usize = 4;

pub struct Joiner(mpsc::Sender<Waiting>);

pub(super) struct Join {
    pub item: ItemId,
    pub buyer: BuyerId,
    /// A waiting room's start, after which buyers follow in order. A lottery has no latecomers.
    pub in_order_from: Option<Millis>,
    /// A number whose turn was missed. If it is still the buyer's, the buyer goes to the back.
    pub missed: Option<i32>,
}

type Waiting = (Join, oneshot::Sender<Result<i32, Refusal>>);

impl Joiner {
    pub fn start(ledger: &PgPool, most_waiting: u32, life: &Life) -> Self {
        let (sender, receiver) = mpsc::channel(most_waiting as usize);
        life.spawn(run(ledger.clone(), receiver));
        Self(sender)
    }

    /// The buyer's number: the same every time.
    pub(super) async fn join(&self, join: Join) -> Result<i32, Refusal> {
        let busy = || Refusal::Unavailable("too many are joining; try again".into());
        let (sender, number) = oneshot::channel();
        self.0.try_send((join, sender)).map_err(|_| busy())?;
        number.await.map_err(|_| busy())?
    }
}

async fn run(ledger: PgPool, mut receiver: mpsc::Receiver<Waiting>) {
    let mut batch = Vec::new();
    while receiver.recv_many(&mut batch, MOST_IN_A_BATCH).await > 0 {
        let mut lines = HashMap::<_, Vec<Waiting>>::new();
        for waiting in batch.drain(..) {
            let line = (waiting.0.item, waiting.0.in_order_from);
            lines.entry(line).or_default().push(waiting);
        }
        let serve = |(line, waiting)| serve(&ledger, line, waiting);
        (stream::iter(lines).for_each_concurrent(LINES_AT_ONCE, serve)).await;
    }
}

async fn serve(ledger: &PgPool, line: (ItemId, Option<Millis>), waiting: Vec<Waiting>) {
    let numbers = within(LEDGER_WAIT, enter(ledger, line, &waiting)).await;
    let numbers = numbers.map_err(Refusal::from);
    for (join, sender) in waiting {
        let number = match &numbers {
            Ok(numbers) => numbers.get(&join.buyer).copied().ok_or(Refusal::Ended),
            Err(refusal) => Err(refusal.clone()),
        };
        // The client may have hung up, and finds its number when it asks again.
        sender.send(number).ok();
    }
}

/// Returns everyone's number, except for those who came too late for a draw.
async fn enter(
    ledger: &PgPool,
    (item, in_order_from): (ItemId, Option<Millis>),
    waiting: &[Waiting],
) -> sqlx::Result<HashMap<BuyerId, i32>> {
    let mut ledger = line::begin(ledger).await?;
    // The start may have been postponed since this instance read it.
    let lock = sqlx::query_as(
        "UPDATE lines SET shuffled = coalesce(shuffled, CASE WHEN now() >= $2 AND now() >= (
             SELECT start_time FROM sessions s JOIN items i ON i.session_id = s.id WHERE i.id = $1
         ) THEN size END)
         WHERE item_id = $1 RETURNING size, drawn_at IS NOT NULL",
    );
    let lock = lock.bind(item).bind(in_order_from);
    let (size, is_drawn): (i32, bool) = lock.fetch_one(&mut *ledger).await?;

    let buyers: Vec<&BuyerId> = waiting.iter().map(|(join, _)| &join.buyer).collect();
    let known = sqlx::query_as(
        "SELECT e.* FROM unnest($2::text[]) AS asking, LATERAL (
             SELECT buyer, number FROM entrants WHERE item_id = $1 AND buyer = asking LIMIT 1) e",
    );
    let known = known
        .bind(item)
        .bind(buyers)
        .fetch_all(&mut *ledger)
        .await?;
    let mut numbers: HashMap<BuyerId, i32> = known.into_iter().collect();

    let mut new = Vec::new();
    for (join, _) in waiting {
        let number = numbers.get(&join.buyer).copied();
        if !is_drawn && (number.is_none() || number == join.missed) {
            numbers.insert(join.buyer.clone(), size + new.len() as i32);
            new.push(&join.buyer);
        }
    }
    if !new.is_empty() {
        let add = sqlx::query(
            "WITH added AS (
                 INSERT INTO entrants (item_id, number, buyer)
                 SELECT $1, $2 + nth - 1, buyer
                 FROM unnest($3::text[]) WITH ORDINALITY AS new (buyer, nth)
                 ON CONFLICT (item_id, buyer) DO UPDATE SET number = excluded.number)
             UPDATE lines SET size = size + cardinality($3) WHERE item_id = $1",
        );
        (add.bind(item).bind(size).bind(new).execute(&mut *ledger)).await?;
    }
    ledger.commit().await?;
    Ok(numbers)
}
