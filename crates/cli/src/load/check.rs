//! Compares what the buyers heard with what the ledger holds.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use common::ids::{KillId, OrderSn};
use common::order::{Bought, OrderStatus};
use common::reply::Reason;
use crowd::{Connection, Endpoint};
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};

use super::progress;
use super::reply::Reply;
use super::sale::Sale;
use super::tally::{Tally, Win};
use crate::buyers::Buyers;
use crate::client::Client;

const CONNECTIONS: usize = 32;
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// How long `/kill/result` may be behind the ledger.
const RESULT_LAG: Duration = Duration::from_millis(500);

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ledger {
    /// Buyers who won, at once or after `pending`.
    pub wins: u64,
    /// Those whose order is in the ledger, under their name.
    pub confirmed: u64,
    /// Those whose order still holds its unit. In a long run, the first ones expire unpaid.
    pub live: u64,
    /// The item's units in live orders, by the ledger's own count.
    pub units: u64,
    /// The same, before the orders were read one by one.
    #[serde(skip)]
    pub units_before: u64,
    pub first_missing: Option<OrderSn>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Order {
    kill_id: KillId,
    member_id: String,
    num: i32,
    status: OrderStatus,
}

/// Follows the undecided buyers up, adds those who won to `tally`, and reads every winner's order.
pub async fn ledger(
    client: &Client,
    storefront: &Arc<Endpoint>,
    sale: &Sale,
    buyers: &Buyers,
    tally: &mut Tally,
) -> Result<Ledger> {
    let units_before = sale.settled(client).await?.in_orders();
    if !tally.undecided.is_empty() {
        tokio::time::sleep(RESULT_LAG).await;
    }
    let path = storefront.path(&format!("/kill/result?killId={}", sale.kill_id));
    let late_wins = ask_each(
        "Pending",
        storefront,
        &tally.undecided,
        |&buyer| (path.clone(), buyers.token(buyer)),
        |&buyer, reply| {
            let order = reply.data::<Bought>()?.order_sn;
            Ok(Some(Win { buyer, order }))
        },
    );
    let late_wins = late_wins.await.context("cannot read /kill/result")?;
    tally.wins.extend(late_wins);

    let shop = Endpoint::resolve(&client.order_url).await?;
    let orders = ask_each(
        "Checking",
        &shop,
        &tally.wins,
        |win| {
            let path = shop.path(&format!("/orders/{}", win.order));
            (path, buyers.token(win.buyer))
        },
        |win, reply| {
            let order: Order = reply.data()?;
            let matches = order.kill_id == sale.kill_id
                && order.member_id == buyers.id(win.buyer)
                && order.num == 1;
            Ok(matches.then_some((win.order, order.status)))
        },
    );
    let mut orders = orders.await.context("cannot read /orders")?;
    orders.sort_unstable_by_key(|(order, _)| *order);
    orders.dedup();
    let is_missing = |order: &OrderSn| orders.binary_search_by_key(order, |(o, _)| *o).is_err();
    Ok(Ledger {
        wins: tally.wins.len() as u64,
        confirmed: orders.len() as u64,
        live: orders.iter().filter(|(_, status)| status.is_live()).count() as u64,
        units: sale.units(client).await?.in_orders(),
        units_before,
        first_missing: tally.wins.iter().map(|win| win.order).find(is_missing),
    })
}

/// GETs a path with a token for each subject, and reads the replies that found something.
async fn ask_each<S, T>(
    what: &'static str,
    endpoint: &Arc<Endpoint>,
    subjects: &[S],
    request: impl Fn(&S) -> (String, String),
    read: impl Fn(&S, Reply) -> Result<Option<T>>,
) -> Result<Vec<T>> {
    let (bar, next) = (progress(what, subjects.len()), AtomicUsize::new(0));
    let askers = (0..CONNECTIONS).map(|_| async {
        let (mut connection, mut found) = (Connection::new(endpoint), Vec::new());
        while let Some(subject) = subjects.get(next.fetch_add(1, Ordering::Relaxed)) {
            let (path, token) = request(subject);
            let read = |reply: Reply| read(subject, reply);
            found.extend(ask(&mut connection, &path, &token, read).await?);
            bar.inc(1);
        }
        anyhow::Ok(found)
    });
    Ok(try_join_all(askers).await?.into_iter().flatten().collect())
}

/// Asks until the answer is final.
async fn ask<T>(
    connection: &mut Connection,
    path: &str,
    token: &str,
    read: impl Fn(Reply) -> Result<Option<T>>,
) -> Result<Option<T>> {
    let start = Instant::now();
    loop {
        let trouble = match connection
            .call("GET", path, token)
            .await
            .and_then(Reply::read)
        {
            Ok(reply) => match reply.reason {
                Reason::Ok | Reason::Won => return read(reply),
                Reason::NotFound => return Ok(None),
                Reason::Pending | Reason::Unavailable | Reason::RateLimited => {
                    reply.msg.into_owned()
                }
                other => bail!("{} ({})", reply.msg, other.name()),
            },
            Err(error) => format!("{error:#}"),
        };
        if start.elapsed() > PATIENCE {
            bail!(trouble);
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}
