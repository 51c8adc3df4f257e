//! RS256 and ES256 tokens. Their signatures are slow to check, so each is checked only once.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use arc_swap::ArcSwap;
use aws_lc_rs::{
    digest::{SHA256, digest},
    signature::{ECDSA_P256_SHA256_FIXED, ParsedPublicKey, RSA_PKCS1_2048_8192_SHA256},
};
use jsonwebtoken::{Algorithm, DecodingKey};
use moka::{Expiry, policy::EvictionPolicy, sync::Cache};

use super::{BAD_SIGNATURE, ClaimRules, TokenSettings, claims::Claims, jwks::Jwks, jwt::Jwt};
use crate::{reply::Refusal, time::Millis};

const REMEMBERED_TOKENS: u64 = 65_536;
const REMEMBER_AT_MOST: Duration = Duration::from_hours(1);

#[derive(Clone)]
pub struct PublicKey {
    pub kid: Option<String>,
    pub algorithm: Algorithm,
    pub key: DecodingKey,
}

/// Keys, and the tokens that they signed. Both go together, so a withdrawn key's tokens stop working.
pub struct KeySet {
    keys: Vec<PublicKey>,
    /// The JWKS URL has not answered yet.
    incomplete: bool,
    /// By each token's SHA-256.
    verified: Cache<Box<[u8]>, Claims>,
}

impl KeySet {
    pub fn new(keys: Vec<PublicKey>, incomplete: bool) -> Self {
        let verified = Cache::builder()
            .max_capacity(REMEMBERED_TOKENS)
            .eviction_policy(EvictionPolicy::lru())
            .expire_after(UntilExpiry)
            .build();
        Self {
            keys,
            incomplete,
            verified,
        }
    }

    fn signed(&self, jwt: &Jwt, algorithm: Algorithm, kid: Option<&str>) -> bool {
        let message = jwt.signed.as_bytes();
        self.keys
            .iter()
            .filter(|key| key.algorithm == algorithm)
            .filter(|key| kid.is_none() || key.kid.is_none() || key.kid.as_deref() == kid)
            .any(|key| {
                jsonwebtoken::crypto::verify(jwt.signature, message, &key.key, key.algorithm)
                    .unwrap_or(false)
            })
    }
}

struct UntilExpiry;

impl<K> Expiry<K, Claims> for UntilExpiry {
    fn expire_after_create(&self, _: &K, claims: &Claims, _: Instant) -> Option<Duration> {
        Some(claims.expires.since(Millis::now()).min(REMEMBER_AT_MOST))
    }
}

pub struct PublicKeys {
    current: Arc<ArcSwap<KeySet>>,
    jwks: Option<Jwks>,
}

impl PublicKeys {
    pub async fn new(settings: &TokenSettings) -> anyhow::Result<Self> {
        let mut fixed = Vec::new();
        if let Some(path) = &settings.jwt_public_key_file {
            let name = || format!("SECKILL_JWT_PUBLIC_KEY_FILE {}", path.display());
            fixed.push(read_pem(path).with_context(name)?);
        }
        let set = KeySet::new(fixed.clone(), settings.jwks_url.is_some());
        let current = Arc::new(ArcSwap::from_pointee(set));
        let jwks = match &settings.jwks_url {
            Some(url) => Some(Jwks::follow(url, fixed, current.clone()).await?),
            None => None,
        };
        Ok(Self { current, jwks })
    }

    pub fn read(
        &self,
        jwt: &Jwt,
        algorithm: Algorithm,
        kid: Option<&str>,
        rules: &ClaimRules,
    ) -> Result<Claims, Refusal> {
        let set = self.current.load();
        let fingerprint = digest(&SHA256, jwt.whole.as_bytes());
        if let Some(claims) = set.verified.get(fingerprint.as_ref()) {
            return Ok(claims);
        }
        if !set.signed(jwt, algorithm, kid) {
            // The login server may have begun to sign with a new key.
            if let Some(jwks) = &self.jwks {
                jwks.refresh_soon();
            }
            return Err(if set.incomplete {
                Refusal::Unavailable("the keys of buyer tokens have not been fetched yet".into())
            } else {
                BAD_SIGNATURE
            });
        }
        let claims = rules.read(jwt)?;
        set.verified
            .insert(fingerprint.as_ref().into(), claims.clone());
        Ok(claims)
    }
}

fn read_pem(path: &Path) -> anyhow::Result<PublicKey> {
    let pem = std::fs::read(path)?;
    // A private key or another curve decodes too, but would never verify a token.
    let (algorithm, key) = if let Ok(key) = DecodingKey::from_rsa_pem(&pem)
        && ParsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.try_get_as_bytes()?).is_ok()
    {
        (Algorithm::RS256, key)
    } else if let Ok(key) = DecodingKey::from_ec_pem(&pem)
        && ParsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, key.try_get_as_bytes()?).is_ok()
    {
        (Algorithm::ES256, key)
    } else {
        bail!("must be an RSA or P-256 public key in PEM form");
    };
    Ok(PublicKey {
        kid: None,
        algorithm,
        key,
    })
}
