//! The embedded services' settings: the user's variables, plus our servers and secrets.

use std::net::SocketAddr;
use std::path::Path;

use anyhow::{Result, anyhow};
use clap::Parser;
use servers::{Servers, random_secret, write_private};

use super::banner::shell_word;
use crate::local::{self, Local};

/// The URLs and secrets as shell assignments, for curl, psql or a further instance.
pub const ENV_FILE: &str = "settings.env";

pub struct Settings {
    pub local: Local,
    pub seckill: seckill_svc::Settings,
    pub order: order_svc::Settings,
}

impl Settings {
    /// Checks every setting. The servers' URLs stay blank until [`Self::point_at`].
    pub fn new(dir: &Path, address: SocketAddr) -> Result<Self> {
        let local = secrets(dir, format!("http://{address}"))?;
        let shared = [
            format!("--listen={address}"),
            "--database-url=".to_owned(),
            "--amqp-url=".to_owned(),
            format!("--admin-token={}", local.admin_token),
            format!("--jwt-secret={}", local.jwt_secret),
            format!("--test-jwt-secret={}", local.test_jwt_secret),
        ];
        Ok(Self {
            seckill: parse(&shared, "--redis-url=")?,
            order: parse(
                &shared,
                &format!("--payment-secret={}", local.payment_secret),
            )?,
            local,
        })
    }

    pub fn point_at(&mut self, servers: &Servers) -> Result<()> {
        self.seckill.redis_url = servers.redis.url().parse()?;
        for shared in [&mut self.seckill.shared, &mut self.order.shared] {
            shared.database_url = servers.postgres.url().parse()?;
            shared.amqp_url = servers.rabbitmq.url().parse()?;
        }
        Ok(())
    }

    pub fn record(&self, dir: &Path) -> Result<()> {
        let Self { local, seckill, .. } = self;
        write_private(
            &dir.join(local::FILE),
            &serde_json::to_string_pretty(local)?,
        )?;
        let variables = [
            ("URL", local.url.as_str()),
            ("ADMIN_TOKEN", &local.admin_token),
            ("JWT_SECRET", &local.jwt_secret),
            ("TEST_JWT_SECRET", &local.test_jwt_secret),
            ("PAYMENT_SECRET", &local.payment_secret),
            ("DATABASE_URL", seckill.shared.database_url.expose()),
            ("REDIS_URL", seckill.redis_url.expose()),
            ("AMQP_URL", seckill.shared.amqp_url.expose()),
        ];
        let lines =
            variables.map(|(name, value)| format!("export SECKILL_{name}={}\n", shell_word(value)));
        write_private(&dir.join(ENV_FILE), &lines.concat())
    }
}

/// Each secret is the user's variable, else that of the last start, else a new one.
fn secrets(dir: &Path, url: String) -> Result<Local> {
    let kept = Local::read(dir)?.unwrap_or_else(|| Local {
        url: String::new(),
        admin_token: random_secret(),
        jwt_secret: random_secret(),
        test_jwt_secret: random_secret(),
        // 64 hex digits are valid base64, too.
        payment_secret: format!("whsec_{}", random_secret()),
    });
    let or_kept = |variable, kept| std::env::var(variable).unwrap_or(kept);
    Ok(Local {
        url,
        admin_token: or_kept("SECKILL_ADMIN_TOKEN", kept.admin_token),
        jwt_secret: or_kept("SECKILL_JWT_SECRET", kept.jwt_secret),
        test_jwt_secret: or_kept("SECKILL_TEST_JWT_SECRET", kept.test_jwt_secret),
        payment_secret: or_kept("SECKILL_PAYMENT_SECRET", kept.payment_secret),
    })
}

fn parse<T: Parser>(shared: &[String], own: &str) -> Result<T> {
    let flags = ["up", own]
        .into_iter()
        .chain(shared.iter().map(String::as_str));
    T::try_parse_from(flags).map_err(|error| {
        // clap names a flag of the service, which `up` lacks: the user set its variable.
        let text = error.to_string();
        let mut cause = text
            .lines()
            .next()
            .unwrap_or_default()
            .trim_start_matches("error: ")
            .to_owned();
        let mut command = T::command();
        command.build();
        for setting in command.get_arguments() {
            if let Some(variable) = setting.get_env() {
                cause = cause.replace(&setting.to_string(), &variable.to_string_lossy());
            }
        }
        anyhow!(cause)
    })
}
