//! Every setting of the service; `--help` is the reference.

use std::time::Duration;

use common::{
    settings::{Secret, Shared, Unquoted, period, period_or_zero},
    token::TokenSettings,
};

use crate::payments::SigningKeys;

/// Decides orders and keeps the ledger: payments, cancelling, expiry and the shop's API.
#[derive(Debug, Clone, clap::Parser)]
#[command(name = "order-svc", version)]
pub struct Settings {
    #[command(flatten)]
    pub shared: Shared,

    #[command(flatten)]
    pub tokens: TokenSettings,

    /// Key that signs /payments, as whsec_ + base64; while changing it, both with a comma between
    #[arg(long, env = "SECKILL_PAYMENT_SECRET", hide_env_values = true,
          value_parser = Unquoted::<SigningKeys>::default())]
    pub payment_secret: SigningKeys,

    /// Bearer token of /shop alone
    #[arg(long, env = "SECKILL_SHOP_TOKEN", hide_env_values = true)]
    pub shop_token: Option<Secret>,

    /// How long a winner has to pay
    #[arg(long, env = "SECKILL_PAY_WINDOW", default_value = "5m", value_parser = period)]
    pub pay_window: Duration,

    /// How long after its deadline an order still waits for a payment notice
    #[arg(long, env = "SECKILL_PAY_GRACE", default_value = "30s", value_parser = period_or_zero)]
    pub pay_grace: Duration,

    /// How long /shop/events keeps an event
    #[arg(long, env = "SECKILL_EVENT_RETENTION", default_value = "30d", value_parser = period)]
    pub event_retention: Duration,
}
