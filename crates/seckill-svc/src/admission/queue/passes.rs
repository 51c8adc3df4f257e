//! Tickets and passes: a number or a deadline, signed for one buyer and item.
//!
//! Keys are random and shared through Postgres. Each is made well before it signs, so that every
//! instance knows it by then, and is kept until all that it signed has expired.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use arc_swap::ArcSwap;
use aws_lc_rs::{constant_time::verify_slices_are_equal, hmac};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use common::{
    ids::{BuyerId, ItemId},
    ledger::within,
    reply::Refusal,
    time::Millis,
};
use sqlx::PgPool;
use tokio::sync::Mutex;

use crate::{admission::LEDGER_WAIT, catalog::LONGEST_QUEUE_TURN};

const KEYS_AHEAD: i64 = 2;
const NO_KEYS: Refusal = Refusal::Unavailable(std::borrow::Cow::Borrowed(
    "the waiting room is not loaded yet; try again",
));

#[derive(Clone, Copy)]
enum Kind {
    Ticket,
    Pass,
}

pub struct PassKeys {
    rotation: Duration,
    /// By the time from which each signs.
    keys: ArcSwap<BTreeMap<Millis, hmac::Key>>,
    refreshed_at: Mutex<Option<Instant>>,
}

impl PassKeys {
    pub fn new(rotation: Duration) -> Self {
        Self {
            rotation,
            keys: ArcSwap::default(),
            refreshed_at: Mutex::default(),
        }
    }

    /// Makes the keys that are due, drops the spent ones, and reads the rest. Mostly does nothing.
    pub(in crate::admission) async fn refresh(&self, ledger: &PgPool) -> sqlx::Result<()> {
        let mut refreshed_at = self.refreshed_at.lock().await;
        let every = (self.rotation / 4).min(Duration::from_secs(10));
        if refreshed_at.is_some_and(|at| at.elapsed() < every) {
            return Ok(());
        }
        let (now, period) = (Millis::now(), self.rotation.as_millis() as i64);
        let (times, secrets): (Vec<Millis>, Vec<[u8; 32]>) = (0..=KEYS_AHEAD)
            .map(|ahead| Millis((now.0 / period + ahead) * period))
            .map(|time| (time, rand::random::<[u8; 32]>()))
            .unzip();
        let rotate = sqlx::query(
            "WITH spent AS (
                 DELETE FROM pass_keys
                 WHERE signs_from < (SELECT max(signs_from) FROM pass_keys WHERE signs_from < $3))
             INSERT INTO pass_keys SELECT * FROM unnest($1::timestamptz[], $2::bytea[])
             ON CONFLICT DO NOTHING",
        );
        let rotate = (rotate.bind(times).bind(secrets)).bind(now - LONGEST_QUEUE_TURN);
        within(LEDGER_WAIT, rotate.execute(ledger)).await?;
        let read = sqlx::query_as("SELECT signs_from, secret FROM pass_keys").fetch_all(ledger);
        self.install(within(LEDGER_WAIT, read).await?);
        *refreshed_at = Some(Instant::now());
        Ok(())
    }

    fn install(&self, secrets: Vec<(Millis, Vec<u8>)>) {
        let key = |(time, secret): (_, Vec<u8>)| (time, hmac::Key::new(hmac::HMAC_SHA256, &secret));
        let keys: BTreeMap<_, _> = secrets.into_iter().map(key).collect();
        self.keys.store(keys.into());
    }

    pub(super) fn ticket(
        &self,
        number: i32,
        item: ItemId,
        buyer: &BuyerId,
    ) -> Result<String, Refusal> {
        self.sign(Kind::Ticket, number.into(), item, buyer)
    }

    pub(super) fn pass(
        &self,
        end: Millis,
        item: ItemId,
        buyer: &BuyerId,
    ) -> Result<String, Refusal> {
        self.sign(Kind::Pass, end.0, item, buyer)
    }

    /// The buyer's number.
    pub(super) fn read_ticket(&self, text: &str, item: ItemId, buyer: &BuyerId) -> Option<i32> {
        self.read(Kind::Ticket, text, item, buyer)?.try_into().ok()
    }

    /// The end of the buyer's turn.
    pub(in crate::admission) fn read_pass(
        &self,
        text: &str,
        item: ItemId,
        buyer: &BuyerId,
    ) -> Result<Option<Millis>, Refusal> {
        match self.read(Kind::Pass, text, item, buyer) {
            None if self.keys.load().is_empty() => Err(NO_KEYS),
            end => Ok(end.map(Millis)),
        }
    }

    /// The key's time, the value, and half of the tag.
    fn sign(
        &self,
        kind: Kind,
        value: i64,
        item: ItemId,
        buyer: &BuyerId,
    ) -> Result<String, Refusal> {
        let keys = self.keys.load();
        let (time, key) = keys.range(..=Millis::now()).next_back().ok_or(NO_KEYS)?;
        let tag = tag(key, kind, value, item, buyer);
        let parts = [
            &time.0.to_be_bytes(),
            &value.to_be_bytes(),
            &tag.as_ref()[..16],
        ];
        Ok(URL_SAFE_NO_PAD.encode(parts.concat()))
    }

    fn read(&self, kind: Kind, text: &str, item: ItemId, buyer: &BuyerId) -> Option<i64> {
        let mut bytes = [0; 32];
        let length = URL_SAFE_NO_PAD.decode_slice(text, &mut bytes).ok()?;
        let (time, rest) = bytes[..length].split_first_chunk()?;
        let (value, offered) = rest.split_first_chunk()?;
        let (keys, value) = (self.keys.load(), i64::from_be_bytes(*value));
        let key = keys.get(&Millis(i64::from_be_bytes(*time)))?;
        let tag = tag(key, kind, value, item, buyer);
        verify_slices_are_equal(&tag.as_ref()[..16], offered).ok()?;
        Some(value)
    }
}

