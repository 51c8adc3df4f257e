//! Reads the few claims that matter, in one pass and without building a tree.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{ClaimRules, jwt::Jwt, unauthorized};
use crate::{ids::BuyerId, reply::Refusal, time::Millis};

/// Tokens are used at once, so one from a login server whose clock runs ahead would fail `nbf`.
const CLOCK_SKEW_SECONDS: f64 = 5.0;

/// What is left to check of a token whose signature, issuer and audience are right.
#[derive(Clone)]
pub struct Claims {
    buyer: BuyerId,
    not_before: Millis,
    pub expires: Millis,
}

impl Claims {
    pub fn buyer_at(self, now: Millis) -> Result<BuyerId, Refusal> {
        if now >= self.expires {
            Err(unauthorized("token: expired"))
        } else if now < self.not_before {
            Err(unauthorized("token: not valid yet (nbf)"))
        } else {
            Ok(self.buyer)
        }
    }
}

impl ClaimRules {
    pub(super) fn read(&self, jwt: &Jwt) -> Result<Claims, Refusal> {
        let payload = jwt.payload()?;
        let mut json = serde_json::Deserializer::from_str(&payload);
        let found = json
            .deserialize_map(Finder(self))
            .and_then(|found| json.end().map(|()| found))
            .map_err(|_| {
                unauthorized("token: the claims must be a JSON object, with exp and nbf in seconds")
            })?;

        if let Some(issuer) = &self.jwt_issuer
            && found.issuer.and_then(text).as_deref() != Some(issuer.as_str())
        {
            return Err(unauthorized("token: iss is not the expected issuer"));
        }
        if let Some(audience) = &self.jwt_audience
            && !found.audience.is_some_and(|aud| holds(aud, audience))
        {
            return Err(unauthorized("token: aud lacks the expected audience"));
        }
        let expires = found.expires.ok_or(unauthorized("token: exp is missing"))?;
        let not_before = found.not_before.unwrap_or(0.0) - CLOCK_SKEW_SECONDS;
        let buyer = found.buyer.and_then(buyer_id).ok_or_else(|| {
            let claim = &self.jwt_buyer_claim;
            let rule = "an integer, or 1 to 128 bytes of text without control characters";
            Refusal::Unauthorized(format!("token: {claim} must be {rule}").into())
        })?;
        Ok(Claims {
            buyer,
            not_before: moment(not_before),
            expires: moment(expires),
        })
    }
}

fn moment(seconds: f64) -> Millis {
    Millis((seconds * 1000.0) as i64)
}

/// An integer is taken as written, so that none of its digits is rounded away.
fn buyer_id(raw: &RawValue) -> Option<BuyerId> {
    let is_integer = raw.get().bytes().all(|b| b.is_ascii_digit() || b == b'-');
    if is_integer {
        raw.get().parse().ok()
    } else {
        text(raw)?.parse().ok()
    }
}

/// A JSON string, borrowed unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

fn text(raw: &RawValue) -> Option<Cow<'_, str>> {
    serde_json::from_str(raw.get()).ok().map(|Text(text)| text)
}

/// `aud` is one string or a list of them.
fn holds(aud: &RawValue, wanted: &str) -> bool {
    if aud.get().starts_with('[') {
        serde_json::from_str::<Vec<Text>>(aud.get())
            .is_ok_and(|list| list.iter().any(|Text(one)| one == wanted))
    } else {
        text(aud).is_some_and(|one| one == wanted)
    }
}

#[derive(Default)]
struct Found<'a> {
    buyer: Option<&'a RawValue>,
    issuer: Option<&'a RawValue>,
    audience: Option<&'a RawValue>,
    expires: Option<f64>,
    not_before: Option<f64>,
}

/// Written out rather than derived, because the name of the buyer's claim is a setting.
struct Finder<'r>(&'r ClaimRules);

impl<'de> Visitor<'de> for Finder<'_> {
    type Value = Found<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Found<'de>, A::Error> {
        let mut found = Found::default();
        while let Some(Text(name)) = map.next_key()? {
            match &*name {
                name if name == self.0.jwt_buyer_claim => found.buyer = Some(map.next_value()?),
                "exp" => found.expires = map.next_value()?,
                "nbf" => found.not_before = map.next_value()?,
                "iss" => found.issuer = Some(map.next_value()?),
                "aud" => found.audience = Some(map.next_value()?),
                _ => {
                    map.next_value::<IgnoredAny>()?;
                }
            }
        }
        Ok(found)
    }
}
