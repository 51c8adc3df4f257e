//! CPU time and memory of processes, from `/proc`.

use std::fs;

use anyhow::{Context, Result};
use servers::Process;

use crate::sample::Figures;

/// `/proc` counts in hundredths of a second on every Linux.
const MICROSECONDS_PER_TICK: f64 = 10_000.0;
/// wrk, pgbench, `seckill load` or this process, whichever sends the requests.
const GENERATOR: &str = "load generator";

/// Started before a turn's requests, and read after them.
pub struct Meter {
    watched: Vec<Watched>,
    generator_ticks: u64,
}

struct Watched {
    name: String,
    pid: u32,
    ticks: u64,
    is_fresh: bool,
}

impl Meter {
    /// Peak memory is read only of the `fresh` processes, which were started for this turn.
    pub fn start(fresh: &[&Process], shared: &[&Process]) -> Result<Self> {
        let watch = |(process, is_fresh): (&&Process, bool)| {
            let pid = pid(process)?;
            anyhow::Ok(Watched {
                name: process.name().to_owned(),
                ticks: family(pid).into_iter().filter_map(ticks).sum(),
                pid,
                is_fresh,
            })
        };
        let fresh = fresh.iter().map(|process| (process, true));
        let all = fresh.chain(shared.iter().map(|process| (process, false)));
        Ok(Self {
            watched: all.map(watch).collect::<Result<_>>()?,
            generator_ticks: ticks(std::process::id()).context("cannot read /proc")?,
        })
    }

    /// Microseconds of CPU for each of `requests`, by process.
    pub fn cpu_per(&self, requests: u64) -> Figures {
        let per_request = |now: u64, before| {
            now.saturating_sub(before) as f64 * MICROSECONDS_PER_TICK / requests.max(1) as f64
        };
        let own = ticks(std::process::id()).unwrap_or_default();
        let mut cpu = Figures::from([(GENERATOR.into(), per_request(own, self.generator_ticks))]);
        for watched in &self.watched {
            let now = family(watched.pid).into_iter().filter_map(ticks).sum();
            cpu.insert(watched.name.clone(), per_request(now, watched.ticks));
        }
        cpu
    }

    pub fn peak_megabytes(&self) -> Figures {
        let fresh = self.watched.iter().filter(|watched| watched.is_fresh);
        fresh
            .map(|watched| (watched.name.clone(), megabytes(watched.pid, "VmHWM:")))
            .collect()
    }
}

pub fn resident_megabytes(process: &Process) -> Result<f64> {
    Ok(megabytes(pid(process)?, "VmRSS:"))
}

fn pid(process: &Process) -> Result<u32> {
    let ended = || format!("{} has ended\n{}", process.name(), process.log_tail());
    process.pid().with_context(ended)
}

/// A process and all its descendants.
fn family(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"));
    let lists: String = (threads.into_iter().flatten())
        .filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("children")).ok())
        .collect();
    let children = lists.split_whitespace().flat_map(str::parse);
    children.flat_map(family).chain([pid]).collect()
}

/// User and system time, with that of the children that have ended.
fn ticks(pid: u32) -> Option<u64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let times = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(4);
    times.map(|time| time.parse::<u64>().ok()).sum()
}

fn megabytes(pid: u32, field: &str) -> f64 {
    let kibibytes = |pid| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let value = status.split_once(field)?.1.split_whitespace().next()?;
        value.parse::<f64>().ok()
    };
    family(pid).into_iter().filter_map(kibibytes).sum::<f64>() * 1024.0 / 1e6
}
