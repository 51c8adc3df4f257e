//! The folder that holds the servers' data, logs and passwords.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tempfile::NamedTempFile;

/// Long enough for the guardians of a killed owner to end its servers.
const LOCK_WAIT: Duration = Duration::from_secs(5);

/// Waits for the owner to end, then for the guardians to let go of the lock.
const JANITOR: &str = r#"read -r _; flock "$1/lock" true; rm -rf "$1""#;

/// A folder that one process at a time runs servers in.
#[derive(Clone)]
pub struct Home(Arc<Folder>);

struct Folder {
    path: PathBuf,
    lock: Arc<File>,
    janitor: Option<Child>,
}

impl Home {
    /// Creates the folder if need be, and refuses it if another process is using it.
    pub async fn open(path: &Path) -> Result<Self> {
        Self::lock(path, None).await
    }

    /// A new folder that is removed once its servers have ended, however this process ends.
    pub async fn temporary() -> Result<Self> {
        let path = tempfile::Builder::new()
            .prefix("seckill-")
            .tempdir()?
            .keep();
        let janitor = Command::new("sh")
            .args(["-c", JANITOR, "janitor"])
            .arg(&path)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Self::lock(&path, Some(janitor)).await
    }

    async fn lock(path: &Path, janitor: Option<Child>) -> Result<Self> {
        let cannot_use = || format!("cannot keep data in {}", path.display());
        create_private_dir(path).with_context(cannot_use)?;
        let path = path.canonicalize().with_context(cannot_use)?;
        let lock = File::create(path.join("lock")).with_context(cannot_use)?;
        let deadline = Instant::now() + LOCK_WAIT;
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => return Err(error).with_context(cannot_use),
                Err(TryLockError::WouldBlock) if Instant::now() > deadline => bail!(
                    "{} is in use by another `seckill up`: stop that one, or choose another folder with --dir",
                    path.display()
                ),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(crate::process::POLL).await,
            }
        }
        Ok(Self(Arc::new(Folder {
            path,
            lock: Arc::new(lock),
            janitor,
        })))
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// The password of every server of this kind here, made on first use.
    pub fn password(&self, kind: &str) -> Result<String> {
        let path = self.path().join(format!("{kind}.password"));
        if !path.exists() {
            write_private(&path, &random_secret())?;
        }
        let text =
            fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(text.trim().to_owned())
    }

    /// The folder of one server.
    pub(crate) fn room(&self, name: &str) -> Result<PathBuf> {
        let path = self.path().join(name);
        create_private_dir(&path).with_context(|| format!("cannot create {}", path.display()))?;
        Ok(path)
    }

    /// How to run `program` here, with its output in `{name}.log`. The folder stays locked until
    /// the program has ended, even if that is after this process.
    pub fn launch(&self, name: &str, program: &Path) -> crate::Launch {
        let mut launch = crate::Launch::new(program, self.path().join(format!("{name}.log")));
        launch.lock = Some(self.0.lock.clone());
        launch
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if let Some(mut janitor) = self.janitor.take() {
            drop(janitor.stdin.take());
            // It waits for the lock, which is released only after this function.
            std::thread::spawn(move || janitor.wait());
        }
    }
}

/// 32 random bytes, in hex.
pub fn random_secret() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}

/// Replaces a file, whole or not at all, with one that only its owner can read.
pub fn write_private(path: &Path, text: &str) -> Result<()> {
    let write = || -> io::Result<()> {
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}
