//! The metrics that every process has, under Prometheus's usual names where there is one.

use nix::sys::{
    resource::{Resource, UsageWho, getrlimit, getrusage},
    time::TimeValLike,
};

use super::{metrics, trouble};
use crate::{service::Life, time::Millis};

pub fn report(life: &Life) {
    let (life, started) = (life.clone(), Millis::now());
    metrics::report(move |page| {
        page.gauge("seckill_build_info", "The running version.")?
            .with(&[("version", env!("CARGO_PKG_VERSION"))])?
            .is(1.0)?;
        page.gauge("seckill_ready", "1 while /readyz succeeds.")?
            .is(f64::from(life.not_ready().is_none()))?;
        let mut tasks = page.gauge("seckill_task_failing", "Tasks whose last try failed.")?;
        for (task, count) in trouble::failing() {
            tasks.with(&[("task", task)])?.is(f64::from(count))?;
        }

        page.counter("process_cpu_seconds", "User and system CPU time.")?
            .is(cpu_seconds())?;
        page.gauge("process_resident_memory_bytes", "Resident memory.")?
            .is(resident_bytes())?;
        let files = getrlimit(Resource::RLIMIT_NOFILE).ok();
        page.gauge("process_max_fds", "The limit on open files.")?
            .is(files.map(|(soft, _)| soft as f64))?;
        page.gauge("process_start_time_seconds", "Unix time of the start.")?
            .is(started.0 as f64 / 1e3)
    });
}

fn cpu_seconds() -> Option<f64> {
    let usage = getrusage(UsageWho::RUSAGE_SELF).ok()?;
    Some((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

/// Known on Linux only.
fn resident_bytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let size = status.lines().find_map(|it| it.strip_prefix("VmRSS:"))?;
    let kibibytes: f64 = size.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024.0)
}
