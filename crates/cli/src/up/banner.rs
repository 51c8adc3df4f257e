//! What `seckill up` tells its user.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use servers::Servers;

use super::settings::ENV_FILE;

/// It holds no secret, since terminals get recorded and shared.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Banner {
    url: String,
    dir: String,
    env_file: String,
    postgres: SocketAddr,
    redis: SocketAddr,
    rabbitmq: SocketAddr,
    demo: bool,
    load_command: String,
}

impl Banner {
    pub fn new(url: &str, dir: &Path, servers: &Servers, demo: bool) -> Result<Self> {
        let program = shell_word(&std::env::current_exe()?.to_string_lossy());
        let folder = shell_word(&dir.to_string_lossy());
        Ok(Self {
            url: url.to_owned(),
            dir: dir.display().to_string(),
            env_file: dir.join(ENV_FILE).display().to_string(),
            postgres: servers.postgres.address(),
            redis: servers.redis.address(),
            rabbitmq: servers.rabbitmq.address(),
            demo,
            load_command: format!("{program} load --buyers 100000 --stock 1000 --dir {folder}"),
        })
    }

    pub fn print(&self, json: bool) -> Result<()> {
        let text = if json {
            serde_json::to_string(self)?
        } else {
            self.text()
        };
        Ok(writeln!(io::stdout(), "{text}")?)
    }

    fn text(&self) -> String {
        let Self {
            url,
            postgres,
            redis,
            rabbitmq,
            ..
        } = self;
        let rows = [
            if self.demo {
                ("Demo shop", format!("{url}/demo"))
            } else {
                ("On sale", format!("{url}/currentSeckillSkus"))
            },
            (
                "Console",
                format!("{url}/admin (log in with SECKILL_ADMIN_TOKEN, from the secrets)"),
            ),
            (
                "Servers",
                format!("Postgres {postgres}, Redis {redis}, RabbitMQ {rabbitmq}"),
            ),
            ("Data, logs", self.dir.clone()),
            ("Secrets", self.env_file.clone()),
        ];
        let rows = rows
            .map(|(label, value)| format!("  {label:12}{value}\n"))
            .concat();
        format!(
            "\nseckill is up at {url}\n\n{rows}\n\
             To send 100,000 buyers after 1,000 units, paste this into another terminal:\n\n  {}\n\n\
             Ctrl-C stops everything. The next start keeps the data.",
            self.load_command
        )
    }
}

/// A line of progress. A terminal that was closed must not keep the servers from stopping cleanly.
pub fn say(line: &str) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// `text` as one word of a shell command.
pub fn shell_word(text: &str) -> String {
    if text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "/._-:@%".contains(c))
    {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
