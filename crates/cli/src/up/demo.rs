//! The sale that `--demo` keeps running, made through the admin API like any other.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use common::telemetry::Trouble;
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use crate::client::Client;

const LENGTH_MS: i64 = 2 * 3600 * 1000;
const CHECK_EVERY: Duration = Duration::from_secs(2);
const LISTING_POLL: Duration = Duration::from_millis(50);
const LISTING_WAIT: Duration = Duration::from_secs(60);

/// SKU, name, subtitle, usual price, sale price, units, limit. Whole prices suit any currency.
const ITEMS: [(u32, &str, &str, u32, u32, u32, u32); 4] = [
    (
        9001,
        "Electric kettle",
        "1.7 litres, brushed steel",
        129,
        19,
        100,
        1,
    ),
    (
        9002,
        "Wireless earbuds",
        "30 hours with the case",
        399,
        99,
        500,
        2,
    ),
    (
        9003,
        "Mechanical keyboard",
        "75% layout, quiet switches",
        599,
        199,
        20,
        1,
    ),
    (
        9004,
        "Espresso machine",
        "15 bar, with a steam wand",
        1999,
        1,
        3,
        1,
    ),
];

pub struct Demo {
    client: Client,
    /// Holds a `killId` of the latest demo sale, so that a restart goes on with it.
    latest: PathBuf,
}

impl Demo {
    pub fn new(client: Client, dir: &Path) -> Self {
        Self {
            client,
            latest: dir.join("demo-item"),
        }
    }

    pub async fn keep_running(self) {
        let mut trouble = Trouble::of("demo sale");
        loop {
            tokio::time::sleep(CHECK_EVERY).await;
            trouble.note(self.renew().await);
        }
    }

    /// Opens a new sale if the last one has ended or was deleted.
    pub async fn renew(&self) -> Result<()> {
        let now = chrono::Utc::now().timestamp_millis();
        if self.latest_end().await?.is_some_and(|end| end > now) {
            return Ok(());
        }
        let session: Value = self.client.post("/admin/sessions", &session(now)).await?;
        let kill_id = session["items"][0]["killId"]
            .as_str()
            .context("the session has no item")?;
        servers::write_private(&self.latest, kill_id)?;
        tokio::time::timeout(LISTING_WAIT, self.until_on_sale(&session["id"]))
            .await
            .context("it is not listed")?
    }

    async fn latest_end(&self) -> Result<Option<i64>> {
        let Ok(kill_id) = tokio::fs::read_to_string(&self.latest).await else {
            return Ok(None);
        };
        let item = self
            .client
            .request(Method::GET, &format!("/admin/items/{kill_id}"))
            .send()
            .await?;
        if item.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let item: Value = item.error_for_status()?.json().await?;
        item["data"]["endTime"]
            .as_i64()
            .map(Some)
            .context("the item has no endTime")
    }

    async fn until_on_sale(&self, session_id: &Value) -> Result<()> {
        loop {
            let listed: Vec<Value> = self.client.get("/currentSeckillSkus").await?;
            let stocked = |item: &&Value| {
                item["promotionSessionId"] == *session_id && item["remaining"].as_u64() > Some(0)
            };
            if listed.iter().filter(stocked).count() == ITEMS.len() {
                return Ok(());
            }
            tokio::time::sleep(LISTING_POLL).await;
        }
    }
}

fn session(now: i64) -> Value {
    let items = ITEMS.map(|(sku, name, subtitle, usual, price, units, limit)| {
        json!({
            "skuId": sku, "seckillPrice": price, "seckillCount": units, "seckillLimit": limit,
            "skuInfo": {"skuName": name, "skuTitle": name, "skuSubtitle": subtitle, "price": usual.to_string()},
        })
    });
    json!({"name": "Demo sale", "startTime": now, "endTime": now + LENGTH_MS, "items": items})
}
