//! A private Redis, or Valkey.

use anyhow::Result;

use crate::server::Kind;
use crate::{Home, Port, Process, Server, programs, write_private};

/// Starts the Redis called `name`, with `extra` lines of `redis.conf`.
pub async fn start(home: &Home, name: &str, extra: &[String]) -> Result<Server> {
    let storage = format!(
        "masterauth {}\n\
         appendonly yes\n\
         appendfsync everysec\n\
         save \"\"",
        home.password("redis")?,
    );
    start_as(home, name, &[&[storage], extra].concat(), &[]).await
}

/// Starts the Sentinel called `name`, with `extra` lines of `sentinel.conf`.
pub async fn start_sentinel(home: &Home, name: &str, extra: &[String]) -> Result<Server> {
    start_as(home, name, extra, &["--sentinel"]).await
}

async fn start_as(home: &Home, name: &str, extra: &[String], flags: &[&str]) -> Result<Server> {
    let port = Port::reserve()?;
    let password = home.password("redis")?;
    let config = home.room(name)?.join("redis.conf");
    let data = home.room(&format!("{name}/data"))?;
    let settings = format!(
        "bind 127.0.0.1\n\
         port {}\n\
         requirepass {password}\n\
         {}\n",
        port.number(),
        extra.join("\n"),
    );
    write_private(&config, &settings)?;
    let launch = home
        .launch(name, &programs::REDIS.find()?)
        .args([config.as_os_str(), "--dir".as_ref(), data.as_os_str()])
        .args(flags);
    let server = Server {
        process: Process::new(name, launch),
        kind: Kind::Redis,
        url: format!("redis://:{password}@{}", port.address()),
        port,
        data,
        home: home.clone(),
    };
    server.started().await
}

/// Redis accepts connections while it loads its data, but refuses a PING.
pub(crate) async fn answers(url: &str) -> bool {
    let ping = async {
        let mut connection = redis::Client::open(url)?
            .get_multiplexed_async_connection()
            .await?;
        redis::cmd("PING").exec_async(&mut connection).await
    };
    ping.await.is_ok()
}
