//! A private Redis, or Valkey.

use anyhow::Result;

use crate::server::Kind;
use crate::{Home, Port, Process, Server, programs, write_private};

/// Starts the Redis called `name`, with `extra` lines of `redis.conf`.
pub async fn start(home: &Home, name: &str, extra: &[String]) -> Result<Server> {
    let port = Port::reserve()?;
    let password = home.password("redis")?;
    let config = home.room(name)?.join("redis.conf");
    let data = home.room(&format!("{name}/data"))?;
    let settings = format!(
        "bind 127.0.0.1\n\
         port {}\n\
         requirepass {password}\n\
         masterauth {password}\n\
         appendonly yes\n\
         appendfsync everysec\n\
         save \"\"\n\
         {}\n",
        port.number(),
        extra.join("\n"),
    );
    write_private(&config, &settings)?;
    let launch = home.launch(name, &programs::REDIS.find()?).args([
        config.as_os_str(),
        "--dir".as_ref(),
        data.as_os_str(),
    ]);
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
