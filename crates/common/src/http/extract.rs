//! Extractors whose failures are replies in the API's own form, naming the field at fault.

use std::time::Duration;

use axum::{
    body::{Body, Bytes},
    extract::{FromRequest, FromRequestParts, Request, path::ErrorKind, rejection::PathRejection},
    http::{HeaderMap, header, request::Parts},
};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::DeserializeOwned;

use crate::reply::Refusal;

/// The size of a request body, unless its route names another.
pub const BODY_LIMIT: usize = 64 * 1024;

/// The token in `Authorization: Bearer`.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let value = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = value.split_at_checked("Bearer ".len())?;
    scheme.eq_ignore_ascii_case("Bearer ").then(|| token.trim())
}

/// Reads a whole body, bounded in size and in time: ten seconds, and one more per 100 kB allowed.
pub async fn read_body(body: Body, limit: usize) -> Result<Bytes, Refusal> {
    let too_large = || Refusal::TooLarge(format!("body: larger than {limit} bytes").into());
    if hyper::body::Body::size_hint(&body).lower() > limit as u64 {
        return Err(too_large());
    }
    let patience = Duration::from_secs(10 + limit as u64 / 100_000);
    match tokio::time::timeout(patience, Limited::new(body, limit).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(Refusal::field("body", "cut short")),
        Err(_) => Err(Refusal::field("body", "took too long to arrive")),
    }
}

pub fn parse_json<T: DeserializeOwned>(json: &[u8]) -> Result<T, Refusal> {
    let mut reader = serde_json::Deserializer::from_slice(json);
    let value = serde_path_to_error::deserialize(&mut reader).map_err(|e| at_path(&e, "body"))?;
    reader
        .end()
        .map_err(|error| Refusal::field("body", error))?;
    Ok(value)
}

fn at_path<E: std::fmt::Display>(error: &serde_path_to_error::Error<E>, whole: &str) -> Refusal {
    match error.path().to_string().as_str() {
        "." | "?" => Refusal::field(whole, error.inner()),
        path => Refusal::field(path, error.inner()),
    }
}

/// A JSON body of at most `LIMIT` bytes.
pub struct Json<T, const LIMIT: usize = BODY_LIMIT>(pub T);

impl<S: Sync, T: DeserializeOwned, const LIMIT: usize> FromRequest<S> for Json<T, LIMIT> {
    type Rejection = Refusal;
    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        parse_json(&read_body(request.into_body(), LIMIT).await?).map(Self)
    }
}

pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Refusal;
    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs))
            .map(Self)
            .map_err(|error| at_path(&error, "query"))
    }
}

/// The one parameter in a route's path.
pub struct Path<T>(pub T);

impl<S, T> FromRequestParts<S> for Path<T>
where
    S: Send + Sync,
    T: std::str::FromStr<Err: std::fmt::Display>,
{
    type Rejection = Refusal;
    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let axum::extract::Path(mut named) =
            axum::extract::Path::<Vec<(String, String)>>::from_request_parts(parts, state)
                .await
                .map_err(|rejection| match rejection {
                    PathRejection::FailedToDeserializePathParams(failure) => match failure.kind() {
                        ErrorKind::InvalidUtf8InPathParam { key } => {
                            Refusal::field(key, "must be UTF-8")
                        }
                        other => Refusal::field("path", other),
                    },
                    other => Refusal::field("path", other),
                })?;
        let (name, text) = named.pop().unwrap_or_default();
        text.parse()
            .map(Self)
            .map_err(|cause| Refusal::field(name, cause))
    }
}
