//! The crowd's means: its sales, its calls, and the record of them.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::history::{cents, decimal};
use super::{Act, Call, History, Site};
use crate::{Reply, Sale, now_ms, token};

/// Longer than any wait of the services' own.
const PATIENCE: Duration = Duration::from_secs(20);

pub(super) struct Crowd {
    pub site: Site,
    pub offers: Vec<Offer>,
    seed: u64,
    arrivals: AtomicU64,
    wins: AtomicUsize,
    history: Mutex<History>,
}

/// An item on sale.
#[derive(Clone)]
pub(super) struct Offer {
    pub sale: Sale,
    pub limit: i64,
    pub mode: Mode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    FirstCome,
    Lottery,
    Queue,
}

impl Crowd {
    pub fn new(site: Site, offers: Vec<Offer>, seed: u64) -> Arc<Self> {
        Arc::new(Self {
            site,
            offers,
            seed,
            arrivals: AtomicU64::new(0),
            wins: AtomicUsize::new(0),
            history: Mutex::default(),
        })
    }

    /// A buyer whom the site has not seen, and who wants `offer`, or else any.
    pub fn newcomer(&self, offer: Option<&Offer>) -> Shopper<'_> {
        let number = self.arrivals.fetch_add(1, Ordering::Relaxed);
        let mut dice = StdRng::seed_from_u64(self.seed.rotate_left(32) ^ number);
        let offer = offer.or_else(|| self.offers.choose(&mut dice));
        let session = &self.offers[0].sale.session_id;
        let id = format!("shopper-{session}-{number}");
        self.shopper(id, offer.expect("an offer"), dice)
    }

    /// The buyer who made an earlier call.
    pub fn returning(&self, buyer: &str, kill_id: &str) -> Shopper<'_> {
        let offer = self.offers.iter().find(|it| it.sale.kill_id == kill_id);
        let number = self.arrivals.fetch_add(1, Ordering::Relaxed);
        let dice = StdRng::seed_from_u64(self.seed ^ number);
        self.shopper(buyer.to_owned(), offer.expect("a known item"), dice)
    }

    /// The buyer who was told this name in a draw.
    pub fn entrant(&self, entry: &Value, offer: &Offer) -> Option<Shopper<'_>> {
        let is_it = |call: &Call| call.act == Act::Reserve && call.data["entry"] == *entry;
        let call = self.last_call(|call| call.reason == "ok" && is_it(call))?;
        Some(self.returning(&call.buyer, &offer.sale.kill_id))
    }

    pub fn last_pass(&self, of: impl Fn(&str) -> bool) -> Option<String> {
        let call = self.last_call(|call| of(&call.buyer) && call.data["pass"].is_string())?;
        call.data["pass"].as_str().map(str::to_owned)
    }

    fn last_call(&self, fits: impl Fn(&Call) -> bool) -> Option<Call> {
        let history = self.history.lock().expect("the history");
        history.0.iter().rfind(|call| fits(call)).cloned()
    }

    fn shopper(&self, id: String, offer: &Offer, dice: StdRng) -> Shopper<'_> {
        Shopper {
            crowd: self,
            token: token(&id),
            id,
            offer: offer.clone(),
            price: 0,
            pass: None,
            patience: PATIENCE,
            dice,
        }
    }

    /// How many times buyers have heard `won`.
    pub fn wins(&self) -> usize {
        self.wins.load(Ordering::Relaxed)
    }

    pub fn history(&self) -> History {
        self.history.lock().expect("the history").clone()
    }

    fn record(&self, call: &Call) {
        if call.reason == "won" {
            self.wins.fetch_add(1, Ordering::Relaxed);
        }
        let mut history = self.history.lock().expect("the history");
        history.0.push(call.clone());
    }
}

