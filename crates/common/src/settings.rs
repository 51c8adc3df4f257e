//! Settings that both services take, and the types that settings are made of.

use std::{convert::Infallible, fmt, net::SocketAddr, str::FromStr, time::Duration};

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::http::HeaderValue;
use clap::builder::TypedValueParser;

use crate::{limits::LimitSettings, money::Currency, telemetry::traces::TraceSettings};

#[derive(Debug, Clone, clap::Args)]
pub struct Shared {
    /// Address to serve HTTP on
    #[arg(long, env = "SECKILL_LISTEN", default_value = "127.0.0.1:8080")]
    pub listen: SocketAddr,

    /// Postgres, as postgres://user:password@host/database
    #[arg(long, env = "SECKILL_DATABASE_URL", hide_env_values = true)]
    pub database_url: SecretUrl,

    /// Most connections to Postgres from this process
    #[arg(long, env = "SECKILL_DATABASE_CONNECTIONS", default_value_t = 16,
          value_parser = clap::value_parser!(u32).range(4..))]
    pub database_connections: u32,

    /// RabbitMQ, as amqp://user:password@host; host1,host2 for a cluster, amqps for TLS
    #[arg(long, env = "SECKILL_AMQP_URL", hide_env_values = true)]
    pub amqp_url: SecretUrl,

    /// Prefix of all Redis keys and RabbitMQ names, for deployments that share those servers
    #[arg(long, env = "SECKILL_NAMESPACE", value_parser = namespace)]
    pub namespace: Option<String>,

    /// Bearer token of /admin and /shop
    #[arg(long, env = "SECKILL_ADMIN_TOKEN", hide_env_values = true)]
    pub admin_token: Secret,

    /// ISO 4217 code of all prices; it decides how many decimals they may have
    #[arg(long, env = "SECKILL_CURRENCY", default_value = "CNY")]
    pub currency: Currency,

    /// Origins whose pages may call the API, with commas between, or *
    #[arg(long, env = "SECKILL_CORS_ORIGINS", value_delimiter = ',', value_parser = origin)]
    pub cors_origins: Vec<HeaderValue>,

    #[command(flatten)]
    pub traces: TraceSettings,

    #[command(flatten)]
    pub limits: LimitSettings,
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    if (1..=64).contains(&text.len()) && text.chars().all(allowed) {
        Ok(text.to_owned())
    } else {
        Err("must be 1 to 64 letters, digits, - or _")
    }
}

pub fn period_or_zero(text: &str) -> anyhow::Result<Duration> {
    let period = humantime::parse_duration(text)?;
    anyhow::ensure!(period.as_secs() <= 3650 * 86_400, "must be at most 3650d");
    Ok(period)
}

pub fn period(text: &str) -> anyhow::Result<Duration> {
    let period = period_or_zero(text)?;
    anyhow::ensure!(period.as_millis() > 0, "must be at least 1ms");
    Ok(period)
}

/// Spells an origin the way browsers send it.
fn origin(text: &str) -> anyhow::Result<HeaderValue> {
    if text.trim() == "*" {
        return Ok(HeaderValue::from_static("*"));
    }
    let origin = url::Url::parse(text).map(|url| url.origin()).ok();
    let origin = origin.filter(url::Origin::is_tuple);
    let origin = origin.ok_or(anyhow::anyhow!("must look like https://shop.example"))?;
    Ok(origin.ascii_serialization().parse()?)
}

/// A key or token of 32 bytes or more. It never appears in logs or error messages.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    pub const MIN_BYTES: usize = 32;

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Compares in constant time.
    pub fn matches(&self, offered: &str) -> bool {
        verify_slices_are_equal(self.0.as_bytes(), offered.as_bytes()).is_ok()
    }
}

impl FromStr for Secret {
    type Err = crate::ids::Invalid;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.len() < Self::MIN_BYTES {
            return Err(crate::ids::Invalid("32 bytes or more"));
        }
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<secret>")
    }
}

impl clap::builder::ValueParserFactory for Secret {
    type Parser = Unquoted<Self>;
    fn value_parser() -> Self::Parser {
        Unquoted::default()
    }
}

/// Parses a setting through `FromStr` without quoting a bad value back, as clap would.
#[derive(Clone)]
pub struct Unquoted<T>(std::marker::PhantomData<T>);

impl<T> Default for Unquoted<T> {
    fn default() -> Self {
        Self(std::marker::PhantomData)
    }
}

impl<T> TypedValueParser for Unquoted<T>
where
    T: FromStr<Err: fmt::Display> + Clone + Send + Sync + 'static,
{
    type Value = T;
    fn parse_ref(
        &self,
        _: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &std::ffi::OsStr,
    ) -> Result<T, clap::Error> {
        value.to_string_lossy().parse().map_err(|cause| {
            let name = arg.and_then(clap::Arg::get_env).unwrap_or_default();
            let message = format!("{} {cause}\n", name.display());
            clap::Error::raw(clap::error::ErrorKind::InvalidValue, message)
        })
    }
}

/// A server's URL, which may hold a password.
#[derive(Clone)]
pub struct SecretUrl(String);

impl SecretUrl {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl FromStr for SecretUrl {
    type Err = Infallible;
    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Debug for SecretUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<url>")
    }
}
