//! Checking a notice's signature, as the Standard Webhooks specification describes it.

use std::str::FromStr;

use aws_lc_rs::{constant_time::verify_slices_are_equal, hmac};
use axum::http::HeaderMap;
use base64::{Engine, prelude::BASE64_STANDARD};
use common::{ids::Invalid, reply::Refusal, settings::Secret, time::Millis};

const TOLERANCE_SECONDS: u64 = 300;

/// The keys that may sign a notice: more than one while the shop changes its key.
#[derive(Debug, Clone)]
pub struct SigningKeys(Vec<hmac::Key>);

impl FromStr for SigningKeys {
    type Err = Invalid;
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let keys = text.split(',').map(|key| {
            let key = BASE64_STANDARD
                .decode(key.trim().strip_prefix("whsec_")?)
                .ok()?;
            (key.len() >= Secret::MIN_BYTES).then(|| hmac::Key::new(hmac::HMAC_SHA256, &key))
        });
        (keys.collect::<Option<_>>().map(Self))
            .ok_or(Invalid("whsec_ followed by the base64 of 32 bytes or more"))
    }
}

impl SigningKeys {
    pub fn verify(&self, headers: &HeaderMap, body: &[u8], now: Millis) -> Result<(), Refusal> {
        let refuse =
            |name: &str, cause: &str| Refusal::Unauthorized(format!("{name}: {cause}").into());
        let header = |name: &str| {
            let value = headers.get(name).and_then(|value| value.to_str().ok());
            value.ok_or_else(|| refuse(name, "this header is missing"))
        };
        let id = header("webhook-id")?;
        let timestamp = header("webhook-timestamp")?;
        let signatures = header("webhook-signature")?;

        let is_recent = |seconds: i64| seconds.abs_diff(now.0 / 1000) <= TOLERANCE_SECONDS;
        if !timestamp.parse().is_ok_and(is_recent) {
            let cause = "must be seconds since the epoch, within five minutes of now";
            return Err(refuse("webhook-timestamp", cause));
        }
        let signed = [id.as_bytes(), timestamp.as_bytes(), body].join(&b'.');
        let expected: Vec<hmac::Tag> = self.0.iter().map(|key| hmac::sign(key, &signed)).collect();
        let is_expected = |offered: Vec<u8>| {
            (expected.iter()).any(|tag| verify_slices_are_equal(tag.as_ref(), &offered).is_ok())
        };
        signatures
            .split(' ')
            .filter_map(|signature| BASE64_STANDARD.decode(signature.strip_prefix("v1,")?).ok())
            .any(is_expected)
            .then_some(())
            .ok_or_else(|| {
                refuse(
                    "webhook-signature",
                    "does not match the id, timestamp and body",
                )
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_need_the_prefix_and_32_bytes() {
        let key = |bytes: usize| format!("whsec_{}", BASE64_STANDARD.encode(vec![7; bytes]));
        assert!(
            format!("{}, {}", key(32), key(64))
                .parse::<SigningKeys>()
                .is_ok()
        );
        let unprefixed = key(32).replace("whsec_", "");
        for bad in [
            key(31),
            unprefixed,
            format!("{},", key(32)),
            "whsec_!".repeat(9),
        ] {
            assert!(bad.parse::<SigningKeys>().is_err(), "{bad}");
        }
    }
}
