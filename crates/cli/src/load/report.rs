//! The verdict on a run, for people and for programs.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use common::ids::KillId;
use common::reply::Reason;
use indicatif::HumanCount;
use serde::Serialize;

use super::Args;
use super::check::Ledger;
use super::sale::Sale;
use super::tally::{Outcome, Tally};

/// A run in which more than one request in this many failed says nothing about speed.
const FAILURES_ALLOWED_ONE_IN: u64 = 100;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub ok: bool,
    pub problems: Vec<String>,
    kill_id: KillId,
    buyers: u32,
    stock: u32,
    connections: u32,
    rate: Option<u32>,
    seconds: f64,
    outcomes: BTreeMap<&'static str, Row>,
    /// Given only for a run without problems.
    speed: Option<Speed>,
    ledger: Option<Ledger>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    count: u64,
    p50_ms: f64,
    p90_ms: f64,
    p99_ms: f64,
    max_ms: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    complaint: Option<String>,
}

/// Wins and refusals differ in cost several times over, so each has its own figure.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Speed {
    /// `won` and `sold_out` together, over the whole run.
    answers_per_second: f64,
    last_win_seconds: f64,
    /// `won`, up to the last one.
    wins_per_second: f64,
}

impl Report {
    pub fn new(args: &Args, sale: &Sale, tally: Tally, ledger: Result<Ledger>) -> Self {
        let mut problems = Vec::from_iter(failures(&tally, args.buyers));
        match &ledger {
            Ok(ledger) => problems.extend(mismatches(ledger, &tally, sale.stock.into())),
            Err(error) => problems.push(format!("the wins could not be checked: {error:#}")),
        }
        let (won, sold_out) = (tally.count(Reason::Won), tally.count(Reason::SoldOut));
        let (seconds, last_win) = (tally.elapsed.as_secs_f64(), tally.last_win.as_secs_f64());
        let rows = tally.outcomes.into_iter();
        Self {
            ok: problems.is_empty(),
            speed: problems.is_empty().then(|| Speed {
                answers_per_second: (won + sold_out) as f64 / seconds,
                last_win_seconds: last_win,
                wins_per_second: won as f64 / last_win.max(f64::EPSILON),
            }),
            problems,
            kill_id: sale.kill_id,
            buyers: args.buyers,
            stock: sale.stock,
            connections: args.connections.min(args.buyers),
            rate: args.rate,
            seconds,
            outcomes: rows.map(|(name, row)| (name, row.into())).collect(),
            ledger: ledger.ok(),
        }
    }
}

fn failures(tally: &Tally, buyers: u32) -> Option<String> {
    let (failed, sent) = (tally.failures, tally.sent());
    if sent < buyers.into() {
        Some(format!("gave up after {sent} buyers, as all were failing"))
    } else if failed * FAILURES_ALLOWED_ONE_IN > sent {
        Some(format!("{failed} of {sent} requests failed"))
    } else {
        None
    }
}

fn mismatches(ledger: &Ledger, tally: &Tally, stock: u64) -> Vec<String> {
    let &Ledger {
        wins,
        confirmed,
        live,
        units,
        units_before,
        first_missing,
    } = ledger;
    let mut problems = Vec::new();
    if confirmed < wins {
        let example = first_missing.map_or(String::new(), |order| format!(", such as {order}"));
        problems.push(format!(
            "{} wins have no order of their own in the ledger{example}",
            wins - confirmed
        ));
    }
    if live.max(units_before) > stock {
        problems.push(format!(
            "oversold: {} units are in orders, of {stock}",
            live.max(units_before)
        ));
    }
    // Orders may expire while they are being read, so the count lies between the two readings.
    if !(units..=units_before).contains(&live) {
        problems.push(format!(
            "the ledger has {units} units in orders, but the winners hold {live}"
        ));
    }
    if wins < stock && tally.count(Reason::SoldOut) > 0 {
        problems.push(format!(
            "undersold: buyers heard sold_out, but only {wins} of {stock} units were won"
        ));
    }
    problems
}

impl From<Outcome> for Row {
    fn from(Outcome { latency, complaint }: Outcome) -> Self {
        let ms = |quantile| latency.value_at_quantile(quantile) as f64 / 1000.0;
        Self {
            count: latency.len(),
            p50_ms: ms(0.5),
            p90_ms: ms(0.9),
            p99_ms: ms(0.99),
            max_ms: ms(1.0),
            complaint,
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |count: u32| HumanCount(count.into());
        writeln!(
            f,
            "{} buyers for {} units, over {} connections, in {:.2} s\n",
            count(self.buyers),
            count(self.stock),
            count(self.connections),
            self.seconds
        )?;
        writeln!(
            f,
            "outcome              count    p50 ms    p90 ms    p99 ms    max ms"
        )?;
        for (name, row) in self.outcomes.iter().rev() {
            write!(f, "{name:14}{:>12}", HumanCount(row.count).to_string())?;
            for ms in [row.p50_ms, row.p90_ms, row.p99_ms, row.max_ms] {
                write!(f, "{ms:>10.1}")?;
            }
            match &row.complaint {
                Some(complaint) => writeln!(f, "  {complaint}")?,
                None => writeln!(f)?,
            }
        }
        writeln!(f)?;
        if let Some(speed) = &self.speed {
            writeln!(
                f,
                "Speed:   {} wins a second for {:.2} s; {} answers a second in all, with sold_out",
                HumanCount(speed.wins_per_second as u64),
                speed.last_win_seconds,
                HumanCount(speed.answers_per_second as u64),
            )?;
        }
        if let Some(ledger) = &self.ledger {
            writeln!(
                f,
                "Ledger:  {} of {} wins have their order; {} units are in live orders",
                HumanCount(ledger.confirmed),
                HumanCount(ledger.wins),
                HumanCount(ledger.units),
            )?;
        }
        writeln!(
            f,
            "Session: test session {0} is kept; see GET /admin/items/{1}",
            self.kill_id.session, self.kill_id
        )?;
        if self.ok {
            writeln!(f, "OK: every win is an order, and nothing else is.")?;
        }
        Ok(())
    }
}
