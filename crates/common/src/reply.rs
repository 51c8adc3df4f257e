//! The one shape of every reply, and the one place where a reason gets its status and code.

use std::{borrow::Cow, sync::LazyLock};

use axum::{
    body::Body,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};

use crate::{order::Bought, time::Millis};

macro_rules! reasons {
    ($($variant:ident $name:literal $status:ident $code:literal,)*) => {
        /// What programs read to tell replies apart.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, utoipa::ToSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum Reason { $($variant,)* }

        impl Reason {
            /// In the order of the variants, so `reason as usize` is an index.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
            pub fn status(self) -> StatusCode {
                match self { $(Self::$variant => StatusCode::$status,)* }
            }
            pub fn code(self) -> u16 {
                match self { $(Self::$variant => $code,)* }
            }
        }
    };
}

reasons! {
    Ok "ok" OK 0,
    Won "won" OK 0,
    Pending "pending" ACCEPTED 100,
    NotStarted "not_started" CONFLICT 201,
    Ended "ended" CONFLICT 202,
    AlreadyBought "already_bought" CONFLICT 203,
    SoldOut "sold_out" CONFLICT 204,
    NotEnough "not_enough" CONFLICT 205,
    Stopped "stopped" CONFLICT 206,
    WrongKey "wrong_key" FORBIDDEN 207,
    OverLimit "over_limit" BAD_REQUEST 208,
    NotAdmitted "not_admitted" FORBIDDEN 209,
    NotEligible "not_eligible" FORBIDDEN 210,
    Banned "banned" FORBIDDEN 211,
    BadRequest "bad_request" BAD_REQUEST 400,
    Unauthorized "unauthorized" UNAUTHORIZED 401,
    Forbidden "forbidden" FORBIDDEN 403,
    NotFound "not_found" NOT_FOUND 404,
    MethodNotAllowed "method_not_allowed" METHOD_NOT_ALLOWED 405,
    Conflict "conflict" CONFLICT 409,
    TooLarge "too_large" PAYLOAD_TOO_LARGE 413,
    RateLimited "rate_limited" TOO_MANY_REQUESTS 429,
    Unavailable "unavailable" SERVICE_UNAVAILABLE 503,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct Reply<'a, T> {
    code: u16,
    reason: Reason,
    msg: &'a str,
    data: T,
    /// The cursor of the next page, when there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

impl<'a, T: Serialize> Reply<'a, T> {
    pub fn new(reason: Reason, msg: &'a str, data: T) -> Self {
        Self {
            code: reason.code(),
            reason,
            msg,
            data,
            next: None,
        }
    }

    pub fn ok(data: T) -> Self {
        Self::new(Reason::Ok, "success", data)
    }

    pub fn page(data: T, next: Option<String>) -> Self {
        Self {
            next,
            ..Self::ok(data)
        }
    }

    pub fn to_json(&self) -> Vec<u8> {
        let mut json = Vec::with_capacity(512);
        // Writing to memory fails only for a map whose keys are not text, and no reply has one.
        if let Err(error) = serde_json::to_writer(&mut json, self) {
            tracing::error!(%error, "cannot encode a reply");
        }
        json
    }
}

impl<T: Serialize> IntoResponse for Reply<'_, T> {
    fn into_response(self) -> Response {
        json_response(self.reason, self.to_json().into())
    }
}

/// Wraps an encoded reply. It may not be cached, unless the caller replaces that header.
pub fn json_response(reason: Reason, body: Body) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = reason.status();
    let headers = response.headers_mut();
    headers.insert(
        header::CONTENT_TYPE,
        const { HeaderValue::from_static("application/json") },
    );
    headers.insert(
        header::CACHE_CONTROL,
        const { HeaderValue::from_static("no-store") },
    );
    response
}

