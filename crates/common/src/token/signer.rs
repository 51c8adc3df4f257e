use aws_lc_rs::hmac;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde_json::Value;

use super::{ClaimRules, hmac_key, jwt::HS256_HEADER};
use crate::{settings::Secret, time::Millis};

/// Makes HS256 buyer tokens, for load tests and the demo.
#[derive(Clone)]
pub struct Signer {
    key: hmac::Key,
    /// The claims up to the buyer's id, such as `{"iss":"shop","sub":`.
    opening: String,
}

impl Signer {
    /// Its tokens name the buyer in `sub`, and have no issuer or audience.
    pub fn new(secret: &Secret) -> Self {
        Self::following(secret, &ClaimRules::default())
    }

    /// Its tokens say what `rules` ask for.
    pub fn following(secret: &Secret, rules: &ClaimRules) -> Self {
        let mut opening = String::from("{");
        for (claim, value) in [("iss", &rules.jwt_issuer), ("aud", &rules.jwt_audience)] {
            if let Some(value) = value {
                opening += &format!("\"{claim}\":{},", Value::from(value.as_str()));
            }
        }
        opening += &format!("{}:", Value::from(rules.jwt_buyer_claim.as_str()));
        Self {
            key: hmac_key(secret),
            opening,
        }
    }

    pub fn sign(&self, buyer: &str, expires: Millis) -> String {
        let (buyer, seconds) = (Value::from(buyer), expires.0 / 1000);
        self.seal(&format!("{}{buyer},\"exp\":{seconds}}}", self.opening))
    }

    fn seal(&self, claims: &str) -> String {
        let mut token = String::with_capacity(128 + 2 * claims.len());
        token.push_str(HS256_HEADER);
        token.push('.');
        URL_SAFE_NO_PAD.encode_string(claims, &mut token);
        let tag = hmac::sign(&self.key, token.as_bytes());
        token.push('.');
        URL_SAFE_NO_PAD.encode_string(tag, &mut token);
        token
    }
}
