//! The demo's sales, one in each mode, made through the admin API like any other.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::extract::State;
use common::http::Json;
use common::reply::{Refusal, Reply};
use common::telemetry::Trouble;
use common::time::Millis;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Demo, unavailable};
use crate::client::join;

const LENGTH: Duration = Duration::from_hours(2);
const CHECK_EVERY: Duration = Duration::from_secs(2);
const LISTING_POLL: Duration = Duration::from_millis(50);
const LISTING_WAIT: Duration = Duration::from_mins(1);

/// SKU, name, subtitle, picture, usual price, sale price, units, limit. Whole prices suit any currency.
type Product = (
    u32,
    &'static str,
    &'static str,
    &'static str,
    u32,
    u32,
    u32,
    u32,
);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    FirstCome,
    Lottery,
    Queue,
}

impl Mode {
    #[rustfmt::skip]
    fn products(self) -> &'static [Product] {
        match self {
            Self::FirstCome => &[
                (9001, "Electric kettle", "1.7 litres, brushed steel", "kettle", 129, 19, 100, 1),
                (9002, "Wireless earbuds", "30 hours with the case", "earbuds", 399, 99, 500, 2),
                (9003, "Mechanical keyboard", "75% layout, quiet switches", "keyboard", 599, 199, 20, 1),
                (9004, "Espresso machine", "15 bar, with a steam wand", "espresso", 1999, 1, 3, 1),
            ],
            Self::Lottery => &[(9005, "Aged baijiu", "53%, 500 ml", "bottle", 2999, 1499, 2, 1)],
            Self::Queue => &[(9006, "Game controller", "Limited edition", "gamepad", 549, 299, 50, 1)],
        }
    }

    /// The body of `POST /admin/sessions`. A visitor has time to enter or to join before the start.
    fn session(self, now: Millis) -> Value {
        let after = |seconds| now + Duration::from_secs(seconds);
        let mut session = match self {
            Self::FirstCome => json!({"name": "Demo sale", "startTime": now}),
            Self::Lottery => json!({
                "name": "Demo lottery", "reserveStart": now, "drawTime": after(60),
                "startTime": after(60), "buyWindowSeconds": 120,
            }),
            Self::Queue => {
                json!({"name": "Demo waiting room", "startTime": after(45), "admitRate": 1})
            }
        };
        let item = |&(sku, name, subtitle, picture, usual, price, units, limit): &Product| {
            json!({
                "skuId": sku, "seckillPrice": price, "seckillCount": units, "seckillLimit": limit,
                "skuInfo": {
                    "skuName": name, "skuTitle": name, "skuSubtitle": subtitle,
                    "skuDefaultImg": format!("/demo/pictures/{picture}.svg"),
                    "price": usual.to_string(), "demoRound": self != Self::FirstCome,
                },
            })
        };
        session["mode"] = json!(self);
        session["endTime"] = json!(now + LENGTH);
        session["items"] = self.products().iter().map(item).collect();
        session
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    promotion_session_id: String,
    start_time: Millis,
}

impl Demo {
    /// Makes each sale that is not listed: at the first start, and after one has ended.
    pub async fn open_sales(&self) -> Result<()> {
        let _making = self.making.lock().await;
        for mode in [Mode::FirstCome, Mode::Lottery, Mode::Queue] {
            if self.listed(mode).await?.is_none() {
                self.create(mode).await?;
            }
        }
        Ok(())
    }

    pub async fn keep_sales_open(self: Arc<Self>) {
        let mut trouble = Trouble::of("the demo's sales");
        loop {
            tokio::time::sleep(CHECK_EVERY).await;
            trouble.note(self.open_sales().await);
        }
    }

    /// Replaces a sale that has started, so that a later visitor can see it from its beginning.
    async fn restart(&self, mode: Mode) -> Result<()> {
        let _making = self.making.lock().await;
        let (listed, now) = (self.listed(mode).await?, Millis::now());
        if let Some(sale) = listed.filter(|sale| sale.start_time < now) {
            let path = format!("/admin/sessions/{}", sale.promotion_session_id);
            let end = self.client.request(Method::PATCH, &path);
            self.client.send(end.json(&json!({"endTime": now}))).await?;
            self.create(mode).await?;
        }
        Ok(())
    }

    /// Waits until it is listed, so that the next look does not make it again.
    async fn create(&self, mode: Mode) -> Result<()> {
        let body = mode.session(Millis::now());
        let session: Value = self.client.post("/admin/sessions", &body).await?;
        let until_listed = async {
            while !(self.listed(mode).await?)
                .is_some_and(|sale| session["id"] == sale.promotion_session_id)
            {
                tokio::time::sleep(LISTING_POLL).await;
            }
            Ok(())
        };
        (tokio::time::timeout(LISTING_WAIT, until_listed).await)
            .context("the sale is not listed")?
    }

    async fn listed(&self, mode: Mode) -> Result<Option<Listed>> {
        let url = join(
            &self.client.url,
            &format!("/sku/seckill/{}", mode.products()[0].0),
        );
        self.client.data(self.client.http.get(url)).await
    }
}

#[derive(Deserialize)]
pub struct Round {
    mode: Mode,
}

pub async fn start_round(
    State(demo): State<Arc<Demo>>,
    Json(Round { mode }): Json<Round>,
) -> Result<Reply<'static, ()>, Refusal> {
    if mode == Mode::FirstCome {
        return Err(Refusal::field("mode", "must be lottery or queue"));
    }
    demo.restart(mode).await.map_err(unavailable)?;
    Ok(Reply::ok(()))
}
