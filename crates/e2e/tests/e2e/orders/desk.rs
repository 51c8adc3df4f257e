//! `order-svc` alone. The test plays the gate, so it can send what no healthy gate would.

use std::collections::HashMap;
use std::ops::Deref;

use e2e::{Amqp, Builder, DEADLINE, TestApp, To, eventually, eventually_eq, now_ms};
use futures::StreamExt;
use lapin::options::{BasicConsumeOptions, QueueDeclareOptions};
use lapin::types::ShortString;
use lapin::{BasicProperties, Consumer};
use serde_json::{Value, json};
use tokio::sync::Mutex;

pub const PRICE: i64 = 990;

pub struct Desk {
    app: TestApp,
    amqp: Amqp,
    reply_queue: ShortString,
    replies: Mutex<(Consumer, HashMap<String, Vec<Value>>)>,
}

impl Deref for Desk {
    type Target = TestApp;

    fn deref(&self) -> &TestApp {
        &self.app
    }
}

/// The one item of a session: SKU 47 at 9.90, up to 3 units a buyer.
#[derive(Clone, Copy)]
pub struct Item {
    pub session: i64,
    pub id: i32,
}

impl Item {
    /// A new hold that grants each buyer so many units.
    pub fn hold(self, grants: &[(impl AsRef<str>, i32)]) -> Value {
        let grants: Vec<Value> = (grants.iter().enumerate())
            .map(|(place, (buyer, num))| json!([place, self.id, buyer.as_ref(), num, PRICE]))
            .collect();
        let id = format!("{:012x}{:016x}0000", now_ms(), rand::random::<u64>());
        json!({"format": 1, "id": id, "session": self.session.to_string(), "grants": grants})
    }

    /// A new hold of one unit each for so many new buyers.
    pub fn crowd(self, buyers: usize) -> Value {
        let crowd = rand::random::<u32>();
        let grants: Vec<_> = (0..buyers).map(|n| (format!("{crowd}-{n}"), 1)).collect();
        self.hold(&grants)
    }
}

pub fn order_sn(hold: &Value, place: u16) -> String {
    format!("{}{place:04x}", &hold["id"].as_str().unwrap()[..28])
}

/// `/shop/orders/{orderSn}`
pub fn shop_path(order: &Value) -> String {
    format!("/shop/orders/{}", order["orderSn"].as_str().unwrap())
}

/// An order expires at its deadline.
pub fn no_grace() -> Builder {
    TestApp::builder().env("SECKILL_PAY_GRACE", "0s")
}

impl Desk {
    pub async fn open() -> Self {
        Self::with(TestApp::builder()).await
    }

    pub async fn with(builder: Builder) -> Self {
        let app = builder.instances(0, 2).start().await;
        let amqp = app.amqp().await;
        let reply_queue: ShortString = app.amqp_name("verdicts").into();
        let exclusive = QueueDeclareOptions {
            exclusive: true,
            ..Default::default()
        };
        amqp.queue_declare(reply_queue.clone(), exclusive, Default::default())
            .await
            .unwrap();
        let no_ack = BasicConsumeOptions {
            no_ack: true,
            ..Default::default()
        };
        let consumer =
            amqp.basic_consume(reply_queue.clone(), "".into(), no_ack, Default::default());
        let replies = Mutex::new((consumer.await.unwrap(), HashMap::new()));
        Self {
            app,
            amqp,
            reply_queue,
            replies,
        }
    }

