//! Making sales through the admin API.

use std::time::Duration;

use serde_json::{Value, json};

use crate::wait::Patience;
use crate::{Api, TestApp};

const HOUR: Duration = Duration::from_hours(1);
/// Sessions that start later than this are not uploaded yet.
const HORIZON_MS: i64 = 3 * 24 * 3600 * 1000;

/// Epoch milliseconds.
pub fn now_ms() -> i64 {
    chrono::Utc::now().timestamp_millis()
}

/// A session with one item. By default it has just begun, lasts an hour, and sells one unit a buyer
/// at 9.90, of a SKU that no other sale of the app has.
#[derive(Clone)]
pub struct SaleSpec {
    session: Value,
    item: Value,
}

impl SaleSpec {
    pub fn new(stock: u32) -> Self {
        let now = now_ms();
        let spec = Self {
            session: json!({"name": "Test sale", "startTime": now - 1000}),
            item: json!({"seckillPrice": "9.90", "seckillCount": stock, "seckillLimit": 1, "skuInfo": {"skuName": "Kettle"}}),
        };
        spec.ends_in(HOUR)
    }

    pub fn limit(self, units: u32) -> Self {
        self.item("seckillLimit", units)
    }

    pub fn price(self, price: &str) -> Self {
        self.item("seckillPrice", price)
    }

    pub fn sku(self, sku_id: impl ToString) -> Self {
        self.item("skuId", sku_id.to_string())
    }

    /// Also moves the end to an hour after that.
    pub fn starts_in(self, wait: Duration) -> Self {
        self.session("startTime", now_ms() + wait.as_millis() as i64)
            .ends_in(wait + HOUR)
    }

    /// Counted from now.
    pub fn ends_in(self, wait: Duration) -> Self {
        self.session("endTime", now_ms() + wait.as_millis() as i64)
    }

    /// Any field of the session, such as `mode` or `test`.
    pub fn session(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.session[field] = value.into();
        self
    }

    /// Any field of the item.
    pub fn item(mut self, field: &str, value: impl Into<Value>) -> Self {
        self.item[field] = value.into();
        self
    }

    /// The body of `POST /admin/sessions`.
    pub fn body(mut self) -> Value {
        self.session["items"] = json!([self.item]);
        self.session
    }
}

impl From<u32> for SaleSpec {
    fn from(stock: u32) -> Self {
        Self::new(stock)
    }
}

/// One item of a session.
#[derive(Clone, Debug)]
pub struct Sale {
    pub kill_id: String,
    pub session_id: String,
    pub sku_id: String,
    /// The random code.
    pub key: String,
    pub stock: u32,
    pub start_time: i64,
    pub end_time: i64,
}

impl Sale {
    /// Reads an item as it is now: after a change of price, its key is another.
    pub async fn read(admin: &Api, kill_id: &str) -> Self {
        let item = admin
            .get(&format!("/admin/items/{kill_id}"))
            .await
            .expect("ok");
        let text = |field| {
            item[field]
                .as_str()
                .unwrap_or_else(|| panic!("no {field} in {item}"))
                .to_owned()
        };
        let number = |field| {
            item[field]
                .as_i64()
                .unwrap_or_else(|| panic!("no {field} in {item}"))
        };
        Self {
            kill_id: text("killId"),
            session_id: text("promotionSessionId"),
            sku_id: text("skuId"),
            key: text("randomCode"),
            stock: number("seckillCount") as u32,
            start_time: number("startTime"),
            end_time: number("endTime"),
        }
    }

    /// Creates a session, and returns its items without waiting for their upload.
    pub async fn create(admin: &Api, body: &Value) -> Vec<Self> {
        let session = admin.post("/admin/sessions", body).await.expect("ok");
        let mut sales = Vec::new();
        for item in session["items"].as_array().expect("the session's items") {
            sales.push(Self::read(admin, item["killId"].as_str().expect("a killId")).await);
        }
        sales
    }

    /// Waits until an instance lists the item with all its stock.
    pub async fn wait_until_listed(&self, instance: &Api) {
        let mut patience = Patience::new();
        while self.start_time < now_ms() + HORIZON_MS && now_ms() < self.end_time {
            let item = self.listed(instance).await;
            let open = self.start_time > now_ms() || item["randomCode"] == self.key;
            if open && item["remaining"] == self.stock {
                return;
            }
            patience
                .wait(&format!(
                    "{} lists {self:?} (last seen: {item})",
                    instance.url()
                ))
                .await;
        }
    }

    /// The item as an instance lists it, or `Null`.
    pub async fn listed(&self, instance: &Api) -> Value {
        let by_sku = instance.get(&format!("/sku/seckill/{}", self.sku_id)).await;
        if by_sku.data().is_null() || by_sku.data()["killId"] == self.kill_id {
            return by_sku.data().clone();
        }
        // Another session sells the same SKU.
        let path = if self.start_time > now_ms() {
            "/upcomingSeckillSkus"
        } else {
            "/currentSeckillSkus"
        };
        let listing = instance.get(path).await;
        let mut items = listing.data().as_array().into_iter().flatten();
        items
            .find(|item| item["killId"] == self.kill_id)
            .cloned()
            .unwrap_or_default()
    }

    /// `/kill` with this item and key. `num` is any text, so that it can be wrong.
    pub fn kill_path(&self, num: impl std::fmt::Display) -> String {
        format!("/kill?killId={}&key={}&num={num}", self.kill_id, self.key)
    }
}

impl TestApp {
    /// `app.sale(100)`, or `app.sale(SaleSpec::new(100).limit(3))`. Waits as [`Self::session`] does.
    pub async fn sale(&self, spec: impl Into<SaleSpec>) -> Sale {
        let mut spec = spec.into();
        if spec.item["skuId"].is_null() {
            spec = spec.sku(1000 + self.next());
        }
        self.session(&spec.body()).await.remove(0)
    }

    /// Creates a session, and waits until every running instance offers its items. One that has
    /// ended, or is over three days away, is not waited for.
    pub async fn session(&self, body: &Value) -> Vec<Sale> {
        let running = || {
            self.seckill
                .iter()
                .filter(|instance| instance.pid().is_some())
        };
        let admin = running().next().expect("a running seckill-svc").admin();
        let sales = Sale::create(&admin, body).await;
        for sale in &sales {
            for instance in running() {
                if body["test"] == true {
                    wait_until_known(sale, &instance.admin(), &instance.api()).await;
                } else {
                    sale.wait_until_listed(&instance.api()).await;
                }
            }
        }
        sales
    }

    /// `GET /admin/items/{killId}`: the item with its `available`, `pending`, `unpaid` and `paid`.
    pub async fn item(&self, sale: &Sale) -> Value {
        self.admin()
            .get(&format!("/admin/items/{}", sale.kill_id))
            .await
            .expect("ok")
    }
}

/// A rehearsal is not listed, but an instance that knows it refuses a wrong key as such.
async fn wait_until_known(sale: &Sale, admin: &Api, instance: &Api) {
    let wrong = Sale {
        key: "0".repeat(32),
        ..sale.clone()
    }
    .kill_path(1);
    let mut patience = Patience::new();
    loop {
        let stranger = crate::token(&servers::random_secret());
        let refusal = instance.bearer(&stranger).get(&wrong).await;
        let item = admin.get(&format!("/admin/items/{}", sale.kill_id)).await;
        if !matches!(refusal.reason(), "not_found" | "unavailable")
            && item.data()["available"] == sale.stock
        {
            return;
        }
        patience
            .wait(&format!(
                "{sale:?} is on sale (last seen: {refusal:?}, {item:?})"
            ))
            .await;
    }
}
