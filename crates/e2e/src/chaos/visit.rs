//! What one buyer does, by the throw of the dice.

use std::time::Duration;

use rand::RngExt;
use serde_json::Value;

use super::crowd::Shopper;
use super::history::cents;
use super::{Act, Mode};

/// Between two tries, which keeps a buyer well under the rate limit.
pub(super) const RETRY_PAUSE: Duration = Duration::from_millis(400);
const TRIES: usize = 3;

impl Shopper<'_> {
    pub async fn visit(self) {
        match self.offer.mode {
            Mode::FirstCome => self.shop().await,
            Mode::Lottery => self.try_the_lottery().await,
            Mode::Queue => self.try_the_queue().await,
        }
    }

    pub async fn shop(mut self) {
        for _ in 0..2 {
            let Some(order) = self.buy().await else {
                return;
            };
            self.deal_with(&order).await;
            if !self.chance(25) {
                return;
            }
            self.pause(600).await;
        }
    }

    /// Returns the order, as `GET /orders/{orderSn}` shows it right after the win.
    async fn buy(&mut self) -> Option<Value> {
        if !self.look().await {
            return None;
        }
        let num = self.dice.random_range(1..=self.offer.limit.min(3));
        let mut tab = self.another_tab();
        let mut call = match self.dice.random_range(0..100) {
            // A double click.
            0..15 => tokio::join!(self.kill(num), tab.kill(num)).0,
            15..20 => {
                tab.patience = Duration::from_millis(self.dice.random_range(0..20));
                tab.kill(num).await
            }
            _ => self.kill(num).await,
        };
        // Many give up at once: it is they who show whether a refusal was final.
        for _ in 0..TRIES {
            if !call.is_undecided() || self.chance(40) {
                break;
            }
            tokio::time::sleep(RETRY_PAUSE).await;
            call = if call.is_open() && self.chance(50) {
                self.call(Act::Result).await
            } else {
                self.kill(num).await
            };
        }
        let order_sn = call.order_sn()?.to_owned();
        let read = self.call(Act::ReadOrder { order_sn }).await;
        if self.chance(15) {
            self.kill(num).await;
        }
        (read.reason == "ok").then_some(read.data)
    }

    async fn deal_with(&mut self, order: &Value) {
        let order_sn = || order["orderSn"].as_str().expect("an orderSn").to_owned();
        let cancel = Act::Cancel {
            order_sn: order_sn(),
        };
        let mut tab = self.another_tab();
        match self.dice.random_range(0..100) {
            0..40 => return self.insist(cancel).await,
            40..50 => _ = tokio::join!(self.insist(cancel), tab.pay(order, 0)),
            50..55 => _ = tokio::join!(self.pay(order, 0), tab.pay(order, 0)),
            55..60 => self.pay(order, 1).await,
            60..80 => self.pay(order, 0).await,
            // With a short payment window, this races the deadline.
            80..90 => {
                self.pause(3000).await;
                self.pay(order, 0).await;
            }
            _ => return,
        }
        // Refunds keep a scarce item from being paid up in the first seconds.
        if self.chance(95) {
            let order_sn = order_sn();
            self.insist(Act::Refund { order_sn }).await;
        }
    }

    /// A new payment, which the provider sometimes reports twice.
    pub async fn pay(&mut self, order: &Value, cents_too_many: i64) {
        let notice = Act::Pay {
            id: format!("{}-{:x}", self.id, self.dice.random::<u64>()),
            order_sn: order["orderSn"].as_str().expect("an orderSn").to_owned(),
            cents: cents(&order["amount"]).expect("an amount") + cents_too_many,
        };
        self.insist(notice.clone()).await;
        if self.chance(20) {
            self.call(notice).await;
        }
    }

    pub async fn insist(&mut self, act: Act) {
        for _ in 0..TRIES {
            if !self.call(act.clone()).await.is_undecided() {
                return;
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    async fn pause(&mut self, most_ms: u64) {
        let pause = Duration::from_millis(self.dice.random_range(0..most_ms));
        tokio::time::sleep(pause).await;
    }
}
