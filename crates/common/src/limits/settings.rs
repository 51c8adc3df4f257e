//! The settings of the limits that both services apply.

use std::{net::IpAddr, time::Duration};

use clap::value_parser;
use ipnet::IpNet;

use super::throttle::{Abuse, Bucket};
use crate::settings::{period, period_or_zero};

const HIGHEST_RATE: i64 = 1_000_000;

#[derive(Debug, Clone, clap::Args)]
pub struct LimitSettings {
    /// Calls a second that one buyer may keep up; 0 turns this limit and automatic bans off
    #[arg(long, env = "SECKILL_BUYER_RATE", default_value_t = 5,
          value_parser = value_parser!(u32).range(..=HIGHEST_RATE))]
    pub buyer_rate: u32,

    /// Calls that one buyer may make at once
    #[arg(long, env = "SECKILL_BUYER_BURST", default_value_t = 20,
          value_parser = value_parser!(u32).range(1..))]
    pub buyer_burst: u32,

    /// Calls a second that get a limited buyer banned, if kept up for SECKILL_BAN_AFTER
    #[arg(long, env = "SECKILL_BAN_RATE", default_value_t = 10,
          value_parser = value_parser!(u32).range(1..=HIGHEST_RATE))]
    pub ban_rate: u32,

    /// How long a buyer must keep up SECKILL_BAN_RATE to be banned
    #[arg(long, env = "SECKILL_BAN_AFTER", default_value = "5s", value_parser = period)]
    pub ban_after: Duration,

    /// How long an automatic ban lasts; 0s turns them off
    #[arg(long, env = "SECKILL_BAN_FOR", default_value = "10m", value_parser = period_or_zero)]
    pub ban_for: Duration,

    /// Calls a second that one address may keep up; 0 is no limit
    #[arg(long, env = "SECKILL_ADDRESS_RATE", default_value_t = 0,
          value_parser = value_parser!(u32).range(..=HIGHEST_RATE))]
    pub address_rate: u32,

    /// Calls that one address may make at once
    #[arg(long, env = "SECKILL_ADDRESS_BURST", default_value_t = 200,
          value_parser = value_parser!(u32).range(1..))]
    pub address_burst: u32,

    /// Proxies whose X-Forwarded-For is believed: addresses or CIDR ranges, with commas between
    #[arg(long, env = "SECKILL_TRUSTED_PROXIES", value_delimiter = ',', value_parser = network)]
    pub trusted_proxies: Vec<IpNet>,

    /// Most buyers' requests that wait for Redis or Postgres; the rest hear `unavailable` at once
    #[arg(long, env = "SECKILL_WAITING_LIMIT", default_value_t = 10_000,
          value_parser = value_parser!(u32).range(1..=10_000_000))]
    pub waiting_limit: u32,

    /// Most open connections; a further one hears `unavailable` and is closed
    #[arg(long, env = "SECKILL_CONNECTION_LIMIT", default_value_t = 50_000,
          value_parser = value_parser!(u32).range(1..))]
    pub connection_limit: u32,

    /// How long a connection may take to send a request's head, idle time included. Keep it above
    /// the time for which a proxy in front keeps idle connections
    #[arg(long, env = "SECKILL_HEAD_WAIT", default_value = "75s", value_parser = period)]
    pub head_wait: Duration,
}

impl LimitSettings {
    pub(super) fn buyer_bucket(&self) -> Option<Bucket> {
        Bucket::new(self.buyer_rate, self.buyer_burst)
    }

    pub(super) fn abuse(&self) -> Option<Abuse> {
        (!self.ban_for.is_zero()).then(|| Abuse::new(self.ban_rate, self.ban_after))
    }
}

fn network(text: &str) -> Result<IpNet, &'static str> {
    let text = text.trim();
    (text.parse().ok())
        .or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
        .ok_or("must look like 10.0.0.5 or 10.0.0.0/8")
}
