use std::time::Duration;

use reqwest::StatusCode;

/// Why a look-up failed, in words fit to show an admin. It never holds the URL, which may carry a
/// password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ProductError {
    #[error("the product service's URL must start with http:// or https://")]
    BadUrl,
    #[error("the product service cannot be reached: {0}")]
    Unreachable(String),
    #[error("the product service did not answer within {0:?}")]
    Timeout(Duration),
    #[error("the product service answered HTTP {0}")]
    Status(StatusCode),
    #[error("the product service answered with code {code}: {msg}")]
    Failed { code: i64, msg: String },
    #[error("the product service's reply is larger than {} KiB", .0 / 1024)]
    TooLarge(usize),
    #[error("the product service's reply cannot be read: {0}")]
    Unreadable(String),
}

impl ProductError {
    /// Whether the whole service is in trouble, rather than one SKU.
    pub(crate) fn is_outage(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::Timeout(_) => true,
            Self::Status(status) => matches!(status.as_u16(), 429 | 502..=504),
            _ => false,
        }
    }

    pub(crate) fn is_worth_retrying(&self) -> bool {
        self.is_outage() || matches!(self, Self::Status(status) if status.is_server_error())
    }
}
