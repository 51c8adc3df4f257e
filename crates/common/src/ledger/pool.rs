//! Connecting to Postgres and bringing its schema up to date.

use std::{io, time::Duration};

use anyhow::{Context, ensure};
use sqlx::{
    ConnectOptions, Connection, PgConnection, PgPool,
    migrate::MigrateError,
    postgres::{PgConnectOptions, PgPoolOptions},
};

use crate::{money::Currency, service::Life, settings::Shared};

const CONNECT_WAIT: Duration = Duration::from_secs(3);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// Opens the pool and applies the migrations. While Postgres is away that goes on in the
/// background, so a service can start in an outage; any other failure stops it.
pub async fn open(settings: &Shared, life: &Life) -> anyhow::Result<PgPool> {
    let options: PgConnectOptions = (settings.database_url.expose().parse())
        .context("SECKILL_DATABASE_URL is not a Postgres URL")?;
    let options = options.disable_statement_logging();
    let currency = settings.currency;

    if !prepare(&options, currency).await? {
        tracing::warn!("Postgres is away; migrations wait for it");
        let (options, failing) = (options.clone(), life.clone());
        life.spawn(async move {
            loop {
                tokio::time::sleep(RETRY_PAUSE).await;
                match prepare(&options, currency).await {
                    Ok(false) => {}
                    Ok(true) => return,
                    Err(error) => return failing.fail(error),
                }
            }
        });
    }

    Ok(PgPoolOptions::new()
        .max_connections(settings.database_connections)
        .acquire_timeout(CONNECT_WAIT)
        // A connection in steady use needs no test, which costs a round trip.
        .test_before_acquire(false)
        .before_acquire(|connection, meta| {
            Box::pin(async move {
                if meta.idle_for > Duration::from_millis(500) {
                    within(Duration::from_secs(1), connection.ping()).await?;
                }
                Ok(true)
            })
        })
        // The pool's own test of a returned connection has no deadline: one that was given up on a
        // dead link would keep its place until the kernel noticed. `flush` waits for what is still
        // to come, so after a finished query it costs nothing.
        .after_release(|connection, _| {
            Box::pin(async move {
                within(CONNECT_WAIT, connection.flush())
                    .await
                    .map(|()| true)
            })
        })
        .connect_lazy_with(options.options([
            ("statement_timeout", "15s"),
            // A frozen process must not keep a session locked.
            ("idle_in_transaction_session_timeout", "5s"),
            ("jit", "off"),
        ])))
}

/// Returns false when Postgres is away.
async fn prepare(options: &PgConnectOptions, currency: Currency) -> anyhow::Result<bool> {
    let stored = async {
        let mut connection = within(CONNECT_WAIT, PgConnection::connect_with(options)).await?;
        // `run_direct` on a plain connection keeps this future `Send`.
        let migrator = sqlx::migrate!("../../migrations");
        migrator
            .run_direct(None, &mut connection, false)
            .await
            .map_err(|error| match error {
                MigrateError::Execute(cause) | MigrateError::ExecuteMigration(cause, _) => cause,
                other => other.into(),
            })?;
        // The currency may change until the first price is stored.
        sqlx::query_scalar::<_, String>(
            "INSERT INTO shop (currency) VALUES ($1) ON CONFLICT (only_row) DO UPDATE
             SET currency = CASE WHEN EXISTS (SELECT FROM items) THEN shop.currency ELSE $1 END
             RETURNING currency",
        )
        .bind(currency.code())
        .fetch_one(&mut connection)
        .await
    };
    let stored = match stored.await {
        Err(error) if is_outage(&error) => return Ok(false),
        result => result.context("cannot prepare the database of SECKILL_DATABASE_URL")?,
    };
    ensure!(
        stored == currency.code(),
        "SECKILL_CURRENCY is {}, but the prices in this database are in {stored}",
        currency.code()
    );
    Ok(true)
}

/// Whether waiting may mend this error.
pub fn is_outage(error: &sqlx::Error) -> bool {
    match error {
        sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut => true,
        // Connection exception, insufficient resources, operator intervention; a read-only standby.
        sqlx::Error::Database(error) => error.code().is_some_and(|code| {
            ["08", "53", "57", "25006"]
                .iter()
                .any(|class| code.starts_with(class))
        }),
        _ => false,
    }
}

/// Bounds a call on this side too: Postgres's own timeouts cannot cross a cut link.
pub async fn within<T>(
    limit: Duration,
    call: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    let silence = |_| sqlx::Error::Io(io::ErrorKind::TimedOut.into());
    tokio::time::timeout(limit, call).await.map_err(silence)?
}
