//! Logs.

use tracing_subscriber::EnvFilter;

/// Writes JSON lines to standard error, filtered by `SECKILL_LOG`.
pub fn init() {
    let filter = EnvFilter::try_from_env("SECKILL_LOG").unwrap_or_else(|_| {
        EnvFilter::new("info,lapin=off,redis=off,sqlx=error,tokio_cron_scheduler=warn")
    });
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .init();
}
