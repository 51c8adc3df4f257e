//! Finding and running the built programs.

use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};

use serde_json::Value;
use tokio::process::Command;

use crate::{DEADLINE, TestApp};

/// A program of this workspace, from the same build as the running test.
pub fn binary(name: &str) -> PathBuf {
    let test = std::env::current_exe().expect("the test's own path");
    let mut places = test.ancestors().map(|folder| folder.join(name));
    places.find(|path| path.is_file()).unwrap_or_else(|| {
        panic!("{name} is not built: use scripts/test, or `cargo build --workspace` first")
    })
}

/// What a program that has ended left behind.
#[derive(Debug)]
pub struct Output {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Asserts that it succeeded, and returns what it printed.
    #[track_caller]
    pub fn success(&self) -> &str {
        assert!(
            self.status.success(),
            "{}\n{}\n{}",
            self.status,
            self.stdout,
            self.stderr
        );
        &self.stdout
    }

    /// Asserts that it failed, and returns its complaint.
    #[track_caller]
    pub fn failure(&self) -> &str {
        assert!(
            !self.status.success(),
            "it succeeded:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        &self.stderr
    }

    /// What it printed, whether or not it succeeded.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// Runs a command to its end.
pub async fn run(command: &mut Command) -> Output {
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(DEADLINE, output)
        .await
        .expect("the command ends")
        .expect("the command runs");
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Output {
        status: output.status,
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

impl TestApp {
    /// Runs `seckill` against this app.
    pub async fn cli(&self, args: &[&str]) -> Output {
        run(self.cli_command().args(args)).await
    }

    /// `seckill` with this app's settings and no others, for [`run`].
    pub fn cli_command(&self) -> Command {
        let mut command = Command::new(binary("seckill"));
        command.env_clear().envs(&self.env);
        // A folder that no `seckill up` has used, so that the developer's own is never found.
        command.env("SECKILL_DIR", self.stack.home.path().join(&self.namespace));
        for (name, instances) in [
            ("SECKILL_URL", &self.seckill),
            ("SECKILL_ORDER_URL", &self.order),
        ] {
            command.envs(instances.first().map(|instance| (name, instance.url())));
        }
        command
    }
}
