//! One running server, and the faults that tests inflict on it.

use std::fs;
use std::net::SocketAddr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio::process::Command;

use crate::{Home, Port, Process, postgres, rabbitmq, redis};

/// Children of a killed server may hold its port or memory a moment longer than it does.
const START_TRIES: u32 = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(500);

pub(crate) enum Kind {
    Redis,
    Postgres,
    Epmd,
    RabbitMq {
        _distribution: Port,
        _epmd: Arc<Server>,
    },
}

/// A server that keeps its address and data across restarts. [`Process`] gives it `kill`, `pause`,
/// `resume` and `stop`.
pub struct Server {
    pub(crate) process: Process,
    pub(crate) kind: Kind,
    pub(crate) port: Port,
    pub(crate) url: String,
    pub(crate) data: PathBuf,
    pub(crate) home: Home,
}

/// A copy of a server's files at one moment.
pub struct Backup(TempDir);

impl Server {
    /// With the password in it.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// The folder of its data.
    pub fn data(&self) -> &Path {
        &self.data
    }

    /// Starts it unless it is running, and waits until it answers.
    pub async fn start(&self) -> Result<()> {
        let mut tries = 1;
        loop {
            if matches!(self.kind, Kind::Postgres) && self.pid().is_none() {
                postgres::clear_stale_lock(&self.data);
            }
            self.spawn()?;
            let outcome = self.wait_until(|| self.answers()).await;
            if outcome.is_ok() || self.pid().is_some() || tries == START_TRIES {
                return outcome;
            }
            tries += 1;
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    /// `kill -9`, then a start.
    pub async fn restart(&self) -> Result<()> {
        self.kill().await;
        self.start().await
    }

    /// Copies its files as a crash would leave them now. It is paused meanwhile, and runs after.
    pub async fn backup(&self) -> Result<Backup> {
        let backup = Backup(TempDir::new_in(self.home.path())?);
        self.pause();
        let copied = copy(&self.data, &backup.data()).await;
        self.resume();
        copied.map(|()| backup)
    }

    /// `kill -9`, then a start from older files: all since the backup is lost.
    pub async fn restart_from(&self, backup: &Backup) -> Result<()> {
        self.kill().await;
        fs::remove_dir_all(&self.data)?;
        copy(&backup.data(), &self.data).await?;
        self.start().await
    }

    async fn answers(&self) -> bool {
        match self.kind {
            Kind::Redis => redis::answers(&self.url).await,
            Kind::Postgres => postgres::answers(&self.url).await,
            Kind::RabbitMq { .. } => rabbitmq::answers(self.address()).await,
            Kind::Epmd => TcpStream::connect(self.address()).await.is_ok(),
        }
    }

    pub(crate) async fn started(self) -> Result<Self> {
        self.start().await?;
        Ok(self)
    }
}

impl Deref for Server {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Backup {
    fn data(&self) -> PathBuf {
        self.0.path().join("data")
    }
}

async fn copy(from: &Path, to: &Path) -> Result<()> {
    let status = Command::new("cp")
        .arg("-a")
        .args([from, to])
        .status()
        .await?;
    ensure!(
        status.success(),
        "cannot copy {} to {}",
        from.display(),
        to.display()
    );
    Ok(())
}
