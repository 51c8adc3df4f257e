//! Limits on buyers and addresses. Every refusal here is made from memory of bounded size.

mod address;
mod bans;
mod settings;
mod throttle;

use std::sync::Arc;

pub use address::AddressLimit;
use axum::http::HeaderMap;
pub use bans::{Bans, MOST_BANS};
use serde_json::{Map, Value};
pub use settings::LimitSettings;
use sqlx::PgPool;
use throttle::{Answer, Throttle};

use crate::{
    ids::BuyerId,
    reply::Refusal,
    service::Life,
    time::Millis,
    token::{Buyer, Verifier},
};

/// The way in for every buyer call: the token, then the buyer's ban and bucket.
pub struct Guard {
    verifier: Verifier,
    real: Option<Throttle<BuyerId>>,
    /// Apart, so that a test token cannot use up the bucket of a real buyer of the same name.
    rehearsing: Option<Throttle<BuyerId>>,
    pub bans: Arc<Bans>,
}

impl Guard {
    pub fn start(
        verifier: Verifier,
        settings: &LimitSettings,
        ledger: &PgPool,
        life: &Life,
    ) -> Self {
        let bucket = settings.buyer_bucket();
        Self {
            verifier,
            real: bucket.map(|bucket| Throttle::new(bucket, settings.abuse())),
            rehearsing: bucket.map(|bucket| Throttle::new(bucket, None)),
            bans: Bans::start(settings.ban_for, ledger, life),
        }
    }

    /// The buyer of a call that even the banned may make.
    pub fn verify(&self, headers: &HeaderMap, now: Millis) -> Result<Buyer, Refusal> {
        let buyer = self.identify(headers, now)?;
        self.charge(&buyer, now)?;
        Ok(buyer)
    }

    /// Checks only the token. Follow it with [`Self::let_compete`].
    pub fn identify(&self, headers: &HeaderMap, now: Millis) -> Result<Buyer, Refusal> {
        self.verifier.verify(headers, now)
    }

    /// The limits on a call that competes for stock.
    pub fn let_compete(&self, buyer: &Buyer, now: Millis) -> Result<(), Refusal> {
        if self.bans.holds(&buyer.id, now) {
            return Err(Refusal::Banned);
        }
        self.charge(buyer, now)
    }

    /// See [`Verifier::claims`].
    pub fn claims(&self, headers: &HeaderMap) -> Option<Map<String, Value>> {
        self.verifier.claims(headers)
    }

    fn charge(&self, buyer: &Buyer, now: Millis) -> Result<(), Refusal> {
        let throttle = match buyer.test_only {
            true => &self.rehearsing,
            false => &self.real,
        };
        let answer = (throttle.as_ref()).map_or(Answer::Go, |it| it.charge(&buyer.id, now));
        if answer == Answer::Abusive {
            self.bans.impose(&buyer.id, now);
        }
        answer.into_result()
    }
}
