//! 1. Swap the shop's own cookie session for a short-lived buyer token.

use std::sync::Arc;

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode, header},
    response::IntoResponse,
};
use jsonwebtoken::{EncodingKey, Header};
use serde::Deserialize;
use serde_json::json;

use crate::{Answer, Failure, Shop, TRY_LATER};

const TOKEN_SECONDS: i64 = 15 * 60;

#[derive(Deserialize)]
pub struct Login {
    customer: String,
}

/// Stands for the shop's real login: this one believes anyone.
pub async fn log_in(State(shop): State<Arc<Shop>>, Json(login): Json<Login>) -> impl IntoResponse {
    let session = uuid::Uuid::new_v4().to_string();
    let cookie = format!("session={session}; HttpOnly; SameSite=Lax; Path=/");
    shop.database.lock().logins.insert(session, login.customer);
    [(header::SET_COOKIE, cookie)]
}

/// Who is logged in.
pub fn customer(shop: &Shop, headers: &HeaderMap) -> Result<String, Failure> {
    let cookies = headers
        .get(header::COOKIE)
        .and_then(|value| value.to_str().ok());
    (cookies.unwrap_or_default().split(';'))
        .find_map(|cookie| cookie.trim().strip_prefix("session="))
        .and_then(|session| shop.database.lock().logins.get(session).cloned())
        .ok_or((StatusCode::UNAUTHORIZED, "log in first"))
}

/// What the page's `getToken` calls.
pub async fn buyer_token(State(shop): State<Arc<Shop>>, headers: HeaderMap) -> Answer {
    let claims = json!({
        "sub": customer(&shop, &headers)?,
        "exp": chrono::Utc::now().timestamp() + TOKEN_SECONDS,
    });
    let token = EncodingKey::from_secret(shop.settings.jwt_secret.as_bytes())
        .and_then(|key| jsonwebtoken::encode(&Header::default(), &claims, &key));
    Ok(Json(json!({"token": token.map_err(|_| TRY_LATER)?})))
}
