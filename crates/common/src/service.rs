//! The life of a process: starting, being ready, draining and stopping.

use std::{
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use axum::Router;
use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    http::{self, Shortcut},
    settings::Shared,
};

const SETTLE_WAIT: Duration = Duration::from_secs(5);
/// A proxy sends requests as soon as the port is open. They wait this long at most for the process
/// to get ready, which is better than hearing `unavailable`.
const READY_WAIT: Duration = Duration::from_secs(3);
const READY_POLL: Duration = Duration::from_millis(10);

/// What a started service offers to [`http::serve`].
pub struct Service {
    pub routes: Router,
    /// The description of `routes`.
    pub openapi: utoipa::openapi::OpenApi,
    pub shortcut: Option<Box<dyn Shortcut>>,
}

impl Service {
    /// Two services on one address.
    pub fn merge(self, other: Self) -> Self {
        Self {
            routes: self.routes.merge(other.routes),
            openapi: self.openapi.merge_from(other.openapi),
            shortcut: self.shortcut.or(other.shortcut),
        }
    }
}

type Check = Box<dyn Fn() -> bool + Send + Sync>;

/// Shared by everything in a process. Stopping has two steps: *draining* (not ready, but still
/// answering), then *stopping* (no request is left, and background work winds up).
#[derive(Clone, Default)]
pub struct Life(Arc<Inner>);

#[derive(Default)]
struct Inner {
    // Read on every request, where the token's lock would be contended.
    is_draining: AtomicBool,
    draining: CancellationToken,
    stopping: CancellationToken,
    settled: CancellationToken,
    work: TaskTracker,
    checks: Mutex<Vec<(&'static str, Check)>>,
    failure: Mutex<Option<anyhow::Error>>,
}

impl Life {
    /// Runs a background job that may be dropped at any await when the process stops.
    pub fn spawn(&self, job: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.0.stopping.child_token().run_until_cancelled_owned(job));
    }

    /// Runs work that the process waits for before it exits. A loop watches [`Self::stopping`].
    pub fn spawn_to_finish(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.0.work.spawn(work);
    }

    /// `/readyz` fails with `why_not` while `check` is false.
    pub fn ready_when(
        &self,
        why_not: &'static str,
        check: impl Fn() -> bool + Send + Sync + 'static,
    ) {
        self.0.checks.lock().push((why_not, Box::new(check)));
    }

    pub fn not_ready(&self) -> Option<&'static str> {
        if self.is_draining() {
            return Some("shutting down");
        }
        let checks = self.0.checks.lock();
        checks
            .iter()
            .find(|(_, check)| !check())
            .map(|(why, _)| *why)
    }

    pub fn drain(&self) {
        self.0.is_draining.store(true, Ordering::Relaxed);
        self.0.draining.cancel();
    }

    /// Drains, and makes the process exit with `error`.
    pub fn fail(&self, error: anyhow::Error) {
        self.0.failure.lock().get_or_insert(error);
        self.drain();
    }

    /// Drains on SIGTERM or SIGINT. A handler for SIGHUP would undo `nohup`.
    pub fn drain_on_signal(&self) -> std::io::Result<()> {
        for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
            let (mut signal, life) = (signal(kind)?, self.clone());
            tokio::spawn(async move {
                signal.recv().await;
                life.drain();
            });
        }
        Ok(())
    }

    pub fn is_draining(&self) -> bool {
        self.0.is_draining.load(Ordering::Relaxed)
    }

    pub async fn draining(&self) {
        self.0.draining.cancelled().await;
    }

    pub async fn stopping(&self) {
        self.0.stopping.cancelled().await;
    }

    /// Until then, the work in [`Self::spawn_to_finish`] may need its connections.
    pub async fn settled(&self) {
        self.0.settled.cancelled().await;
    }

    pub(crate) async fn settle(&self) -> anyhow::Result<()> {
        self.0.stopping.cancel();
        self.0.work.close();
        if tokio::time::timeout(SETTLE_WAIT, self.0.work.wait())
            .await
            .is_err()
        {
            tracing::warn!("left unfinished work to the other instances");
        }
        self.0.settled.cancel();
        self.0.failure.lock().take().map_or(Ok(()), Err)
    }
}

/// The whole `main` of a service.
pub async fn run(
    settings: &Shared,
    start: impl AsyncFnOnce(&Life) -> anyhow::Result<Service>,
) -> ExitCode {
    crate::telemetry::init();
    let run = async {
        let life = Life::default();
        let listener = http::bind(settings.listen)?;
        let service = start(&life).await?;
        life.drain_on_signal()?;
        let deadline = Instant::now() + READY_WAIT;
        while life.not_ready().is_some() && !life.is_draining() && Instant::now() < deadline {
            tokio::time::sleep(READY_POLL).await;
        }
        tracing::info!(address = %listener.local_addr()?, "listening");
        http::serve(listener, service, settings, &life).await
    };
    match run.await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
