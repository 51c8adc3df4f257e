//! Who may call `/shop`.

use std::sync::Arc;

use axum::{extract::FromRequestParts, http::request::Parts};
use common::{http::bearer, reply::Refusal};

use crate::app::App;

/// Proof that the request carries the shop's token or the admin's.
pub struct Shop;

impl FromRequestParts<Arc<App>> for Shop {
    type Rejection = Refusal;
    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        let settings = &app.settings;
        let mut tokens = (settings.shop_token.iter()).chain([&settings.shared.admin_token]);
        match bearer(&parts.headers) {
            Some(offered) if tokens.any(|token| token.matches(offered)) => Ok(Self),
            _ => Err(Refusal::Unauthorized(
                "Authorization: must be Bearer and the shop's or the admin's token".into(),
            )),
        }
    }
}
