//! Setting a session's rules: who may buy, and the schedule of a lottery or a waiting room.

use chrono_tz::Tz;
use common::{reply::Refusal, time::Millis};
use serde::{Deserialize, Deserializer};

use super::body::SessionTerms;
use crate::{
    admin::{
        checks::AtField,
        times::{Edge, TypedTime},
    },
    catalog::{Eligibility, Mode, Rules},
};

/// The rules that a request names. Bodies list these fields themselves, because an error in a
/// flattened field would not say which it is.
pub struct RulesChange {
    pub mode: Option<Mode>,
    pub reserve_start: Option<TypedTime>,
    pub draw_time: Option<TypedTime>,
    pub buy_window_seconds: Option<u32>,
    pub admit_rate: Option<u32>,
    /// `Some(None)` removes it.
    pub eligibility: Option<Option<Eligibility>>,
}

/// Tells a field that is `null` from one that is absent.
pub fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<Option<T>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

impl RulesChange {
    /// A new mode leaves the old one's schedule behind.
    pub fn apply(self, terms: &mut SessionTerms, zone: Tz) -> Result<(), Refusal> {
        let mode = self.mode.unwrap_or(terms.mode);
        let mut old = std::mem::take(&mut terms.rules);
        let eligibility = self.eligibility.unwrap_or(old.eligibility.take());
        if mode != terms.mode {
            old = Rules::default();
        }
        let read = |time: Option<TypedTime>, field| -> Result<Option<Millis>, Refusal> {
            (time.map(|time| time.read(zone, Edge::Start)).transpose()).at(field)
        };
        let rules = Rules {
            reserve_start: read(self.reserve_start, "reserveStart")?.or(old.reserve_start),
            draw_time: read(self.draw_time, "drawTime")?.or(old.draw_time),
            buy_window_seconds: self.buy_window_seconds.or(old.buy_window_seconds),
            admit_rate: self.admit_rate.or(old.admit_rate),
            eligibility,
        };
        (terms.mode, terms.rules) = (mode, rules.with_defaults(mode));
        Ok(())
    }
}
