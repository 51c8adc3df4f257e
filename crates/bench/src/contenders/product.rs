//! One `seckill-svc` and one `order-svc`.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::{Engine, engine::general_purpose::STANDARD};
use common::ids::KillId;
use common::time::Millis;
use seckill::client::{Client, Target};
use serde::Deserialize;
use serde_json::{Value, json};
use servers::{Port, Process, random_secret};
use sqlx::PgPool;
use tokio::time::{sleep, timeout};
use url::Url;

use super::Seller;
use crate::meter::Meter;
use crate::rig::{DATABASE, Rig, program};

const PATIENCE: Duration = Duration::from_mins(1);
/// A new session is on sale within this time.
const UPLOAD_WAIT: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_hours(1);
/// Goes by the index, so that stored orders do not slow it.
const COUNT_ORDERS: &str = "
    SELECT count(*) FROM orders
    WHERE shelf = (SELECT max(shelf) FROM sessions WHERE NOT retired)
      AND item_id = ANY (ARRAY(
          SELECT i.id FROM items i JOIN sessions s ON s.id = i.session_id WHERE NOT s.retired))
      AND status IN ('unpaid', 'paid')";

pub struct Product<'a> {
    pub rig: &'a Rig,
    pub admin: Client,
    /// What the services were given, and where they are: all that the `seckill` command needs.
    pub env: BTreeMap<String, String>,
    pub seckill_svc: Process,
    pub order_svc: Process,
    ledger: PgPool,
    _ports: [Port; 2],
}

#[derive(Deserialize)]
struct Session {
    items: Vec<Item>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    kill_id: KillId,
    random_code: Option<String>,
    available: Option<i64>,
}

impl<'a> Product<'a> {
    /// With default settings, on an empty database.
    pub async fn start(rig: &'a Rig) -> Result<Self> {
        Self::start_with(rig, &[]).await
    }

    pub async fn start_with(rig: &'a Rig, settings: &[(&str, &str)]) -> Result<Self> {
        rig.sql(format!("CREATE DATABASE {DATABASE}")).await?;
        Self::start_on(rig, DATABASE, settings).await
    }

    pub async fn start_on(rig: &'a Rig, database: &str, settings: &[(&str, &str)]) -> Result<Self> {
        let ports = [Port::reserve()?, Port::reserve()?];
        let (url, order_url) = (super::url_of(&ports[0])?, super::url_of(&ports[1])?);
        let (admin_token, database_url) = (random_secret(), rig.database_url(database)?);
        let payment_secret = format!("whsec_{}", STANDARD.encode(random_secret()));
        let required = [
            ("SECKILL_DATABASE_URL", database_url.as_str()),
            ("SECKILL_REDIS_URL", rig.servers.redis.url()),
            ("SECKILL_AMQP_URL", rig.servers.rabbitmq.url()),
            // Queues of its own, so that it gets no message of an earlier turn.
            ("SECKILL_NAMESPACE", &random_secret()[..8]),
            ("SECKILL_JWT_SECRET", &rig.buyers.secret),
            ("SECKILL_ADMIN_TOKEN", &admin_token),
            ("SECKILL_PAYMENT_SECRET", &payment_secret),
            ("SECKILL_URL", url.as_str()),
            ("SECKILL_ORDER_URL", order_url.as_str()),
        ];
        let env: BTreeMap<String, String> = (required.iter().chain(settings))
            .map(|&(name, value)| (name.to_owned(), value.to_owned()))
            .chain(rig.args.set.iter().cloned())
            .collect();

        let serve = async |name, port: &Port| {
            let mut launch = rig.home.launch(name, &program(name)?);
            for (name, value) in &env {
                launch = launch.env(name, value);
            }
            let launch = launch.env("SECKILL_LISTEN", port.address().to_string());
            let process = Process::new(name, launch);
            let ready = super::url_of(port)?.join("/readyz")?;
            rig.serve(&process, &ready).await.map(|()| process)
        };
        let (seckill_svc, order_svc) = tokio::try_join!(
            serve("seckill-svc", &ports[0]),
            serve("order-svc", &ports[1])
        )?;
        let target = Target {
            url: Some(url),
            admin_url: None,
            order_url: Some(order_url),
            admin_token: Some(admin_token.parse()?),
            dir: None,
        };
        Ok(Self {
            rig,
            admin: target.client()?,
            env,
            seckill_svc,
            order_svc,
            ledger: PgPool::connect(&database_url).await?,
            _ports: ports,
        })
    }

    /// A session that is live now, for [`Self::open_session`].
    pub fn session(items: u32, stock_each: u32) -> Value {
        let item = |sku: u32| {
            json!({
                "skuId": sku, "seckillPrice": "9.90", "seckillCount": stock_each, "seckillLimit": 1,
                "skuInfo": {
                    "skuName": format!("Kettle {sku}"), "price": "39.90",
                    "skuTitle": "Stainless steel electric kettle, 1.7 litres",
                    "skuDefaultImg": format!("https://shop.example/images/{sku}.jpg"),
                },
            })
        };
        json!({
            "name": "Benchmark", "startTime": Millis::now() - HOUR, "endTime": Millis::now() + HOUR,
            "items": Vec::from_iter((1..=items).map(item)),
        })
    }

    /// Creates the session, waits until it is on sale, and returns the path that buys each item.
    pub async fn open_session(&self, session: &Value) -> Result<Vec<String>> {
        let session: Session = self.admin.post("/admin/sessions", session).await?;
        sleep(UPLOAD_WAIT).await;
        let mut paths = Vec::new();
        for Item { kill_id, .. } in session.items {
            let key = timeout(PATIENCE, self.key_once_on_sale(kill_id)).await;
            let key = key.with_context(|| format!("{kill_id} is not on sale"))??;
            paths.push(format!("/kill?killId={kill_id}&key={key}&num=1"));
        }
        Ok(paths)
    }

    async fn key_once_on_sale(&self, kill_id: KillId) -> Result<String> {
        loop {
            let item: Item = self.admin.get(&format!("/admin/items/{kill_id}")).await?;
            match (item.random_code, item.available) {
                (Some(key), Some(1..)) => return Ok(key),
                _ => sleep(UPLOAD_WAIT / 10).await,
            }
        }
    }
}

impl Seller for Product<'_> {
    fn url(&self) -> &Url {
        &self.admin.url
    }

    async fn open(&self, stock: u32) -> Result<String> {
        let mut paths = self.open_session(&Self::session(1, stock)).await?;
        paths.pop().context("the session has no item")
    }

    async fn orders(&self) -> Result<u64> {
        let count = sqlx::query_scalar::<_, i64>(COUNT_ORDERS).fetch_one(&self.ledger);
        Ok(count.await?.try_into()?)
    }

    async fn sold_out_answers(&self) -> Result<Option<u64>> {
        let metrics = self.rig.http.get(self.url().join("/metrics")?).send();
        let metrics = metrics.await?.text().await?;
        let series = r#"seckill_kill_total{reason="sold_out"} "#;
        let count = metrics.lines().find_map(|line| line.strip_prefix(series));
        Ok(Some(count.context(series)?.parse::<f64>()? as u64))
    }

    fn meter(&self) -> Result<Meter> {
        let servers = self.rig.servers.all().map(|server| &**server);
        Meter::start(&[&self.seckill_svc, &self.order_svc], &servers)
    }
}
