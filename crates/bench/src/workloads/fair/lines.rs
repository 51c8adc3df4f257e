//! Lotteries and waiting rooms as the workloads need them, and the time that a draw takes.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use common::draw::Draw;
use common::time::Millis;
use reqwest::Method;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::time::sleep;

use crate::contenders::{Product, Seller};
use crate::rig::{DATABASE, Rig, output, program};
use crate::sample::Sample;

const ENTRIES: u32 = 1_000_000;
const FAR_OFF: Duration = Duration::from_mins(30);
/// An edit is on every instance within this time.
const EDIT_WAIT: Duration = Duration::from_secs(1);
const DRAW_TO_START: Duration = Duration::from_secs(2);
const DRAW_WAIT: Duration = Duration::from_mins(2);

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    FirstCome,
    Lottery,
    Queue,
}

/// One item that buyers may enter for, but not yet buy.
pub struct Sale {
    mode: Mode,
    pub kill_id: String,
    /// What buys it.
    pub path: String,
}

impl Sale {
    pub async fn announce(product: &Product<'_>, mode: Mode, stock: u32) -> Result<Self> {
        let mut session = Product::session(1, stock);
        session["mode"] = json!(mode);
        session["startTime"] = json!(Millis::now() + FAR_OFF);
        if mode == Mode::Lottery {
            session["reserveStart"] = json!(Millis::now() - FAR_OFF);
            session["drawTime"] = session["startTime"].clone();
        }
        let path = product.open_session(&session).await?.pop();
        let path = path.context("the session has no item")?;
        let kill_id = path
            .split(['=', '&'])
            .nth(1)
            .context("no killId")?
            .to_owned();
        Ok(Self {
            mode,
            kill_id,
            path,
        })
    }

    pub fn entry_path(&self) -> Option<String> {
        match self.mode {
            Mode::FirstCome => None,
            Mode::Lottery => Some(format!("/reservations?killId={}", self.kill_id)),
            Mode::Queue => Some(format!("/queue?killId={}", self.kill_id)),
        }
    }

    /// Draws, in a lottery, and returns a start that is a moment away.
    pub async fn start_soon(&self, product: &Product<'_>) -> Result<Millis> {
        if self.mode == Mode::Lottery {
            let start = self.await_draw_time(product).await? + DRAW_TO_START;
            self.await_draw(product).await?;
            return Ok(start);
        }
        let start = Millis::now() + EDIT_WAIT;
        self.edit(product, json!({"startTime": start})).await?;
        Ok(start)
    }

    /// Brings the draw forward, and the start with it, and returns at that time.
    async fn await_draw_time(&self, product: &Product<'_>) -> Result<Millis> {
        let draw = Millis::now() + EDIT_WAIT;
        let times = json!({"drawTime": draw, "startTime": draw + DRAW_TO_START});
        self.edit(product, times).await?;
        sleep(draw.since(Millis::now())).await;
        Ok(draw)
    }

    async fn await_draw(&self, product: &Product<'_>) -> Result<()> {
        let path = format!("/draws/{}", self.kill_id);
        let began = Instant::now();
        while product.admin.get::<Draw>(&path).await?.seed.is_none() {
            ensure!(began.elapsed() < DRAW_WAIT, "the draw is not made");
            sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    }

    async fn edit(&self, product: &Product<'_>, changes: Value) -> Result<()> {
        let session = self.kill_id.split('-').next().unwrap_or_default();
        let path = format!("/admin/sessions/{session}");
        let edit = product.admin.request(Method::PATCH, &path).json(&changes);
        product.admin.send(edit).await.map(drop)
    }

    /// Entries of accounts that never call, written straight into the ledger.
    pub async fn add_entries(&self, rig: &Rig, count: u32) -> Result<()> {
        let add = sqlx::query(
            "WITH line AS (UPDATE lines SET size = $1 RETURNING item_id)
             INSERT INTO entrants SELECT item_id, n, 'absent-' || n * 6180339887 % 10000000000
             FROM line, generate_series(0, $1 - 1) n",
        );
        let mut ledger = rig.connect(DATABASE).await?;
        add.bind(count.cast_signed()).execute(&mut ledger).await?;
        Ok(())
    }
}

/// Entries a second, from `drawTime` until an instance shows the result.
pub async fn draw(rig: &Rig) -> Result<Sample> {
    let (product, entries) = (Product::start(rig).await?, rig.shrunk(ENTRIES));
    let sale = Sale::announce(&product, Mode::Lottery, 1000).await?;
    sale.add_entries(rig, entries).await?;
    sale.await_draw_time(&product).await?;
    let (meter, began) = (product.meter()?, Instant::now());
    sale.await_draw(&product).await?;
    let seconds = began.elapsed().as_secs_f64();
    let sample = Sample::new(&meter, entries.into(), seconds, [seconds * 1e3; 2]);

    let (mut verify, began) = (Command::new(program("seckill")?), Instant::now());
    verify.env_clear().envs(&product.env);
    output(verify.args(["verify-draw", &sale.kill_id])).await?;
    Ok(sample.note("ms to verify", began.elapsed().as_secs_f64() * 1e3))
}
