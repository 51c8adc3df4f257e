//! Finding the servers' programs among Debian's and conda-forge's packages.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

/// Names a prefix, such as a conda environment, whose `bin` is searched before all else.
const PREFIX_VARIABLE: &str = "SECKILL_SERVERS_PREFIX";
/// Where `scripts/install` puts conda-forge's builds: for root, and under a user's home.
const SYSTEM_PREFIX: &str = "/opt/seckill-servers";
const USER_PREFIX: &str = ".local/share/seckill-servers";
/// What `rabbitmq-server` on Debian's PATH leads to. It runs only the system's own broker.
const DEBIAN_WRAPPER: &str = "/usr/lib/rabbitmq/bin/rabbitmq-script-wrapper";

pub(crate) struct Program {
    title: &'static str,
    files: &'static [&'static str],
    debian: &'static str,
    conda: &'static str,
}

pub(crate) const REDIS: Program = Program {
    title: "Redis",
    files: &["redis-server", "valkey-server"],
    debian: "redis-server",
    conda: "redis-server",
};
pub(crate) const RABBITMQ: Program = Program {
    title: "RabbitMQ",
    files: &["rabbitmq-server"],
    debian: "rabbitmq-server",
    conda: "rabbitmq-server",
};
pub(crate) const EPMD: Program = Program {
    title: "Erlang's epmd",
    files: &["epmd"],
    ..RABBITMQ
};
pub(crate) const POSTGRES: Program = Program {
    title: "Postgres",
    files: &["postgres"],
    debian: "postgresql",
    conda: "postgresql",
};

impl Program {
    pub(crate) fn find(&self) -> Result<PathBuf> {
        self.find_in(&folders())
    }

    fn find_in(&self, folders: &[PathBuf]) -> Result<PathBuf> {
        let Self {
            title,
            files,
            debian,
            conda,
        } = self;
        folders
            .iter()
            .flat_map(|folder| files.iter().map(|file| folder.join(file)))
            .find(|path| path.canonicalize().is_ok_and(|real| real != Path::new(DEBIAN_WRAPPER)))
            .with_context(|| {
                format!(
                    "{title} is not installed. Get it with `scripts/install`, with `apt-get install {debian}`, \
                     or with `micromamba create -p DIR -c conda-forge {conda}` and {PREFIX_VARIABLE}=DIR"
                )
            })
    }
}

/// Names every missing server at once.
pub(crate) fn check_installed() -> Result<()> {
    if let Some(bin) = chosen_folder() {
        ensure!(
            bin.is_dir(),
            "{PREFIX_VARIABLE}: there is no folder {}",
            bin.display()
        );
    }
    let missing: Vec<String> = [REDIS, RABBITMQ, POSTGRES]
        .iter()
        .filter_map(|program| Some(program.find().err()?.to_string()))
        .collect();
    ensure!(missing.is_empty(), "{}", missing.join("\n"));
    Ok(())
}

fn chosen_folder() -> Option<PathBuf> {
    Some(
        std::path::absolute(env::var_os(PREFIX_VARIABLE)?)
            .ok()?
            .join("bin"),
    )
}

fn folders() -> Vec<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let mut folders = Vec::from_iter(chosen_folder());
    folders.extend(env::split_paths(&path).filter(|folder| folder.is_absolute()));
    folders.push("/usr/lib/rabbitmq/bin".into());
    folders.extend(debian_postgres());
    folders.extend(env::home_dir().map(|home| home.join(USER_PREFIX).join("bin")));
    folders.push(Path::new(SYSTEM_PREFIX).join("bin"));
    folders
}

/// Debian keeps each major version apart. The newest comes first.
fn debian_postgres() -> Vec<PathBuf> {
    let root = Path::new("/usr/lib/postgresql");
    let mut versions: Vec<u32> = fs::read_dir(root)
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect();
    versions.sort_unstable();
    versions
        .iter()
        .rev()
        .map(|version| root.join(format!("{version}/bin")))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_server_is_named_with_how_to_get_it() {
        let empty = tempfile::tempdir().unwrap();
        let message = POSTGRES
            .find_in(&[empty.path().into()])
            .unwrap_err()
            .to_string();
        assert!(
            message.starts_with("Postgres is not installed"),
            "{message}"
        );
        assert!(message.contains("apt-get install postgresql"), "{message}");
    }

    #[test]
    fn valkey_in_an_earlier_folder_is_taken_before_redis() {
        let [first, second] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        fs::write(first.path().join("valkey-server"), "").unwrap();
        fs::write(second.path().join("redis-server"), "").unwrap();
        let found = REDIS.find_in(&[first.path().into(), second.path().into()]);
        assert_eq!(found.unwrap(), first.path().join("valkey-server"));
    }
}
