//! Buyer tokens: JWTs that the shop signs, and that name a buyer.

mod claims;
mod jwks;
mod jwt;
mod public;
mod settings;
mod signer;
#[cfg(test)]
mod tests;

use anyhow::ensure;
use aws_lc_rs::hmac;
use axum::http::HeaderMap;
use serde_json::{Map, Value};

pub use settings::{ClaimRules, TokenSettings};
pub use signer::Signer;

use crate::{ids::BuyerId, reply::Refusal, settings::Secret, time::Millis};
use jwt::{Jwt, Signing};
use public::PublicKeys;

/// Who sent a request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Buyer {
    pub id: BuyerId,
    /// The token was signed by the test key, so it counts only in test sessions.
    pub test_only: bool,
}

/// Checks buyer tokens. Secrets verify only HS256, and a public key only its own algorithm, so a
/// token's header can never make one kind of key stand in for another.
pub struct Verifier {
    rules: ClaimRules,
    real: Option<hmac::Key>,
    test: Option<hmac::Key>,
    public: PublicKeys,
}

impl Verifier {
    /// A JWKS URL that is down does not stop the start: it is tried again in the background.
    pub async fn new(settings: &TokenSettings) -> anyhow::Result<Self> {
        let (real, test) = (&settings.jwt_secret, &settings.test_jwt_secret);
        ensure!(
            real.is_some() || settings.jwt_public_key_file.is_some() || settings.jwks_url.is_some(),
            "buyer tokens need a key: set SECKILL_JWT_SECRET, SECKILL_JWT_PUBLIC_KEY_FILE or SECKILL_JWKS_URL"
        );
        ensure!(
            !matches!((real, test), (Some(real), Some(test)) if real.matches(test.expose())),
            "SECKILL_TEST_JWT_SECRET must differ from SECKILL_JWT_SECRET"
        );
        Ok(Self {
            rules: settings.claims.clone(),
            real: real.as_ref().map(hmac_key),
            test: test.as_ref().map(hmac_key),
            public: PublicKeys::new(settings).await?,
        })
    }

    /// The buyer named by the request's `Authorization: Bearer` token.
    pub fn verify(&self, headers: &HeaderMap, now: Millis) -> Result<Buyer, Refusal> {
        let jwt = Jwt::of(headers)?;
        let (claims, test_only) = match jwt.signing()? {
            Signing::Secret => {
                let test_only = self.signed_for_tests(&jwt)?;
                (self.rules.read(&jwt)?, test_only)
            }
            Signing::Public { algorithm, kid } => {
                let kid = kid.as_deref();
                (self.public.read(&jwt, algorithm, kid, &self.rules)?, false)
            }
        };
        let id = claims.buyer_at(now)?;
        Ok(Buyer { id, test_only })
    }

    /// All claims of the request's token. This checks nothing: call [`Self::verify`] first.
    pub fn claims(&self, headers: &HeaderMap) -> Option<Map<String, Value>> {
        serde_json::from_str(&Jwt::of(headers).ok()?.payload().ok()?).ok()
    }

    /// Whether it was the test key that signed an HS256 token. Fails if neither secret did.
    fn signed_for_tests(&self, jwt: &Jwt) -> Result<bool, Refusal> {
        let tag = jwt.tag()?;
        [(&self.real, false), (&self.test, true)]
            .into_iter()
            .find_map(|(key, test_only)| {
                let verified = hmac::verify(key.as_ref()?, jwt.signed.as_bytes(), &tag);
                verified.ok().map(|()| test_only)
            })
            .ok_or(BAD_SIGNATURE)
    }
}

fn hmac_key(secret: &Secret) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, secret.expose().as_bytes())
}

const fn unauthorized(message: &'static str) -> Refusal {
    Refusal::Unauthorized(std::borrow::Cow::Borrowed(message))
}

const BAD_SIGNATURE: Refusal = unauthorized("token: not signed by a key of this shop");