/// One buyer, who wants one item.
pub(super) struct Shopper<'a> {
    pub crowd: &'a Crowd,
    pub id: String,
    token: String,
    /// With the key that the listing last showed.
    pub offer: Offer,
    price: i64,
    /// From the waiting room.
    pub pass: Option<String>,
    /// After this long the buyer hangs up.
    pub patience: Duration,
    pub dice: StdRng,
}

impl Shopper<'_> {
    pub fn another_tab(&mut self) -> Self {
        Self {
            id: self.id.clone(),
            token: self.token.clone(),
            offer: self.offer.clone(),
            pass: self.pass.clone(),
            dice: StdRng::from_rng(&mut self.dice),
            ..*self
        }
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.dice.random_ratio(percent, 100)
    }

    /// Loads the item's page, for its price and key. Returns whether it showed them.
    pub async fn look(&mut self) -> bool {
        let instance = self.crowd.site.seckill.choose(&mut self.dice);
        let item = self.offer.sale.listed(instance.expect("an instance")).await;
        let shown = item["randomCode"]
            .as_str()
            .zip(cents(&item["seckillPrice"]));
        if let Some((key, price)) = shown {
            (self.offer.sale.key, self.price) = (key.to_owned(), price);
        }
        shown.is_some()
    }

    pub async fn kill(&mut self, num: i64) -> Call {
        let price = self.price;
        self.call(Act::Kill { num, price }).await
    }

    pub async fn call(&mut self, act: Act) -> Call {
        let sent = now_ms();
        let reply = tokio::time::timeout(self.patience, self.send(&act)).await;
        let (reason, data) = match &reply {
            Err(_) if self.patience < PATIENCE => ("hung_up", Value::Null),
            Ok(reply) if !reply.reason().is_empty() => (reply.reason(), reply.data().clone()),
            _ => ("no_reply", Value::Null),
        };
        let call = Call {
            buyer: self.id.clone(),
            kill_id: self.offer.sale.kill_id.clone(),
            act,
            sent,
            answered: now_ms(),
            reason: reason.to_owned(),
            data,
        };
        self.crowd.record(&call);
        call
    }

    async fn send(&mut self, act: &Act) -> Reply {
        let (site, sale, none) = (&self.crowd.site, &self.offer.sale, &Value::Null);
        let turn = usize::from(self.dice.random::<u16>());
        let seckill = site.seckill[turn % site.seckill.len()].bearer(&self.token);
        let order = &site.order[turn % site.order.len()];
        let about_item = |path: &str| format!("{path}?killId={}", sale.kill_id);
        let optional = |name: &str, value: &Option<String>| {
            (value.as_ref()).map_or(String::new(), |value| format!("&{name}={value}"))
        };
        match act {
            Act::Kill { num, .. } => {
                let path = sale.kill_path(num) + &optional("pass", &self.pass);
                seckill.post(&path, none).await
            }
            Act::Result => seckill.get(&about_item("/kill/result")).await,
            Act::Reserve => seckill.post(&about_item("/reservations"), none).await,
            Act::ReadReservation => seckill.get(&about_item("/reservations")).await,
            Act::ReadDraw => seckill.get(&format!("/draws/{}", sale.kill_id)).await,
            Act::Queue { ticket } => {
                let path = about_item("/queue") + &optional("ticket", ticket);
                seckill.post(&path, none).await
            }
            Act::ReadOrder { order_sn } => {
                let path = format!("/orders/{order_sn}");
                order.bearer(&self.token).get(&path).await
            }
            Act::Cancel { order_sn } => {
                let path = format!("/orders/{order_sn}/cancel");
                order.bearer(&self.token).post(&path, none).await
            }
            Act::Pay {
                id,
                order_sn,
                cents,
            } => {
                let amount = decimal(*cents);
                let notice = json!({"paymentId": id, "orderSn": order_sn, "amount": amount});
                order.notify_payment(&notice).await
            }
            Act::Refund { order_sn } => {
                let path = format!("/shop/orders/{order_sn}/refund");
                site.shop.post(&path, &json!({"restock": true})).await
            }
        }
    }
}
