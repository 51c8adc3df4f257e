//! A private Postgres.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::lchown;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;
use nix::unistd::{Uid, User};
use sqlx::{Connection, PgConnection};

use crate::server::Kind;
use crate::{Home, Launch, Port, Process, Server, programs, write_private};

const SETTINGS: &[&str] = &[
    "listen_addresses=127.0.0.1",
    "unix_socket_directories=",
    "fsync=on",
    "synchronous_commit=on",
    "max_connections=500",
    "shared_buffers=512MB",
    // A sale's inserts come in a burst, which should not force checkpoints.
    "max_wal_size=4GB",
];

/// Moves the folder that came as standard input to a descriptor that the program keeps.
const KEEP_FOLDER: &str = r#"exec "$@" 9<&0 </dev/null"#;
const KEPT_FOLDER: &str = "/proc/self/fd/9";

/// Starts the Postgres called `name`.
pub async fn start(home: &Home, name: &str) -> Result<Server> {
    let port = Port::reserve()?;
    let password = home.password("postgres")?;
    let cluster = Cluster::new(home, name)?;
    let data = cluster.room.join("data");
    if !data.exists() {
        cluster.create(&password).await?;
    }

    let mut launch = cluster
        .launch("postgres")
        .args([OsString::from("-D"), cluster.path("data").into()])
        .args(["-p", &port.number().to_string()]);
    for &setting in SETTINGS {
        launch = launch.args(["-c", setting]);
    }
    launch.stop_signal = Signal::SIGINT;
    // As quick as SIGKILL, but it frees the shared memory.
    launch.abandon_signal = Signal::SIGQUIT;
    let server = Server {
        process: Process::new(name, launch),
        kind: Kind::Postgres,
        url: format!(
            "postgres://seckill:{password}@{}/postgres?sslmode=disable",
            port.address()
        ),
        port,
        data,
        home: home.clone(),
    };
    server.started().await
}

pub(crate) async fn answers(url: &str) -> bool {
    match PgConnection::connect(url).await {
        Ok(connection) => connection.close().await.is_ok(),
        Err(_) => false,
    }
}

/// After a crash the pid in this file may be a zombie's or another program's, and Postgres would
/// not start. The home's lock already keeps a second server off the data.
pub(crate) fn clear_stale_lock(data: &Path) {
    let _ = fs::remove_file(data.join("postmaster.pid"));
}

/// A folder of Postgres's, and the programs and user that work on it.
struct Cluster<'a> {
    home: &'a Home,
    name: &'a str,
    room: PathBuf,
    programs: PathBuf,
    /// Postgres refuses to run as root, so root runs it as this user.
    user: Option<User>,
}

impl<'a> Cluster<'a> {
    fn new(home: &'a Home, name: &'a str) -> Result<Self> {
        let mut programs = programs::POSTGRES.find()?.canonicalize()?;
        programs.pop();
        let user = Uid::effective()
            .is_root()
            .then(unprivileged_user)
            .transpose()?;
        let cluster = Self {
            home,
            name,
            room: home.room(name)?,
            programs,
            user,
        };
        cluster.hand_over(&cluster.room)?;
        Ok(cluster)
    }

    /// Runs `initdb` aside, so that a crash halfway leaves nothing that looks like a database.
    async fn create(&self, password: &str) -> Result<()> {
        let (unfinished, password_file) =
            (self.room.join("unfinished"), self.room.join("password"));
        if unfinished.exists() {
            fs::remove_dir_all(&unfinished)?;
        }
        write_private(&password_file, password)?;
        self.hand_over(&password_file)?;
        let launch = self
            .launch("initdb")
            // The password crosses only loopback, as those of the other two servers do.
            .args([
                "--username=seckill",
                "--auth=password",
                "--encoding=UTF8",
                "--locale=C",
            ])
            .args([OsString::from("--pwfile"), self.path("password").into()])
            .args([self.path("unfinished")]);
        let initdb = Process::new("initdb", launch);
        initdb.spawn()?;
        let created = initdb.ended().await.is_some_and(|status| status.success());
        fs::remove_file(password_file)?;
        ensure!(
            created,
            "cannot create the Postgres database\n{}",
            initdb.log_tail()
        );
        Ok(fs::rename(unfinished, self.room.join("data"))?)
    }

    /// The other user may have no way to the folder (say, under `/root`), so it gets the folder
    /// already open, and no permission above it has to change.
    fn launch(&self, program: &str) -> Launch {
        let program = self.programs.join(program);
        if self.user.is_none() {
            return self.home.launch(self.name, &program);
        }
        let mut launch = self.home.launch(self.name, Path::new("/bin/sh"));
        launch.user.clone_from(&self.user);
        launch.input = Some(self.room.clone());
        launch.args(["-c", KEEP_FOLDER, "sh"]).args([program])
    }

    /// A file in the folder, as a launched program reaches it.
    fn path(&self, file: &str) -> PathBuf {
        match self.user {
            Some(_) => Path::new(KEPT_FOLDER).join(file),
            None => self.room.join(file),
        }
    }

    fn hand_over(&self, path: &Path) -> Result<()> {
        let Some(user) = &self.user else {
            return Ok(());
        };
        lchown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw()))
            .with_context(|| format!("cannot give {} to the user {}", path.display(), user.name))
    }
}

fn unprivileged_user() -> Result<User> {
    ["postgres", "nobody"]
        .iter()
        .find_map(|name| User::from_name(name).ok()?)
        .context("Postgres does not run as root, and there is no user `postgres` or `nobody`")
}
