//! What all turns share: the three servers, the buyers and the programs.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use servers::{Config, Home, Process, Servers};
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tokio::process::Command;
use tokio::sync::OnceCell;
use url::Url;

use crate::Args;
use crate::buyers::Buyers;

/// Tokens prepared for each second of a turn: more than one wrk thread can send.
const MOST_PER_SECOND: u32 = 500_000;
/// The database of the current turn.
pub const DATABASE: &str = "turn";

pub struct Rig {
    pub args: Args,
    pub servers: Servers,
    pub home: Home,
    pub buyers: Buyers,
    pub http: reqwest::Client,
    /// Set once the database of past orders is made.
    pub history: OnceCell<()>,
}

impl Rig {
    pub async fn start(args: Args) -> Result<Self> {
        eprintln!("Starting Redis, RabbitMQ and Postgres, and signing tokens");
        let home = Home::temporary().await?;
        let rig = Self {
            servers: Servers::start(&home, &Config::default()).await?,
            buyers: Buyers::new()?,
            http: reqwest::Client::builder().no_proxy().build()?,
            history: OnceCell::new(),
            args,
            home,
        };
        rig.buyers.write(rig.most_buyers(), &rig.token_file())?;
        Ok(rig)
    }

    /// More buyers than one turn gets through.
    pub fn most_buyers(&self) -> u32 {
        self.shrunk(MOST_PER_SECOND * self.args.seconds)
    }

    pub fn token_file(&self) -> PathBuf {
        self.home.path().join("tokens")
    }

    pub fn shrunk(&self, size: u32) -> u32 {
        size.div_ceil(self.args.shrink)
    }

    /// Removes the last turn's data, whose expiry, vacuum and checkpoint would fall on the next.
    pub async fn clear(&self) -> Result<()> {
        let redis = redis::Client::open(self.servers.redis.url())?;
        redis::cmd("FLUSHALL").exec(&mut redis.get_connection()?)?;
        self.sql(format!("DROP DATABASE IF EXISTS {DATABASE} WITH (FORCE)"))
            .await?;
        self.sql("CHECKPOINT".into()).await
    }

    /// A statement about whole databases.
    pub async fn sql(&self, statement: String) -> Result<()> {
        let mut connection = PgConnection::connect(self.servers.postgres.url()).await?;
        let statement = sqlx::raw_sql(AssertSqlSafe(statement));
        statement.execute(&mut connection).await?;
        Ok(connection.close().await?)
    }

    pub fn database_url(&self, database: &str) -> Result<String> {
        let mut url = Url::parse(self.servers.postgres.url())?;
        url.set_path(database);
        Ok(url.into())
    }

    pub async fn connect(&self, database: &str) -> Result<PgConnection> {
        Ok(PgConnection::connect(&self.database_url(database)?).await?)
    }

    /// Puts `content` where another program can read it.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.home.path().join(name);
        std::fs::write(&path, content)?;
        Ok(path)
    }

    /// Starts `process`, and waits until `url` answers with anything but "not ready".
    pub async fn serve(&self, process: &Process, url: &Url) -> Result<()> {
        process.spawn()?;
        let answers = || async {
            let response = self.http.get(url.clone()).send().await;
            response.is_ok_and(|response| !response.status().is_server_error())
        };
        process.wait_until(answers).await
    }
}

/// One of the workspace's programs, from the same build as this one.
pub fn program(name: &str) -> Result<PathBuf> {
    let path = std::env::current_exe()?.with_file_name(name);
    ensure!(path.is_file(), "{} is missing", path.display());
    Ok(path)
}

/// Runs a command to its end, and returns what it printed.
pub async fn output(command: &mut Command) -> Result<String> {
    let name = Path::new(command.as_std().get_program()).to_owned();
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let output = output.await;
    let output = output.with_context(|| format!("cannot run {}", name.display()))?;
    let [printed, complaint] = [&output.stdout, &output.stderr].map(|b| String::from_utf8_lossy(b));
    ensure!(
        output.status.success(),
        "{} failed: {printed}{complaint}",
        name.display()
    );
    Ok(printed.into_owned())
}
