//! Child processes that never outlive their parent.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, User};

pub(crate) const POLL: Duration = Duration::from_millis(25);
const START_LIMIT: Duration = Duration::from_secs(180);
const STOP_LIMIT: Duration = Duration::from_mins(1);
const LOG_TAIL_BYTES: u64 = 8 * 1024;
const GUARDIAN: &str = include_str!("guardian.sh");

/// How to run a program, as often as needed.
#[derive(Clone)]
pub struct Launch {
    pub program: PathBuf,
    pub args: Vec<OsString>,
    /// The whole environment: nothing is inherited.
    pub env: BTreeMap<OsString, OsString>,
    pub log: PathBuf,
    /// Asks for a clean shutdown.
    pub stop_signal: Signal,
    /// Ends it at once when its owner is gone.
    pub(crate) abandon_signal: Signal,
    pub(crate) user: Option<User>,
    /// Opened by us and given to the program as its standard input.
    pub(crate) input: Option<PathBuf>,
    pub(crate) lock: Option<Arc<File>>,
}

impl Launch {
    pub fn new(program: &Path, log: PathBuf) -> Self {
        let launch = Self {
            program: program.to_owned(),
            args: Vec::new(),
            env: BTreeMap::new(),
            log,
            stop_signal: Signal::SIGTERM,
            abandon_signal: Signal::SIGKILL,
            user: None,
            input: None,
            lock: None,
        };
        // A program's own folder comes first, so that conda's RabbitMQ finds conda's Erlang.
        let mut path = program.parent().unwrap_or(program).as_os_str().to_owned();
        path.push(":");
        path.push(std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into()));
        launch.env("PATH", path).env("LANG", "C.UTF-8")
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }
}

/// A program that can be started, killed, paused and started again.
pub struct Process {
    name: String,
    launch: Mutex<Launch>,
    run: Mutex<Option<Run>>,
}

