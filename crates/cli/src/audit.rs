//! `seckill audit`: the services' own check of every promise.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use common::ids::SessionId;
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;

use crate::client::Target;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only this session, however old [default: all that are not yet retired]
    #[arg(long, value_name = "ID")]
    session: Option<SessionId>,

    #[command(flatten)]
    target: Target,
}

#[derive(Deserialize)]
struct Report {
    ok: bool,
    problems: Vec<Problem>,
    checked: Checked,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Problem {
    kind: String,
    session_id: Option<String>,
    kill_id: Option<String>,
    message: String,
}

#[derive(Deserialize)]
struct Checked {
    sessions: u64,
    items: u64,
    orders: u64,
}

pub async fn run(args: Args, json: bool) -> Result<()> {
    let client = args.target.client()?;
    let request = client.request(Method::GET, "/admin/audit");
    let data: Value = (client.data(request.query(&[("sessionId", args.session)]))).await?;
    let report = Report::deserialize(&data)?;
    if json {
        writeln!(io::stdout(), "{data:#}")?;
    } else {
        print(&report)?;
    }
    ensure!(report.ok, "problems found: {}", report.problems.len());
    Ok(())
}

fn print(report: &Report) -> io::Result<()> {
    let mut out = io::stdout().lock();
    for problem in &report.problems {
        let place = match (&problem.kill_id, &problem.session_id) {
            (Some(item), _) => format!(" in item {item}"),
            (None, Some(session)) => format!(" in session {session}"),
            (None, None) => String::new(),
        };
        writeln!(out, "{}{place}: {}", problem.kind, problem.message)?;
    }
    let Checked {
        sessions,
        items,
        orders,
    } = report.checked;
    let verdict = if report.ok { "No problems. " } else { "" };
    writeln!(
        out,
        "{verdict}Sessions checked: {sessions}, items: {items}, orders: {orders}."
    )
}
