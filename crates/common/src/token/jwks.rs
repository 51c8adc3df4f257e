//! Keeps the public keys in step with the login server's JWKS document.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use arc_swap::ArcSwap;
use jsonwebtoken::{
    Algorithm, DecodingKey,
    jwk::{AlgorithmParameters, EllipticCurve, Jwk, KeyAlgorithm, PublicKeyUse},
};
use serde::Deserialize;
use serde_json::Value;
use tokio::{sync::Notify, time::sleep};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::public::{KeySet, PublicKey};
use crate::{settings::SecretUrl, telemetry::Trouble};

const TIMEOUT: Duration = Duration::from_secs(5);
const REFRESH_EVERY: Duration = Duration::from_mins(5);
/// Anyone can send a token with an unknown key, so this bounds the calls that they can cause.
pub const MIN_GAP: Duration = Duration::from_secs(2);
const MAX_BYTES: usize = 256 << 10;

pub struct Jwks {
    wanted: Arc<Notify>,
    _task: AbortOnDropHandle<()>,
}

impl Jwks {
    /// Fetches once, then goes on in the background. `current` gets the fetched keys and `fixed`.
    pub async fn follow(
        url: &SecretUrl,
        fixed: Vec<PublicKey>,
        current: Arc<ArcSwap<KeySet>>,
    ) -> anyhow::Result<Self> {
        let url = Url::parse(url.expose())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .context("SECKILL_JWKS_URL must be an http:// or https:// URL")?;
        let mut follower = Follower {
            http: reqwest::Client::builder().timeout(TIMEOUT).build()?,
            url,
            fixed,
            current,
            known: Vec::new(),
            trouble: Trouble::of("fetching the keys at SECKILL_JWKS_URL"),
        };
        let mut fresh = follower.refresh().await;
        let wanted = Arc::new(Notify::new());
        let asked = wanted.clone();
        let task = tokio::spawn(async move {
            loop {
                sleep(MIN_GAP).await;
                if fresh {
                    let _ = tokio::time::timeout(REFRESH_EVERY, asked.notified()).await;
                }
                fresh = follower.refresh().await;
            }
        });
        Ok(Self {
            wanted,
            _task: AbortOnDropHandle::new(task),
        })
    }

    pub fn refresh_soon(&self) {
        self.wanted.notify_one();
    }
}

struct Follower {
    http: reqwest::Client,
    url: Url,
    fixed: Vec<PublicKey>,
    current: Arc<ArcSwap<KeySet>>,
    known: Vec<Value>,
    trouble: Trouble,
}

#[derive(Deserialize)]
struct Document {
    /// Left unparsed, so that one key of a foreign kind does not spoil the others.
    keys: Vec<Value>,
}

impl Follower {
    /// Whether it worked. If not, the keys stay as they were.
    async fn refresh(&mut self) -> bool {
        let result = self.fetch().await.and_then(|keys| self.install(keys));
        self.trouble.note(result).is_some()
    }

    async fn fetch(&self) -> anyhow::Result<Vec<Value>> {
        let response = self.http.get(self.url.clone()).send().await;
        let mut response = response
            .and_then(reqwest::Response::error_for_status)
            .map_err(reqwest::Error::without_url)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|e| e.without_url())? {
            body.extend_from_slice(&chunk);
            ensure!(body.len() <= MAX_BYTES, "it is larger than 256 KiB");
        }
        let document: Document = serde_json::from_slice(&body).context("it is not a JWKS")?;
        Ok(document.keys)
    }

    fn install(&mut self, fetched: Vec<Value>) -> anyhow::Result<()> {
        let mut keys: Vec<_> = fetched.iter().filter_map(signing_key).collect();
        ensure!(!keys.is_empty(), "it has no RS256 or ES256 signing key");
        if fetched != self.known {
            keys.extend(self.fixed.iter().cloned());
            self.current.store(Arc::new(KeySet::new(keys, false)));
            self.known = fetched;
        }
        Ok(())
    }
}

fn signing_key(json: &Value) -> Option<PublicKey> {
    let jwk = Jwk::deserialize(json).ok()?;
    let algorithm = match (&jwk.algorithm, &jwk.common.key_algorithm) {
        _ if jwk.common.public_key_use == Some(PublicKeyUse::Encryption) => return None,
        (AlgorithmParameters::RSA(_), None | Some(KeyAlgorithm::RS256)) => Algorithm::RS256,
        (AlgorithmParameters::EllipticCurve(key), None | Some(KeyAlgorithm::ES256))
            if key.curve == EllipticCurve::P256 =>
        {
            Algorithm::ES256
        }
        _ => return None,
    };
    Some(PublicKey {
        key: DecodingKey::from_jwk(&jwk).ok()?,
        kid: jwk.common.key_id,
        algorithm,
    })
}
