//! Logs.

use std::fmt::Display;

use tracing_subscriber::EnvFilter;

/// Writes JSON lines to standard error, filtered by `SECKILL_LOG`.
pub fn init() {
    let filter = EnvFilter::try_from_env("SECKILL_LOG")
        .unwrap_or_else(|_| EnvFilter::new("info,lapin=off,sqlx=error,tokio_cron_scheduler=warn"));
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .init();
}

/// Logs a repeating job's trouble when it begins and when it ends, not on every try.
pub struct Trouble {
    job: &'static str,
    failing: bool,
}

impl Trouble {
    pub fn of(job: &'static str) -> Self {
        Self {
            job,
            failing: false,
        }
    }

    pub fn note<T, E: Display>(&mut self, result: Result<T, E>) -> Option<T> {
        match (&result, self.failing) {
            (Err(error), false) => {
                tracing::warn!(job = self.job, error = format!("{error:#}"), "failing")
            }
            (Ok(_), true) => tracing::info!(job = self.job, "working again"),
            _ => {}
        }
        self.failing = result.is_err();
        result.ok()
    }
}
