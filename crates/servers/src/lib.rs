//! Private Redis, RabbitMQ and Postgres on loopback, for `seckill up` and the tests.
//!
//! [`Servers`] is the usual set of three. Other layouts (replicas, Sentinel, a cluster) are built
//! from a [`Home`] and the `start` function of each server's module.
//!
//! Nothing here is tied to an async runtime, so one set can serve tests that each have their own.

mod home;
mod port;
pub mod postgres;
mod process;
mod programs;
pub mod rabbitmq;
pub mod redis;
mod server;

use anyhow::Result;

pub use home::{Home, random_secret, write_private};
pub use port::Port;
pub use process::{Launch, Process};
pub use server::{Backup, Server};

/// Further lines for a server's configuration, in that server's own syntax.
#[derive(Clone, Debug, Default)]
pub struct Config {
    pub redis: Vec<String>,
    pub rabbitmq: Vec<String>,
}

/// One of each server. They end when this is dropped, or when this process ends in any way.
pub struct Servers {
    pub redis: Server,
    pub rabbitmq: Server,
    pub postgres: Server,
}

impl Servers {
    /// Starts the three side by side, with the data that `home` holds, and waits until they answer.
    pub async fn start(home: &Home, config: &Config) -> Result<Self> {
        programs::check_installed()?;
        let epmd = rabbitmq::start_epmd(home).await?;
        let (rabbitmq, postgres, redis) = tokio::try_join!(
            rabbitmq::start(home, "rabbitmq", &epmd, &config.rabbitmq),
            postgres::start(home, "postgres"),
            redis::start(home, "redis", &config.redis),
        )?;
        Ok(Self {
            redis,
            rabbitmq,
            postgres,
        })
    }

    pub fn all(&self) -> [&Server; 3] {
        [&self.redis, &self.rabbitmq, &self.postgres]
    }

    /// Shuts all three down cleanly.
    pub async fn stop(&self) {
        tokio::join!(
            self.redis.stop(),
            self.rabbitmq.stop(),
            self.postgres.stop()
        );
    }
}
