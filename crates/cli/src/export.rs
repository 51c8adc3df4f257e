//! `seckill export`: saves a session's orders or a day's payments.

use std::{
    fs::File,
    io::{self, BufWriter, Seek, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use chrono::NaiveDate;
use common::ids::SessionId;
use reqwest::{Method, Response};
use serde::Serializer;
use tempfile::NamedTempFile;

use crate::client::Target;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The id of the session whose orders to export
    #[arg(required_unless_present = "payments", conflicts_with = "payments")]
    session: Option<SessionId>,

    /// Export the payments of a day instead, such as 2027-03-01
    #[arg(long, value_name = "DAY")]
    payments: Option<NaiveDate>,

    /// Write to this file, which appears only once it is whole [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,

    /// For programs: no byte-order mark, and no cell is guarded against a spreadsheet
    #[arg(long)]
    plain: bool,

    #[command(flatten)]
    target: Target,
}

pub async fn run(args: Args, json: bool) -> Result<()> {
    let client = args.target.client()?;
    let path = match args.session {
        Some(id) => format!("/admin/sessions/{id}/orders.csv"),
        None => "/admin/payments.csv".to_owned(),
    };
    let request = (client.request(Method::GET, &path))
        .query(&[("day", args.payments)])
        .query(&[("plain", args.plain || json)]);
    let response = client.send(request).await?;

    let Some(output) = &args.output else {
        return match write(response, json, io::stdout()).await {
            Err(error) if reader_left(&error) => Ok(()),
            result => result,
        };
    };
    let cannot_write = || format!("cannot write {}", output.display());
    // A pipe or a device cannot be replaced.
    if output.exists() && !output.is_file() {
        let device = File::create(output).with_context(cannot_write)?;
        return write(response, json, device).await;
    }
    let folder = output.parent().unwrap_or(Path::new("."));
    let mut file = NamedTempFile::new_in(folder).with_context(cannot_write)?;
    write(response, json, &mut file).await?;
    file.persist(output).with_context(cannot_write)?;
    Ok(())
}

/// As `head` does, once it has seen enough.
fn reader_left(error: &anyhow::Error) -> bool {
    let error = error.downcast_ref::<io::Error>();
    error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

async fn write(response: Response, json: bool, out: impl Write) -> Result<()> {
    if !json {
        return download(response, out).await;
    }
    let mut spool = tempfile::tempfile()?;
    download(response, &mut spool).await?;
    spool.rewind()?;
    write_json(spool, BufWriter::new(out))
}

async fn download(mut response: Response, mut out: impl Write) -> Result<()> {
    let broke = "the export broke off, and is not whole";
    while let Some(chunk) = response.chunk().await.context(broke)? {
        out.write_all(&chunk)?;
    }
    Ok(out.flush()?)
}

/// An array with an object a row, every value a string.
fn write_json(csv: File, mut out: impl Write) -> Result<()> {
    let mut csv = csv::Reader::from_reader(csv);
    let columns = csv.headers()?.clone();
    out.write_all(b"[")?;
    for (place, row) in csv.records().enumerate() {
        out.write_all(if place == 0 { b"\n" } else { b",\n" })?;
        let mut json = serde_json::Serializer::new(&mut out);
        (json.collect_map(columns.iter().zip(&row?))).map_err(io::Error::from)?;
    }
    out.write_all(b"\n]\n")?;
    Ok(out.flush()?)
}
