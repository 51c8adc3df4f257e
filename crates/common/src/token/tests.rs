use std::time::{Duration, Instant};

use aws_lc_rs::{
    encoding::AsDer,
    rand::SystemRandom,
    rsa,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair, RSA_PKCS1_SHA256},
};
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

use super::*;
use crate::reply::Reason;

const REAL: &str = "the-real-secret-of-32-bytes-or-more";
const TEST: &str = "the-test-secret-of-32-bytes-or-more";
const NOW: Millis = Millis(4_000_000_000_000);
const LATER: Millis = Millis(4_000_000_060_000);
const CLAIMS: &str = r#"{"sub":"ann","exp":4000000060}"#;

fn secrets() -> TokenSettings {
    TokenSettings {
        jwt_secret: REAL.parse().ok(),
        test_jwt_secret: TEST.parse().ok(),
        ..Default::default()
    }
}

fn bearer(token: &str) -> HeaderMap {
    let value = format!("Bearer {token}").parse().unwrap();
    HeaderMap::from_iter([(axum::http::header::AUTHORIZATION, value)])
}

/// The buyer's id, or the refusal's message.
fn check(verifier: &Verifier, token: &str) -> Result<String, String> {
    let result = verifier.verify(&bearer(token), NOW);
    result
        .map(|buyer| buyer.id.to_string())
        .map_err(|refusal| refusal.message().to_owned())
}

fn b64(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

fn assemble(header: Value, claims: &str, sign: impl Fn(&[u8]) -> Vec<u8>) -> String {
    let signed = format!("{}.{}", b64(header.to_string()), b64(claims));
    format!("{signed}.{}", b64(sign(signed.as_bytes())))
}

fn with_hmac(header: Value, claims: &str, secret: &[u8]) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret);
    assemble(header, claims, |m| hmac::sign(&key, m).as_ref().to_vec())
}

fn hs256(claims: &str) -> String {
    with_hmac(json!({"alg": "HS256", "kid": "1"}), claims, REAL.as_bytes())
}

enum Pair {
    Rsa(rsa::KeyPair),
    Ec(EcdsaKeyPair),
}

impl Pair {
    fn rsa() -> Self {
        Self::Rsa(rsa::KeyPair::generate(rsa::KeySize::Rsa2048).unwrap())
    }

    fn ec() -> Self {
        Self::Ec(EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap())
    }

    fn token(&self, kid: &str) -> String {
        let random = SystemRandom::new();
        match self {
            Self::Rsa(pair) => assemble(json!({"alg": "RS256", "kid": kid}), CLAIMS, |m| {
                let mut signature = vec![0; pair.public_modulus_len()];
                pair.sign(&RSA_PKCS1_SHA256, &random, m, &mut signature)
                    .unwrap();
                signature
            }),
            Self::Ec(pair) => assemble(json!({"alg": "ES256", "kid": kid}), CLAIMS, |m| {
                pair.sign(&random, m).unwrap().as_ref().to_vec()
            }),
        }
    }

    fn pem(&self) -> String {
        let der = match self {
            Self::Rsa(pair) => STANDARD.encode(pair.public_key().as_der().unwrap().as_ref()),
            Self::Ec(pair) => STANDARD.encode(pair.public_key().as_der().unwrap().as_ref()),
        };
        format!("-----BEGIN PUBLIC KEY-----\r\n{der}\r\n-----END PUBLIC KEY-----\r\n")
    }

    fn jwk(&self, kid: &str) -> Value {
        match self {
            Self::Rsa(pair) => json!({"kty": "RSA", "kid": kid, "use": "sig", "e": "AQAB",
                "n": b64(pair.public_key().modulus().big_endian_without_leading_zero())}),
            Self::Ec(pair) => {
                let (x, y) = pair.public_key().as_ref()[1..].split_at(32);
                json!({"kty": "EC", "kid": kid, "crv": "P-256", "x": b64(x), "y": b64(y)})
            }
        }
    }
}

async fn from_pem(pem: &str) -> anyhow::Result<Verifier> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, pem).unwrap();
    let settings = TokenSettings {
        jwt_public_key_file: Some(file.path().into()),
        ..Default::default()
    };
    Verifier::new(&settings).await
}

