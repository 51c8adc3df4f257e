//! Takes a token apart, without trusting any of it.

use axum::http::{HeaderMap, header::AUTHORIZATION};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jsonwebtoken::Algorithm;
use serde::{Deserialize, de::IgnoredAny};

use super::{BAD_SIGNATURE, unauthorized};
use crate::reply::Refusal;

const MAX_BYTES: usize = 8 << 10;

/// `{"alg":"HS256","typ":"JWT"}`
pub const HS256_HEADER: &str = "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9";

/// Headers that need no decoding: the one above, the same in the other order, and without `typ`.
const USUAL_HS256_HEADERS: [&str; 3] = [
    HS256_HEADER,
    "eyJ0eXAiOiJKV1QiLCJhbGciOiJIUzI1NiJ9",
    "eyJhbGciOiJIUzI1NiJ9",
];

const MISSING: Refusal = unauthorized("Authorization: must be Bearer and a buyer token");
const MALFORMED: Refusal = unauthorized("token: not a JWT");

pub struct Jwt<'a> {
    pub whole: &'a str,
    /// The header and the payload, which the signature covers.
    pub signed: &'a str,
    pub signature: &'a str,
    header: &'a str,
    payload: &'a str,
}

/// How a token says that it was signed.
pub enum Signing {
    Secret,
    Public {
        algorithm: Algorithm,
        kid: Option<String>,
    },
}

#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: Option<String>,
    crit: Option<IgnoredAny>,
}

impl<'a> Jwt<'a> {
    pub fn of(headers: &'a HeaderMap) -> Result<Self, Refusal> {
        let value = headers.get(AUTHORIZATION).ok_or(MISSING)?.as_bytes();
        let (_, whole) = value
            .split_at_checked("bearer ".len())
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"bearer "))
            .ok_or(MISSING)?;
        if whole.len() > MAX_BYTES {
            return Err(unauthorized("token: larger than 8 KiB"));
        }
        let whole = str::from_utf8(whole.trim_ascii()).map_err(|_| MALFORMED)?;
        let (signed, signature) = whole.rsplit_once('.').ok_or(MALFORMED)?;
        let (header, payload) = signed.split_once('.').ok_or(MALFORMED)?;
        Ok(Self {
            whole,
            signed,
            signature,
            header,
            payload,
        })
    }

    pub fn signing(&self) -> Result<Signing, Refusal> {
        if USUAL_HS256_HEADERS.contains(&self.header) {
            return Ok(Signing::Secret);
        }
        let Header { alg, kid, crit } =
            serde_json::from_str(&decode(self.header)?).map_err(|_| MALFORMED)?;
        if crit.is_some() {
            return Err(unauthorized("token: crit extensions are not supported"));
        }
        let algorithm = match alg.as_str() {
            "HS256" => return Ok(Signing::Secret),
            "RS256" => Algorithm::RS256,
            "ES256" => Algorithm::ES256,
            _ => return Err(unauthorized("token: alg must be HS256, RS256 or ES256")),
        };
        Ok(Signing::Public { algorithm, kid })
    }

    /// The signature of an HS256 token.
    pub fn tag(&self) -> Result<[u8; 32], Refusal> {
        let mut tag = [0; 32];
        match URL_SAFE_NO_PAD.decode_slice(self.signature, &mut tag) {
            Ok(32) => Ok(tag),
            _ => Err(BAD_SIGNATURE),
        }
    }

    pub fn payload(&self) -> Result<String, Refusal> {
        decode(self.payload)
    }
}

fn decode(part: &str) -> Result<String, Refusal> {
    let bytes = URL_SAFE_NO_PAD.decode(part).map_err(|_| MALFORMED)?;
    String::from_utf8(bytes).map_err(|_| MALFORMED)
}
