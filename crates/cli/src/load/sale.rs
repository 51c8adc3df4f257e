//! The test session that a run buys from.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use common::ids::KillId;
use common::time::Millis;
use serde::Deserialize;
use serde_json::json;
use tokio::time::sleep;

use crate::client::Client;

const PATIENCE: Duration = Duration::from_mins(1);
const POLL: Duration = Duration::from_millis(100);
/// What one instance has on sale, all have within this time.
const SPREAD: Duration = Duration::from_secs(1);
/// The session starts this early, in case the servers' clocks are behind ours.
const HEAD_START: Duration = Duration::from_mins(10);

pub struct Sale {
    pub kill_id: KillId,
    pub stock: u32,
    key: String,
}

/// Where an item's units are. A count is `None` while the gate cannot tell.
#[derive(Deserialize)]
pub struct Units {
    available: Option<i64>,
    pending: Option<i64>,
    unpaid: u64,
    paid: u64,
}

impl Units {
    pub fn in_orders(&self) -> u64 {
        self.unpaid + self.paid
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    kill_id: KillId,
    random_code: Option<String>,
}

#[derive(Deserialize)]
struct Session {
    items: [Item; 1],
}

impl Sale {
    /// Creates the session, and waits until its item can be bought.
    pub async fn open(client: &Client, stock: u32, lifetime: Duration) -> Result<Self> {
        let now = Millis::now();
        let body = json!({
            "name": "seckill load", "test": true,
            "startTime": now - HEAD_START, "endTime": now + lifetime,
            "items": [{
                "skuId": "1", "seckillPrice": "1", "seckillCount": stock, "seckillLimit": 1,
                "skuInfo": {"skuName": "Load test"},
            }],
        });
        let Session { items: [item] } = client.post("/admin/sessions", &body).await?;
        let item: Item = client.get(&item_path(item.kill_id)).await?;
        let sale = Self {
            kill_id: item.kill_id,
            stock,
            key: item.random_code.unwrap_or_default(),
        };
        let on_sale = |units: &Units| units.available == Some(stock.into());
        sale.wait(client, "is not on sale", on_sale).await?;
        sleep(SPREAD).await;
        Ok(sale)
    }

    pub fn kill_path(&self) -> String {
        format!("/kill?killId={}&key={}&num=1", self.kill_id, self.key)
    }

    pub async fn units(&self, client: &Client) -> Result<Units> {
        client.get(&item_path(self.kill_id)).await
    }

    /// Waits until every grant has its verdict.
    pub async fn settled(&self, client: &Client) -> Result<Units> {
        let decided = |units: &Units| units.pending == Some(0);
        self.wait(client, "still has pending units", decided).await
    }

    async fn wait(
        &self,
        client: &Client,
        otherwise: &str,
        wanted: impl Fn(&Units) -> bool,
    ) -> Result<Units> {
        let start = Instant::now();
        loop {
            let units = self.units(client).await;
            if units.as_ref().is_ok_and(&wanted) {
                return units;
            }
            if start.elapsed() > PATIENCE {
                units?;
                bail!("item {} {otherwise} after {PATIENCE:?}", self.kill_id);
            }
            sleep(POLL).await;
        }
    }
}

fn item_path(kill_id: KillId) -> String {
    format!("/admin/items/{kill_id}")
}
