//! Every setting of `seckill-svc`; `--help` prints them.

use std::time::Duration;

use chrono_tz::Tz;
use common::{
    messages::MAX_GRANTS,
    settings::{SecretUrl, Shared, Unquoted},
    token::TokenSettings,
};

use crate::admin::NamedToken;

/// The flash sale's front: listings, /kill and the admin API
#[derive(Debug, Clone, clap::Parser)]
#[command(name = "seckill-svc", version)]
pub struct Settings {
    #[command(flatten)]
    pub shared: Shared,

    #[command(flatten)]
    pub tokens: TokenSettings,

    /// Redis or Valkey: redis://:password@host, redis+sentinel://:password@host1,host2/master-name
    /// or redis+cluster://:password@host1,host2; rediss for TLS
    #[arg(long, env = "SECKILL_REDIS_URL", hide_env_values = true)]
    pub redis_url: SecretUrl,

    /// Further tokens of /admin, as name:role:token with commas between. The role is admin or
    /// read_only, and the name goes into the history
    #[arg(long, env = "SECKILL_ADMIN_USERS", hide_env_values = true, value_delimiter = ',',
          value_parser = Unquoted::<NamedToken>::default())]
    pub admin_users: Vec<NamedToken>,

    /// The shop's product service, which supplies names and pictures
    #[arg(long, env = "SECKILL_PRODUCT_URL", hide_env_values = true)]
    pub product_url: Option<url::Url>,

    /// When to upload the next three days of sales: six fields, seconds first
    #[arg(long, env = "SECKILL_UPLOAD_CRON", default_value = "0 0 1/1 * * ?")]
    pub upload_cron: String,

    /// IANA zone of the upload schedule, and of times typed without a zone
    #[arg(long, env = "SECKILL_TIME_ZONE", default_value = "UTC")]
    pub time_zone: Tz,

    /// How long /kill waits for the ledger before it answers `pending`; with 0s it waits only for
    /// the broker
    #[arg(long, env = "SECKILL_VERDICT_WAIT", default_value = "1s", value_parser = verdict_wait)]
    pub verdict_wait: Duration,

    /// Most purchases in one batch
    #[arg(long, env = "SECKILL_BATCH_LIMIT", default_value_t = MAX_GRANTS as u16,
          value_parser = clap::value_parser!(u16).range(1..=MAX_GRANTS as i64))]
    pub batch_limit: u16,

    /// How many closed orders of an item (expired, cancelled or refunded) bar a buyer from buying
    /// it again; 0 is no limit
    #[arg(long, env = "SECKILL_LAPSE_LIMIT", default_value_t = 3)]
    pub lapse_limit: u32,

    /// How often the key that signs a waiting room's tickets and passes is replaced
    #[arg(long, env = "SECKILL_PASS_KEY_ROTATION", default_value = "1h", value_parser = rotation)]
    pub pass_key_rotation: Duration,
}

fn rotation(text: &str) -> anyhow::Result<Duration> {
    let period = common::settings::period(text)?;
    anyhow::ensure!(period >= Duration::from_secs(1), "must be at least 1s");
    Ok(period)
}

fn verdict_wait(text: &str) -> anyhow::Result<Duration> {
    let wait = common::settings::period_or_zero(text)?;
    anyhow::ensure!(wait <= Duration::from_mins(1), "must be 60s or less");
    Ok(wait)
}