fn tag(key: &hmac::Key, kind: Kind, value: i64, item: ItemId, buyer: &BuyerId) -> hmac::Tag {
    let mut context = hmac::Context::with_key(key);
    context.update(&[kind as u8]);
    context.update(&value.to_be_bytes());
    context.update(&item.0.to_be_bytes());
    context.update(buyer.as_str().as_bytes());
    context.sign()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_works_for_its_buyer_and_item_while_its_key_is_kept() {
        let (keys, item) = (PassKeys::new(Duration::from_secs(1)), ItemId(1));
        let [ann, bob] = ["ann", "bob"].map(|name| name.parse().unwrap());
        let key = |time: u8| (Millis(time.into()), vec![time; 32]);
        keys.install(vec![key(1)]);
        let ticket = keys.ticket(7, item, &ann).unwrap();

        keys.install(vec![key(1), key(2)]);
        assert_ne!(keys.ticket(7, item, &ann).unwrap(), ticket);
        assert_eq!(keys.read_ticket(&ticket, item, &ann), Some(7));
        assert_eq!(keys.read_ticket(&ticket, item, &bob), None);
        assert_eq!(keys.read_ticket(&ticket, ItemId(2), &ann), None);
        assert_eq!(keys.read_pass(&ticket, item, &ann), Ok(None));
        for cut in 0..ticket.len() {
            assert_eq!(keys.read_ticket(&ticket[..cut], item, &ann), None);
            let other = if &ticket[cut..=cut] == "Q" { "g" } else { "Q" };
            let forged = [&ticket[..cut], other, &ticket[cut + 1..]].concat();
            assert_eq!(keys.read_ticket(&forged, item, &ann), None);
        }

        keys.install(vec![key(2)]);
        assert_eq!(keys.read_ticket(&ticket, item, &ann), None);
    }
}
