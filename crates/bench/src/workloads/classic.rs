//! Postgres alone, driven by pgbench: no HTTP and no tokens, so each design is shown at its best.

use anyhow::{Context, Result, ensure};
use hdrhistogram::Histogram;
use tokio::process::Command;

use crate::meter::Meter;
use crate::rig::{DATABASE, Rig, output};
use crate::sample::{Sample, percentiles};

/// The size of a service's pool. More would only queue on the one row.
const CLIENTS: u32 = 16;

macro_rules! script {
    ($name:literal) => {
        include_str!(concat!("../../../../bench/classic/", $name, ".sql"))
    };
}

pub async fn row_lock(rig: &Rig) -> Result<Sample> {
    measure(rig, script!("row-lock")).await
}

pub async fn version_column(rig: &Rig) -> Result<Sample> {
    measure(rig, script!("version-column")).await
}

pub async fn conditional_update(rig: &Rig) -> Result<Sample> {
    measure(rig, script!("conditional-update")).await
}

async fn measure(rig: &Rig, script: &str) -> Result<Sample> {
    rig.sql(format!("CREATE DATABASE {DATABASE}")).await?;
    let mut database = rig.connect(DATABASE).await?;
    let schema = sqlx::raw_sql(script!("schema"));
    schema.execute(&mut database).await?;

    let logs = tempfile::tempdir_in(rig.home.path())?;
    let mut pgbench = Command::new("pgbench");
    pgbench
        .current_dir(&logs)
        .args(["--no-vacuum", "--protocol=prepared", "--log"])
        .arg(format!("--client={CLIENTS}"))
        .arg(format!("--time={}", rig.args.seconds))
        .arg("--file")
        .arg(rig.file("classic.sql", script)?)
        .arg(rig.database_url(DATABASE)?);
    let meter = Meter::start(&[], &[&rig.servers.postgres])?;
    output(&mut pgbench).await?;

    let count = sqlx::query_scalar::<_, i64>("SELECT count(*) FROM orders");
    let orders = count.fetch_one(&mut database).await?.try_into()?;
    ensure!(orders > 0, "no attempt became an order");
    let mut latency = Histogram::new(3)?;
    for log in std::fs::read_dir(&logs)? {
        for line in std::fs::read_to_string(log?.path())?.lines() {
            let microseconds = line.split(' ').nth(2).context("pgbench's log")?;
            latency.record(microseconds.parse()?)?;
        }
    }
    let seconds = rig.args.seconds.into();
    Ok(Sample::new(&meter, orders, seconds, percentiles(&latency)))
}
