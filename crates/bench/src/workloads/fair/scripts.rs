//! A hundred scripts against ten thousand people, for a hundred units, in each mode.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use common::reply::Reason;
use common::time::Millis;
use crowd::{Connection, Endpoint};
use futures::future::try_join_all;
use hdrhistogram::Histogram;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::lines::{Mode, Sale};
use crate::contenders::{Product, Seller};
use crate::rig::Rig;
use crate::sample::{Sample, percentiles};

const SCRIPTS: u32 = 100;
const PEOPLE: u32 = 10_000;
const STOCK: u32 = 100;
const CLICKS_WITHIN: Duration = Duration::from_secs(2);
const PEOPLES_CONNECTIONS: usize = 512;
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// Long enough for a missed turn to pass on.
const PATIENCE: Duration = Duration::from_secs(150);

/// The scripts are the first to enter, and begin at the very start, with full buckets.
pub async fn race(rig: &Rig, mode: Mode) -> Result<Sample> {
    let [scripts, people, stock] = [SCRIPTS, PEOPLE, STOCK].map(|size| rig.shrunk(size));
    let product = Product::start(rig).await?;
    let race = Race {
        sale: Sale::announce(&product, mode, stock).await?,
        endpoint: Endpoint::resolve(product.url()).await?,
        idle: RefCell::default(),
        lanes: Semaphore::new(PEOPLES_CONNECTIONS),
        latency: RefCell::new(Histogram::new(3)?),
        over: Cell::new(false),
        mode,
    };
    let enter = async |number| race.enter(rig.buyers.token(number)).await;
    let mut accounts = try_join_all((0..scripts + people).map(enter)).await?;
    let connect = (0..scripts).map(|_| Connection::opened(&race.endpoint));
    let connections = try_join_all(connect).await?;

    let start = race.sale.start_soon(&product).await?;
    sleep(start.since(Millis::now())).await;
    let (meter, start) = (product.meter()?, Instant::now());
    race.latency.borrow_mut().reset();
    let persons = (0..).zip(accounts.split_off(scripts as usize));
    let persons = persons.map(|(nth, it)| race.person(it, start + CLICKS_WITHIN * nth / people));
    let persons = async {
        let wins = timeout(PATIENCE, try_join_all(persons)).await;
        race.over.set(true);
        wins.context("the people are still waiting")?
    };
    let bots = accounts.into_iter().zip(connections);
    let bots = try_join_all(bots.map(|(account, connection)| race.script(account, connection)));
    let (bots, persons) = tokio::try_join!(bots, persons)?;

    let latency = race.latency.borrow().clone();
    let seconds = start.elapsed().as_secs_f64();
    let sample = Sample::new(&meter, latency.len(), seconds, percentiles(&latency));
    let [by_scripts, by_people] = [bots, persons].map(|won| won.iter().filter(|it| **it).count());
    let (wins, orders) = ((by_scripts + by_people) as u64, product.orders().await?);
    ensure!(
        wins == orders && orders == u64::from(stock),
        "{wins} wins and {orders} orders for {stock} units"
    );
    let (by_scripts, share) = (
        by_scripts as f64,
        f64::from(scripts) / f64::from(scripts + people),
    );
    // Chance goes past this less than once in 10,000 sales.
    let expected = share * f64::from(stock);
    ensure!(
        mode == Mode::FirstCome || by_scripts <= expected + 4.0 * expected.sqrt() + 2.0,
        "the scripts won {by_scripts} of {stock} units"
    );
    Ok(sample
        .note("scripts' % of wins", 100.0 * by_scripts / f64::from(stock))
        .note("scripts' % of accounts", 100.0 * share))
}

struct Race {
    mode: Mode,
    sale: Sale,
    endpoint: Arc<Endpoint>,
    /// The people's connections.
    idle: RefCell<Vec<Connection>>,
    lanes: Semaphore,
    latency: RefCell<Histogram<u64>>,
    over: Cell<bool>,
}

#[derive(Default)]
struct Account {
    token: String,
    ticket: String,
    pass: Option<String>,
}

#[derive(Deserialize)]
struct Reply {
    reason: Reason,
    data: Value,
}

enum Step {
    Won,
    Lost,
    Again(Duration),
}

impl Race {
    async fn enter(&self, token: String) -> Result<Account> {
        let mut account = Account {
            token,
            ..Account::default()
        };
        if let Some(path) = self.sale.entry_path() {
            let reply = self.call_as_person(&path, &account).await?;
            ensure!(reply.reason == Reason::Ok, "entering: {:?}", reply.reason);
            account.hear(reply)?;
        }
        Ok(account)
    }

    /// Clicks once. In a waiting room the page then asks as often as it is told to.
    async fn person(&self, mut account: Account, clicks_at: Instant) -> Result<bool> {
        sleep_until(clicks_at).await;
        loop {
            let reply = self.call_as_person(&self.path(&account), &account).await?;
            match account.hear(reply)? {
                Step::Again(pause) => sleep(pause).await,
                end => return Ok(matches!(end, Step::Won)),
            }
        }
    }

    async fn script(&self, mut account: Account, mut connection: Connection) -> Result<bool> {
        let mut has_won = false;
        while !self.over.get() {
            let reply = self
                .call(&mut connection, &self.path(&account), &account)
                .await?;
            has_won |= matches!(account.hear(reply)?, Step::Won);
        }
        Ok(has_won)
    }

    fn path(&self, account: &Account) -> String {
        let Sale { kill_id, path, .. } = &self.sale;
        match (&account.pass, self.mode) {
            (Some(pass), _) => format!("{path}&pass={pass}"),
            (None, Mode::Queue) => format!("/queue?killId={kill_id}&ticket={}", account.ticket),
            (None, _) => path.clone(),
        }
    }

    async fn call_as_person(&self, path: &str, account: &Account) -> Result<Reply> {
        let _lane = self.lanes.acquire().await?;
        let idle = self.idle.borrow_mut().pop();
        let mut connection = idle.unwrap_or_else(|| Connection::new(&self.endpoint));
        let reply = self.call(&mut connection, path, account).await;
        self.idle.borrow_mut().push(connection);
        reply
    }

    async fn call(
        &self,
        connection: &mut Connection,
        path: &str,
        account: &Account,
    ) -> Result<Reply> {
        let sent = Instant::now();
        let response = connection.call("POST", path, &account.token).await?;
        (self.latency.borrow_mut()).record(sent.elapsed().as_micros() as u64)?;
        Ok(serde_json::from_slice(response.body)?)
    }
}

impl Account {
    fn hear(&mut self, Reply { reason, data }: Reply) -> Result<Step> {
        Ok(match reason {
            Reason::Won | Reason::AlreadyBought => Step::Won,
            Reason::SoldOut | Reason::NotAdmitted | Reason::Banned => Step::Lost,
            Reason::Ok => {
                self.ticket = data["ticket"].as_str().unwrap_or_default().to_owned();
                self.pass = data["pass"].as_str().map(str::to_owned);
                Step::Again(Duration::from_millis(
                    data["retryAfterMs"].as_u64().unwrap_or(0),
                ))
            }
            Reason::NotStarted | Reason::Pending | Reason::RateLimited | Reason::Unavailable => {
                Step::Again(RETRY_PAUSE)
            }
            other => bail!("a buyer heard {}", other.name()),
        })
    }
}