    pub async fn stock(&self, total: i32) -> Item {
        let (session, id) = sqlx::query_as(
            "WITH s AS (INSERT INTO sessions (name, start_time, end_time)
                        VALUES ('Kettles', now() - interval '1 hour', now() + interval '1 hour') RETURNING id)
             INSERT INTO items (session_id, sku_id, price, purchase_limit, total)
             SELECT id, 47, $1, 3, $2 FROM s RETURNING session_id, id",
        )
        .bind(PRICE)
        .bind(total)
        .fetch_one(&self.db)
        .await
        .unwrap();
        Item { session, id }
    }

    /// As in `desk.edit_session(item, "stopped = true")`.
    pub async fn edit_session(&self, item: Item, change: &str) {
        self.execute(&format!(
            "UPDATE sessions SET {change} WHERE id = {}",
            item.session
        ))
        .await;
    }

    pub async fn publish(&self, body: impl ToString) {
        let properties = BasicProperties::default().with_reply_to(self.reply_queue.clone());
        let exchange = self.amqp_name("order-event-exchange").into();
        let (key, body) = ("order.seckill.order".into(), body.to_string());
        let publish = self.amqp.basic_publish(
            exchange,
            key,
            Default::default(),
            body.as_bytes(),
            properties,
        );
        publish.await.unwrap();
    }

    /// The next reply about `hold`.
    pub async fn verdict(&self, hold: &Value) -> Value {
        let (consumer, heard) = &mut *self.replies.lock().await;
        loop {
            if let Some(verdict) = heard
                .get_mut(hold["id"].as_str().unwrap())
                .and_then(Vec::pop)
            {
                return verdict;
            }
            let reply = tokio::time::timeout(DEADLINE, consumer.next())
                .await
                .expect("a verdict");
            let verdict: Value = serde_json::from_slice(&reply.unwrap().unwrap().data).unwrap();
            let id = verdict["hold"].as_str().unwrap().to_owned();
            heard.entry(id).or_default().push(verdict);
        }
    }

    pub async fn decide(&self, hold: &Value) -> Value {
        self.publish(hold).await;
        self.verdict(hold).await
    }

    /// A new order.
    pub async fn buy(&self, item: Item, buyer: &str, num: i32) -> Value {
        let hold = item.hold(&[(buyer, num)]);
        assert_eq!(self.decide(&hold).await["rejections"], json!([]));
        self.order(&order_sn(&hold, 0)).await
    }

    pub async fn order(&self, order_sn: &str) -> Value {
        self.shop()
            .get(&format!("/shop/orders/{order_sn}"))
            .await
            .expect("ok")
    }

    pub async fn status(&self, order: &Value) -> Value {
        self.shop().get(&shop_path(order)).await.expect("ok")["status"].clone()
    }

    pub async fn wait_for_status(&self, order: &Value, status: &str) {
        eventually_eq("the order's status", status, async || {
            self.status(order).await
        })
        .await;
    }

    /// Moves the deadline of an item's orders into the past.
    pub async fn age(&self, item: Item, by: &str) {
        self.execute(&format!(
            "UPDATE orders SET pay_by = now() - interval '{by}' WHERE item_id = {};
             UPDATE entries SET due = now() - interval '{by}' WHERE session_id = {} AND due IS NOT NULL",
            item.id, item.session
        ))
        .await;
    }

    /// Waits until expiry has dealt with all but so many holds.
    pub async fn wait_for_unswept(&self, holds: i64) {
        let due = async || self.count("SELECT count(due) FROM entries").await;
        eventually_eq("the holds left to sweep", holds, due).await;
    }

    /// Cuts the link to RabbitMQ, and waits until every instance has noticed.
    pub async fn cut_broker(&self) {
        self.link(To::RabbitMq).cut();
        for service in self.services() {
            let noticed = async || service.log().contains("consuming orders");
            eventually("the cut is noticed", noticed).await;
        }
    }

    /// The item's total, taken and paid units, once they are checked against its orders and log.
    pub async fn units(&self, item: Item) -> (i32, i32, i32) {
        let (total, taken, paid, counted): (i32, i32, i32, Vec<i64>) = sqlx::query_as(
            "SELECT total, taken, paid, ARRAY[
                 (SELECT coalesce(sum(num), 0) FROM orders WHERE item_id = $1 AND status IN ('unpaid', 'paid')),
                 (SELECT coalesce(sum(num), 0) FROM orders WHERE item_id = $1 AND status = 'paid'),
                 (SELECT coalesce(sum(num), 0) FROM orders WHERE item_id = $1)
                   - (SELECT coalesce(sum((closing ->> 'num')::int), 0)
                      FROM entries e, jsonb_array_elements(body -> 'closed') closing
                      WHERE e.session_id = v.session_id)]
             FROM stock_view v WHERE item_id = $1",
        )
        .bind(item.id)
        .fetch_one(&self.db)
        .await
        .unwrap();
        assert_eq!(
            counted,
            [taken, paid, taken].map(i64::from),
            "live, paid, and live by the log"
        );
        (total, taken, paid)
    }

    /// The whole feed so far.
    pub async fn events(&self) -> Vec<Value> {
        let mut events: Vec<Value> = Vec::new();
        loop {
            let path = format!("/shop/events?wait=0&limit=700&after={}", events.len());
            let page = self.shop().get(&path).await.expect("ok");
            if page == json!([]) {
                return events;
            }
            for event in page.as_array().unwrap() {
                assert_eq!(event["id"], (events.len() + 1).to_string());
                events.push(event.clone());
            }
        }
    }

    pub async fn event_types(&self) -> Vec<Value> {
        self.events()
            .await
            .iter()
            .map(|event| event["type"].clone())
            .collect()
    }

    /// Waits until so many of the services' statements wait for a row's lock.
    pub async fn wait_for_blocked(&self, statements: i64) {
        let blocked = "SELECT count(*) FROM pg_stat_activity
                       WHERE datname = current_database() AND wait_event_type = 'Lock'";
        eventually("statements are blocked", async || {
            self.count(blocked).await >= statements
        })
        .await;
    }

    /// Runs `sql` in a transaction, and keeps its locks until the result is dropped.
    pub async fn holding(&self, sql: &'static str) -> sqlx::PgTransaction<'static> {
        let mut transaction = self.db.begin().await.unwrap();
        sqlx::raw_sql(sql).execute(&mut *transaction).await.unwrap();
        transaction
    }
}
