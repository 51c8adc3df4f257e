//! The record that `seckill up` keeps in its folder, by which the other commands find it.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

/// The record's name inside the folder.
pub const FILE: &str = "local.json";

/// The address and secrets of a local `seckill up`. Not `Debug`, so that it cannot be logged.
#[derive(Clone, Serialize, Deserialize)]
pub struct Local {
    pub url: String,
    pub admin_token: String,
    pub jwt_secret: String,
    pub test_jwt_secret: String,
    pub payment_secret: String,
}

impl Local {
    /// Reads the record of the last `seckill up` in `dir`, or in the default folder.
    pub fn find(dir: Option<&Path>) -> Result<Self> {
        let dir = folder(dir)?;
        Self::read(&dir)?.with_context(|| {
            format!(
                "no `seckill up` has run in {}: start one, name its folder with --dir, \
                 or set SECKILL_URL and the secrets",
                dir.display()
            )
        })
    }

    /// The record in `dir`, if there is one.
    pub fn read(dir: &Path) -> Result<Option<Self>> {
        let path = dir.join(FILE);
        let cannot_read = || format!("cannot read {}", path.display());
        match fs::read(&path) {
            Ok(json) => serde_json::from_slice(&json).with_context(cannot_read),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).with_context(cannot_read),
        }
    }
}

/// The folder of `seckill up`: `dir`, else `SECKILL_DIR`, else one among the user's data.
pub fn folder(dir: Option<&Path>) -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    dir.map(PathBuf::from)
        .or_else(|| variable("SECKILL_DIR").map(PathBuf::from))
        .or_else(|| variable("XDG_DATA_HOME").map(|data| Path::new(&data).join("seckill")))
        .or_else(|| env::home_dir().map(|home| home.join(".local/share/seckill")))
        .context("this user has no home folder: name one with --dir or SECKILL_DIR")
}