impl Process {
    /// Not started yet.
    pub fn new(name: &str, launch: Launch) -> Self {
        Self {
            name: name.to_owned(),
            launch: Mutex::new(launch),
            run: Mutex::new(None),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Changes the environment of later starts.
    pub fn set_env(&self, name: &str, value: &str) {
        lock(&self.launch).env.insert(name.into(), value.into());
    }

    /// Starts it unless it is running.
    pub fn spawn(&self) -> Result<()> {
        let mut run = lock(&self.run);
        if run.as_mut().is_none_or(|run| run.exit_status().is_some()) {
            let launch = lock(&self.launch);
            *run = Some(Run::spawn(&launch).with_context(|| {
                format!("cannot run {} for {}", launch.program.display(), self.name)
            })?);
        }
        Ok(())
    }

    /// Waits until `ready` says so. Fails, with the end of the log, if the program ends first.
    pub async fn wait_until<F: Future<Output = bool>>(&self, ready: impl Fn() -> F) -> Result<()> {
        let deadline = Instant::now() + START_LIMIT;
        while self.pid().is_some() {
            if tokio::time::timeout(Duration::from_secs(10), ready()).await == Ok(true) {
                return Ok(());
            }
            if Instant::now() > deadline {
                bail!(
                    "{} was not ready within {START_LIMIT:?}\n{}",
                    self.name,
                    self.log_tail()
                );
            }
            tokio::time::sleep(POLL).await;
        }
        bail!("{} ended while starting\n{}", self.name, self.log_tail())
    }

    /// `None` unless it is running or paused.
    pub fn pid(&self) -> Option<u32> {
        let mut run = lock(&self.run);
        let run = run.as_mut()?;
        run.exit_status().is_none().then(|| run.program.id())
    }

    /// Sends a signal to the main process alone, and does not wait.
    pub fn signal(&self, signal: Signal) {
        if let Some(pid) = self.pid() {
            // It may have ended just now.
            let _ = kill(Pid::from_raw(pid.cast_signed()), signal);
        }
    }

    /// Waits for it to end. `None` if it never ran.
    pub async fn ended(&self) -> Option<ExitStatus> {
        while self.pid().is_some() {
            tokio::time::sleep(POLL).await;
        }
        lock(&self.run).as_mut()?.exit_status()
    }

    /// Shuts it down cleanly, or kills it if that takes over a minute.
    pub async fn stop(&self) -> Option<ExitStatus> {
        self.resume();
        let signal = lock(&self.launch).stop_signal;
        self.signal(signal);
        if tokio::time::timeout(STOP_LIMIT, self.ended())
            .await
            .is_err()
        {
            self.signal_tree(Signal::SIGKILL);
        }
        self.ended().await
    }

    /// `kill -9` of it and all its children.
    pub async fn kill(&self) {
        self.signal_tree(Signal::SIGKILL);
        self.ended().await;
    }

    /// Freezes it and all its children. Its connections stay open, and silent.
    pub fn pause(&self) {
        self.signal_tree(Signal::SIGSTOP);
    }

    pub fn resume(&self) {
        self.signal_tree(Signal::SIGCONT);
    }

    fn signal_tree(&self, signal: Signal) {
        let Some(pid) = self.pid() else { return };
        if guardian("signal", signal)
            .arg(pid.to_string())
            .status()
            .is_err()
        {
            self.signal(signal);
        }
    }

    pub fn log_path(&self) -> PathBuf {
        lock(&self.launch).log.clone()
    }

    /// The end of the log, under a heading.
    pub fn log_tail(&self) -> String {
        let path = self.log_path();
        let tail = read_tail(&path).unwrap_or_else(|error| error.to_string());
        format!("--- the end of {} ---\n{}", path.display(), tail.trim_end())
    }
}

/// One run of a program, beside a shell that ends it when our end of their pipe closes.
struct Run {
    program: Child,
    guardian: Child,
}

impl Run {
    fn spawn(launch: &Launch) -> io::Result<Self> {
        let log = OpenOptions::new()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(&launch.log)?;
        let mut command = Command::new(&launch.program);
        command
            .args(&launch.args)
            .env_clear()
            .envs(&launch.env)
            .current_dir("/");
        command.stdout(log.try_clone()?).stderr(log);
        command.stdin(match &launch.input {
            Some(path) => File::open(path)?.into(),
            None => Stdio::null(),
        });
        if let Some(user) = &launch.user {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }

        // In a group of their own, neither hears the terminal's Ctrl-C: we stop things in order.
        let mut guard = guardian("guard", launch.abandon_signal);
        guard.process_group(0).stdin(Stdio::piped());
        if let Some(lock) = &launch.lock {
            guard.stdout(lock.try_clone()?);
        }
        let mut guardian = guard.spawn()?;
        match command.process_group(guardian.id().cast_signed()).spawn() {
            Ok(program) => {
                let mut run = Self { program, guardian };
                run.tell_guardian(&run.program.id().to_string())?;
                Ok(run)
            }
            Err(error) => guardian.wait().and(Err(error)),
        }
    }

    fn tell_guardian(&mut self, line: &str) -> io::Result<()> {
        self.guardian
            .stdin
            .as_mut()
            .map_or(Ok(()), |pipe| writeln!(pipe, "{line}"))
    }

    fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.program.try_wait().ok()??;
        let _ = self.tell_guardian("ended");
        let _ = self.guardian.wait();
        Some(status)
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        // Waiting closes the pipe, which is the guardian's cue.
        let _ = self.guardian.wait();
        let _ = self.program.kill();
        let _ = self.program.wait();
    }
}

fn guardian(action: &str, signal: Signal) -> Command {
    let mut command = Command::new("sh");
    // The script goes by the environment, so that `ps` shows one short line.
    command
        .args(["-c", r#"eval "$SCRIPT""#, "seckill-guardian", action])
        .env("SCRIPT", GUARDIAN);
    command.arg(signal.as_str().trim_start_matches("SIG"));
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
}

fn read_tail(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(
        file.metadata()?.len().saturating_sub(LOG_TAIL_BYTES),
    ))?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail)?;
    Ok(String::from_utf8_lossy(&tail).into_owned())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