/// Every way of saying no. A refused request never becomes an order.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    NotStarted {
        start: Millis,
        now: Millis,
    },
    Ended,
    AlreadyBought(Bought),
    SoldOut {
        may_return: bool,
    },
    NotEnough {
        remaining: i32,
    },
    Stopped,
    WrongKey,
    OverLimit {
        limit: i32,
    },
    NotAdmitted(Cow<'static, str>),
    NotEligible(Cow<'static, str>),
    Banned,
    BadRequest(Cow<'static, str>),
    Unauthorized(Cow<'static, str>),
    Forbidden(Cow<'static, str>),
    NotFound(Cow<'static, str>),
    /// With the methods that the path takes, unless the router names them.
    MethodNotAllowed(Option<&'static str>),
    Conflict(Cow<'static, str>),
    TooLarge(Cow<'static, str>),
    RateLimited {
        retry_after_seconds: u32,
    },
    Unavailable(Cow<'static, str>),
}

#[derive(Serialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Details {
    None,
    Clock {
        start_time: Millis,
        server_time: Millis,
    },
    Order(Bought),
    SoldOut {
        may_return: bool,
    },
    Stock {
        remaining: i32,
    },
    Limit {
        seckill_limit: i32,
    },
}

impl Refusal {
    /// Bad input: names the field and the cause.
    pub fn field(field: impl std::fmt::Display, cause: impl std::fmt::Display) -> Self {
        Self::BadRequest(format!("{field}: {cause}").into())
    }

    pub fn reason(&self) -> Reason {
        self.parts().0
    }

    #[cfg(test)]
    pub fn message(&self) -> &str {
        self.parts().1
    }

    fn to_json(&self) -> Vec<u8> {
        let (reason, msg, details) = self.parts();
        Reply::new(reason, msg, details).to_json()
    }

    fn parts(&self) -> (Reason, &str, Details) {
        use Details::None;
        match *self {
            Self::NotStarted { start, now } => (
                Reason::NotStarted,
                "the sale has not started",
                Details::Clock {
                    start_time: start,
                    server_time: now,
                },
            ),
            Self::Ended => (Reason::Ended, "the sale has ended", None),
            Self::AlreadyBought(order) => (
                Reason::AlreadyBought,
                "you already have an order for this item",
                Details::Order(order),
            ),
            Self::SoldOut { may_return } => {
                (Reason::SoldOut, "sold out", Details::SoldOut { may_return })
            }
            Self::NotEnough { remaining } => (
                Reason::NotEnough,
                "fewer units are left than you asked for",
                Details::Stock { remaining },
            ),
            Self::Stopped => (Reason::Stopped, "the sale is stopped", None),
            Self::WrongKey => (
                Reason::WrongKey,
                "key: not this item's current randomCode; load the item again",
                None,
            ),
            Self::OverLimit { limit } => (
                Reason::OverLimit,
                "num: above the purchase limit",
                Details::Limit {
                    seckill_limit: limit,
                },
            ),
            Self::NotAdmitted(ref msg) => (Reason::NotAdmitted, msg, None),
            Self::NotEligible(ref msg) => (Reason::NotEligible, msg, None),
            Self::Banned => (Reason::Banned, "this account may not buy for now", None),
            Self::BadRequest(ref msg) => (Reason::BadRequest, msg, None),
            Self::Unauthorized(ref msg) => (Reason::Unauthorized, msg, None),
            Self::Forbidden(ref msg) => (Reason::Forbidden, msg, None),
            Self::NotFound(ref msg) => (Reason::NotFound, msg, None),
            Self::MethodNotAllowed(_) => (
                Reason::MethodNotAllowed,
                "this path does not take that method",
                None,
            ),
            Self::Conflict(ref msg) => (Reason::Conflict, msg, None),
            Self::TooLarge(ref msg) => (Reason::TooLarge, msg, None),
            Self::RateLimited { .. } => (Reason::RateLimited, "too many requests", None),
            Self::Unavailable(ref msg) => (Reason::Unavailable, msg, None),
        }
    }
}

/// What most of a crowd hears is encoded once: without `may_return`, then with it.
static SOLD_OUT: LazyLock<[Vec<u8>; 2]> =
    LazyLock::new(|| [false, true].map(|may_return| Refusal::SoldOut { may_return }.to_json()));

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let json = match self {
            Self::SoldOut { may_return } => SOLD_OUT[usize::from(may_return)].as_slice().into(),
            _ => self.to_json().into(),
        };
        let mut response = json_response(self.reason(), json);
        let (name, value) = match self {
            Self::RateLimited {
                retry_after_seconds,
            } => (header::RETRY_AFTER, retry_after_seconds.into()),
            Self::Unavailable(_) => (header::RETRY_AFTER, HeaderValue::from_static("1")),
            Self::Unauthorized(_) => (header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")),
            Self::MethodNotAllowed(Some(methods)) => {
                (header::ALLOW, HeaderValue::from_static(methods))
            }
            _ => return response,
        };
        response.headers_mut().insert(name, value);
        response
    }
}

/// The cause is for the operator's log, not for the caller.
impl From<sqlx::Error> for Refusal {
    fn from(error: sqlx::Error) -> Self {
        if crate::ledger::is_outage(&error) {
            tracing::debug!(%error, "Postgres is away");
        } else {
            tracing::error!(%error, "a query failed");
        }
        Self::Unavailable("the database did not answer; try again".into())
    }
}
