//! Buyers, alone and in crowds.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};

use crate::wait::Patience;
use crate::{Api, JWT_SECRET, Reply, Sale, Service, TestApp, now_ms};

/// The most requests that a crowd has open at one time.
const CROWD_CONNECTIONS: usize = 2_000;

/// A token for a day.
pub fn token(buyer_id: &str) -> String {
    sign_token(
        JWT_SECRET,
        &json!({"sub": buyer_id, "exp": now_ms() / 1000 + 86_400}),
    )
}

/// An HS256 token with any claims.
pub fn sign_token(secret: &str, claims: &Value) -> String {
    let key = EncodingKey::from_secret(secret.as_bytes()).expect("a key");
    jsonwebtoken::encode(&Header::default(), claims, &key).expect("a token")
}

/// One buyer, who talks to one instance of each service.
#[derive(Clone)]
pub struct Buyer {
    pub id: String,
    pub token: String,
    /// Calls to `seckill-svc` as this buyer.
    pub seckill: Api,
    /// Calls to `order-svc` as this buyer.
    pub order: Api,
}

impl Buyer {
    pub fn new(id: &str, token: &str, seckill: &Api, order: &Api) -> Self {
        Self {
            id: id.to_owned(),
            token: token.to_owned(),
            seckill: seckill.bearer(token),
            order: order.bearer(token),
        }
    }

    /// The same buyer at another instance of either service.
    pub fn via(&self, instance: &Service) -> Self {
        let (seckill, order) = match instance.name() {
            "order-svc" => (&self.seckill, &instance.api()),
            _ => (&instance.api(), &self.order),
        };
        Self::new(&self.id, &self.token, seckill, order)
    }

    /// One `POST /kill` for one unit.
    pub async fn kill(&self, sale: &Sale) -> Reply {
        self.kill_num(sale, 1).await
    }

    pub async fn kill_num(&self, sale: &Sale, num: impl std::fmt::Display) -> Reply {
        self.seckill.post(&sale.kill_path(num), &Value::Null).await
    }

    /// Asks for one unit until the answer is final, as a storefront does during a fault.
    /// An order made by an earlier try comes back as `already_bought`.
    pub async fn kill_until_decided(&self, sale: &Sale) -> Reply {
        let mut patience = Patience::new();
        loop {
            let reply = self.kill(sale).await;
            if is_final(&reply) {
                return reply;
            }
            back_off_if_limited(&reply).await;
            patience
                .wait(&format!(
                    "{} gets an answer (last seen: {reply:?})",
                    self.id
                ))
                .await;
        }
    }

    /// Asks until units that were returned have reached the buyer's instance, and returns the order.
    pub async fn win(&self, sale: &Sale, num: u32) -> Value {
        crate::eventually_some("the buyer wins", async || {
            let reply = self.kill_num(sale, num).await;
            (reply.reason() == "won").then(|| reply.data().clone())
        })
        .await
    }

    /// One `GET /kill/result`.
    pub async fn result(&self, sale: &Sale) -> Reply {
        self.seckill
            .get(&format!("/kill/result?killId={}", sale.kill_id))
            .await
    }

    /// Asks `/kill/result` until it says `won` or `not_found`.
    pub async fn final_result(&self, sale: &Sale) -> Reply {
        let mut patience = Patience::new();
        loop {
            let reply = self.result(sale).await;
            if is_final(&reply) {
                return reply;
            }
            back_off_if_limited(&reply).await;
            patience
                .wait(&format!("{} gets a result (last seen: {reply:?})", self.id))
                .await;
        }
    }

    /// The first page of `GET /orders`.
    pub async fn orders(&self) -> Vec<Value> {
        serde_json::from_value(self.order.get("/orders").await.expect("ok")).expect("a list")
    }

    /// `order` is what `won` gave, or anything else with an `orderSn`.
    pub async fn get_order(&self, order: &Value) -> Reply {
        self.order.get(&order_path(order)).await
    }

    pub async fn cancel(&self, order: &Value) -> Reply {
        self.order
            .post(&format!("{}/cancel", order_path(order)), &Value::Null)
            .await
    }
}

/// Under default limits, polling on regardless would get the buyer banned.
async fn back_off_if_limited(reply: &Reply) {
    if reply.reason() == "rate_limited" {
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
}

fn is_final(reply: &Reply) -> bool {
    !matches!(
        reply.reason(),
        "pending" | "unavailable" | "rate_limited" | "no_reply"
    )
}

fn order_path(order: &Value) -> String {
    format!(
        "/orders/{}",
        order["orderSn"]
            .as_str()
            .unwrap_or_else(|| panic!("no orderSn in {order}"))
    )
}

/// What each of many buyers was told.
pub struct Crowd(pub Vec<(Buyer, Reply)>);

impl Crowd {
    /// All do `act` at once: `Crowd::run(app.buyers(50), async |buyer| buyer.kill(&sale).await)`.
    pub async fn run(buyers: Vec<Buyer>, act: impl AsyncFn(&Buyer) -> Reply) -> Self {
        let act = &act;
        let replies = stream::iter(buyers).map(|buyer| async move {
            let reply = act(&buyer).await;
            (buyer, reply)
        });
        Self(replies.buffer_unordered(CROWD_CONNECTIONS).collect().await)
    }

    pub fn heard(&self, reason: &str) -> Vec<&(Buyer, Reply)> {
        self.0
            .iter()
            .filter(|(_, reply)| reply.reason() == reason)
            .collect()
    }

    pub fn count(&self, reason: &str) -> usize {
        self.heard(reason).len()
    }

    /// How many heard each reason.
    pub fn tally(&self) -> BTreeMap<&str, usize> {
        let mut tally = BTreeMap::new();
        for (_, reply) in &self.0 {
            *tally.entry(reply.reason()).or_default() += 1;
        }
        tally
    }

    /// Asserts the whole tally, as in `crowd.expect(&[("won", 100), ("sold_out", 4900)])`.
    #[track_caller]
    pub fn expect(&self, tally: &[(&str, usize)]) {
        let expected: BTreeMap<_, _> = tally.iter().copied().collect();
        let odd = self
            .0
            .iter()
            .map(|(_, reply)| reply)
            .find(|reply| !expected.contains_key(reply.reason()));
        assert_eq!(self.tally(), expected, "first unexpected reply: {odd:?}");
    }
}

impl TestApp {
    /// Each call picks the next instance of each service; [`Buyer::via`] names one.
    pub fn buyer(&self, id: impl ToString) -> Buyer {
        let (id, turn) = (id.to_string(), self.next());
        let pick = |instances: &[Service]| match instances.len() {
            // With none of this service, its calls go to the other, which does not know them.
            0 => self.services().next().expect("a service").api(),
            count => instances[turn % count].api(),
        };
        Buyer::new(&id, &token(&id), &pick(&self.seckill), &pick(&self.order))
    }

    /// Buyers whom the app has not seen, spread over the instances.
    pub fn buyers(&self, count: usize) -> Vec<Buyer> {
        let batch = self.next();
        (0..count)
            .map(|index| self.buyer(format!("buyer-{batch}-{index}")))
            .collect()
    }

    /// So many new buyers each ask once for one unit, all at once.
    pub async fn crowd(&self, sale: &Sale, buyers: usize) -> Crowd {
        Crowd::run(self.buyers(buyers), async |buyer| buyer.kill(sale).await).await
    }
}