/// Publishes these keys, or fails with 500.
async fn publish(server: &MockServer, keys: Option<Value>) {
    let reply = match keys {
        Some(keys) => ResponseTemplate::new(200).set_body_json(json!({"keys": keys})),
        None => ResponseTemplate::new(500),
    };
    server.reset().await;
    let mock = Mock::given(matchers::any()).respond_with(reply);
    mock.mount(server).await;
}

async fn from_jwks(keys: Option<Value>) -> (MockServer, Verifier) {
    let server = MockServer::builder().start().await;
    publish(&server, keys).await;
    let settings = TokenSettings {
        jwks_url: server.uri().parse().ok(),
        ..Default::default()
    };
    (server, Verifier::new(&settings).await.unwrap())
}

async fn fetches(server: &MockServer) -> usize {
    server.received_requests().await.unwrap().len()
}

async fn until(condition: impl AsyncFn() -> bool) {
    let start = Instant::now();
    while !condition().await {
        assert!(start.elapsed() < Duration::from_mins(1), "never happened");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

#[tokio::test]
async fn each_secret_marks_its_buyers() {
    let verifier = Verifier::new(&secrets()).await.unwrap();
    for (secret, test_only) in [(REAL, false), (TEST, true)] {
        let headers = bearer(&Signer::new(&secret.parse().unwrap()).sign("a\"n", LATER));
        let id = "a\"n".parse().unwrap();
        assert_eq!(verifier.verify(&headers, NOW), Ok(Buyer { id, test_only }));
        assert_eq!(verifier.claims(&headers).unwrap()["sub"], "a\"n");
    }
}

#[tokio::test]
async fn ids_and_times_are_exact() {
    let verifier = Verifier::new(&secrets()).await.unwrap();
    for (claims, id) in [
        (r#""sub": 9007199254740993 "#, "9007199254740993"),
        (r#""sub":123456789012345678901"#, "123456789012345678901"),
        (r#""sub":"\u674e","x":[{"sub":"bob"}]"#, "李"),
        (r#""sub":"ann","nbf":4000000001.5"#, "ann"),
    ] {
        let token = hs256(&format!(r#"{{{claims},"exp":4000000001}}"#));
        assert_eq!(check(&verifier, &token).as_deref(), Ok(id));
    }
}

#[tokio::test]
async fn a_bad_token_is_told_why() {
    let verifier = Verifier::new(&secrets()).await.unwrap();
    let header = |header| with_hmac(header, CLAIMS, REAL.as_bytes());
    let stranger = with_hmac(json!({"alg": "HS256"}), CLAIMS, b"other");
    for (token, expected) in [
        (hs256(r#"{"sub":"a","exp":4000000000}"#), "expired"),
        (hs256(r#"{"sub":"a"}"#), "exp is missing"),
        (hs256(r#"{"sub":"a","exp":"soon"}"#), "in seconds"),
        (
            hs256(r#"{"sub":"a","exp":5e9,"nbf":4.1e9}"#),
            "not valid yet",
        ),
        (hs256(r#"{"exp":5e9}"#), "sub must be"),
        (hs256(r#"{"sub":1.5,"exp":5e9}"#), "sub must be"),
        (hs256(r#"{"sub":null,"exp":5e9}"#), "sub must be"),
        (hs256(r#"{"sub":"a\n","exp":5e9}"#), "sub must be"),
        (hs256("[]"), "JSON object"),
        (hs256(&" ".repeat(8192)), "larger than"),
        (header(json!({"alg": "none"})), "alg must be"),
        (header(json!({"alg": "RS256"})), "not signed"),
        (header(json!({"alg": "HS256", "crit": ["b64"]})), "crit"),
        (stranger, "not signed"),
        ("undefined".into(), "not a JWT"),
    ] {
        let message = check(&verifier, &token).unwrap_err();
        assert!(message.contains(expected), "{expected}: {message}");
    }
    let nobody = verifier.verify(&HeaderMap::new(), NOW).unwrap_err();
    assert_eq!(nobody.reason(), Reason::Unauthorized);
}

#[tokio::test]
async fn issuer_audience_and_buyer_claim_follow_the_settings() {
    let claims = ClaimRules {
        jwt_issuer: Some("https://id/".into()),
        jwt_audience: Some("sale".into()),
        jwt_buyer_claim: "uid".into(),
    };
    let signer = Signer::following(&REAL.parse().unwrap(), &claims);
    let settings = TokenSettings {
        claims,
        ..secrets()
    };
    let verifier = Verifier::new(&settings).await.unwrap();
    assert_eq!(check(&verifier, &signer.sign("7", LATER)).unwrap(), "7");
    for (claims, accepted) in [
        (r#""uid":7,"iss":"https:\/\/id\/","aud":["x","sale"]"#, true),
        (r#""uid":7,"iss":"https://id/","aud":["x"]"#, false),
        (r#""uid":7,"iss":"https://id/","aud":"sales""#, false),
        (r#""uid":7,"iss":"https://id/""#, false),
        (r#""uid":7,"iss":"other","aud":"sale""#, false),
        (r#""uid":7,"aud":"sale""#, false),
        (r#""sub":7,"iss":"https://id/","aud":"sale""#, false),
    ] {
        let token = hs256(&format!(r#"{{{claims},"exp":5e9}}"#));
        assert_eq!(check(&verifier, &token).is_ok(), accepted, "{claims}");
    }
}

#[tokio::test]
async fn unusable_settings_stop_the_start() {
    for jwt_secret in [None, TEST.parse().ok()] {
        let settings = TokenSettings {
            jwt_secret,
            ..secrets()
        };
        assert!(Verifier::new(&settings).await.is_err());
    }
    let error = from_pem("ssh-rsa AAAA").await.err().unwrap();
    assert!(format!("{error:#}").contains("in PEM form"));
}

#[tokio::test]
async fn a_public_key_verifies_only_its_own_tokens() {
    for pair in [Pair::rsa(), Pair::ec()] {
        let verifier = from_pem(&pair.pem()).await.unwrap();
        let token = pair.token("any");
        assert_eq!(check(&verifier, &token).unwrap(), "ann");
        // Now it is remembered, and must still expire.
        assert_eq!(check(&verifier, &token).unwrap(), "ann");
        assert!(verifier.verify(&bearer(&token), LATER).is_err());

        assert!(check(&verifier, &Pair::ec().token("any")).is_err());
        let confused = with_hmac(json!({"alg": "HS256"}), CLAIMS, pair.pem().as_bytes());
        assert!(check(&verifier, &confused).is_err());
    }
}

#[tokio::test]
async fn a_rotated_key_is_fetched_and_the_old_one_withdrawn() {
    let (old, new) = (Pair::rsa(), Pair::ec());
    let (old_token, new_token) = (old.token("old"), new.token("new"));
    let foreign = [json!({"kty": "?"}), json!({"kty": "oct", "k": b64(REAL)})];
    let (server, verifier) = from_jwks(Some(json!([foreign[0], foreign[1], old.jwk("old")]))).await;
    assert!(check(&verifier, &old_token).is_ok());
    assert!(check(&verifier, &hs256(CLAIMS)).is_err());

    publish(&server, Some(json!([new.jwk("new")]))).await;
    until(async || check(&verifier, &new_token).is_ok()).await;
    assert!(check(&verifier, &old_token).is_err());
}

#[tokio::test]
async fn keys_outlast_an_outage_and_strangers_cause_few_fetches() {
    let (pair, stranger) = (Pair::ec(), Pair::ec().token("unknown"));
    let start = Instant::now();
    let (server, verifier) = from_jwks(Some(json!([pair.jwk("k")]))).await;
    publish(&server, None).await;
    until(async || check(&verifier, &stranger).is_err() && fetches(&server).await >= 2).await;
    assert!(start.elapsed() >= 2 * jwks::MIN_GAP);
    assert!(check(&verifier, &pair.token("k")).is_ok());
}

#[tokio::test]
async fn buyers_wait_until_the_first_keys_arrive() {
    let pair = Pair::ec();
    let (server, verifier) = from_jwks(None).await;
    let refusal = verifier.verify(&bearer(&pair.token("k")), NOW).unwrap_err();
    assert_eq!(refusal.reason(), Reason::Unavailable);
    publish(&server, Some(json!([pair.jwk("k")]))).await;
    until(async || check(&verifier, &pair.token("k")).is_ok()).await;
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn an_altered_token_is_refused(place: prop::sample::Index, letter in "[ -~]") {
        let verifier = futures::executor::block_on(Verifier::new(&secrets())).unwrap();
        let token = Signer::new(&REAL.parse().unwrap()).sign("ann", LATER);
        let (mut altered, place) = (token.clone(), place.index(token.len()));
        altered.replace_range(place..=place, &letter);
        prop_assert_eq!(check(&verifier, &altered).is_ok(), altered == token);
    }
}
