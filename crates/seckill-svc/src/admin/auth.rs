//! Who is calling, and what they may do.

use std::{str::FromStr, sync::Arc};

use axum::{
    Extension,
    extract::{Request, State},
    middleware::Next,
    response::Response,
};
use common::{
    http::bearer,
    ids::Invalid,
    reply::{Refusal, Reply},
    settings::Secret,
    time::Millis,
};
use serde::Serialize;

use crate::{App, Settings};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Admin,
    ReadOnly,
}

/// The holder of an admin token.
#[derive(Debug, Clone)]
pub struct Admin {
    pub name: String,
    role: Role,
}

/// One element of `SECKILL_ADMIN_USERS`.
#[derive(Debug, Clone)]
pub struct NamedToken {
    holder: Admin,
    token: Secret,
}

impl FromStr for NamedToken {
    type Err = Invalid;
    fn from_str(text: &str) -> Result<Self, Invalid> {
        const FORM: Invalid = Invalid(
            "name:role:token, with the role admin or read_only and a token of 32 bytes or more",
        );
        let parts: Vec<&str> = text.splitn(3, ':').map(str::trim).collect();
        let (name, role, token) = match parts[..] {
            ["", ..] => return Err(FORM),
            [name, "admin", token] => (name.to_owned(), Role::Admin, token),
            [name, "read_only", token] => (name.to_owned(), Role::ReadOnly, token),
            _ => return Err(FORM),
        };
        Ok(Self {
            holder: Admin { name, role },
            token: token.parse().map_err(|_| FORM)?,
        })
    }
}

fn holder(settings: &Settings, offered: &str) -> Option<Admin> {
    let mut named = settings.admin_users.iter();
    if let Some(named) = named.find(|named| named.token.matches(offered)) {
        return Some(named.holder.clone());
    }
    settings.shared.admin_token.matches(offered).then(|| Admin {
        name: "admin".to_owned(),
        role: Role::Admin,
    })
}

pub async fn guard(
    State(app): State<Arc<App>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let admin = bearer(request.headers()).and_then(|token| holder(&app.settings, token));
    let admin = admin.ok_or(Refusal::Unauthorized(
        "Authorization: must be Bearer and an admin token".into(),
    ))?;
    if admin.role == Role::ReadOnly && !request.method().is_safe() {
        return Err(Refusal::Forbidden("this token may only read".into()));
    }
    request.extensions_mut().insert(admin);
    Ok(next.run(request).await)
}

#[derive(Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Me {
    name: String,
    role: Role,
    /// The IANA zone of times typed without one.
    time_zone: &'static str,
    currency: &'static str,
    /// How many decimals a price may have.
    currency_decimals: u32,
    /// Whether a product service supplies names and pictures.
    product_service: bool,
    server_time: Millis,
}

/// The caller, and the settings that a form needs.
#[utoipa::path(get, path = "/admin/me", tag = "Admin", security(("admin" = [])),
    responses((status = 200, description = "The caller", body = Reply<Me>)))]
pub async fn show_me(
    State(app): State<Arc<App>>,
    Extension(Admin { name, role }): Extension<Admin>,
) -> Reply<'static, Me> {
    let currency = app.settings.shared.currency;
    Reply::ok(Me {
        name,
        role,
        time_zone: app.settings.time_zone.name(),
        currency: currency.code(),
        currency_decimals: currency.decimals(),
        product_service: app.products.is_some(),
        server_time: Millis::now(),
    })
}
