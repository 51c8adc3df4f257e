//! Load from one wrk thread, over keep-alive connections.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tokio::process::Command;
use url::Url;

use crate::meter::Meter;
use crate::rig::{Rig, output};
use crate::sample::Sample;

const SCRIPT: &str = include_str!("../../../bench/wrk.lua");

pub struct Wrk<'a> {
    pub url: &'a Url,
    /// Taken in turn. Without buyers, only the first.
    pub paths: &'a [String],
    pub connections: u32,
    /// Whether each request bears another buyer's token.
    pub buyers: bool,
}

#[derive(Deserialize)]
pub struct Outcome {
    pub replies: u64,
    /// Replies with a status of 400 or more.
    pub refused: u64,
    errors: u64,
    seconds: f64,
    p50_ms: f64,
    p99_ms: f64,
}

impl Wrk<'_> {
    pub async fn run(&self, rig: &Rig) -> Result<Outcome> {
        self.run_with(rig, rig.token_file()).await
    }

    /// `tokens` has as many lines as the rig's own file.
    pub async fn run_with(&self, rig: &Rig, tokens: PathBuf) -> Result<Outcome> {
        let mut wrk = Command::new("wrk");
        wrk.args(["--threads=1", "--timeout=60s"])
            .arg(format!("--connections={}", self.connections))
            .arg(format!("--duration={}s", rig.args.seconds))
            .arg("--script")
            .arg(rig.file("wrk.lua", SCRIPT)?)
            .args([self.url.as_str(), "--"])
            .arg(if self.buyers { tokens } else { PathBuf::new() })
            .args(self.paths);
        let printed = output(&mut wrk).await?;
        let outcome: Outcome = serde_json::from_str(printed.lines().last().unwrap_or_default())
            .with_context(|| format!("wrk printed: {printed}"))?;
        ensure!(
            outcome.errors == 0 && outcome.replies > 0,
            "wrk lost requests: {printed}"
        );
        let sent = outcome.replies + u64::from(self.connections);
        ensure!(
            !self.buyers || sent < u64::from(rig.most_buyers()),
            "wrk ran out of buyers: lower --shrink"
        );
        Ok(outcome)
    }
}

impl Outcome {
    /// `count` is how many of the replies were what the workload is after.
    pub fn sample(&self, meter: &Meter, count: u64) -> Sample {
        Sample::new(meter, count, self.seconds, [self.p50_ms, self.p99_ms])
    }

    pub fn none_refused(&self) -> Result<()> {
        let (refused, replies) = (self.refused, self.replies);
        ensure!(refused == 0, "{refused} of {replies} requests were refused");
        Ok(())
    }
}
