//! Telling the operator that a repeating job fails, without a line for every try.

use std::{collections::BTreeMap, fmt::Display};

use parking_lot::Mutex;

/// How many jobs of each name are failing now.
static FAILING: Mutex<BTreeMap<&str, u32>> = Mutex::new(BTreeMap::new());

pub(super) fn failing() -> BTreeMap<&'static str, u32> {
    FAILING.lock().clone()
}

/// Logs a job's trouble when it begins and when it ends, and shows it in `seckill_task_failing`.
#[derive(Debug)]
pub struct Trouble {
    job: &'static str,
    failing: bool,
}

impl Trouble {
    pub fn of(job: &'static str) -> Self {
        FAILING.lock().entry(job).or_default();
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
        self.set_failing(result.is_err());
        result.ok()
    }

    fn set_failing(&mut self, failing: bool) {
        if std::mem::replace(&mut self.failing, failing) != failing {
            let mut all = FAILING.lock();
            let count = all.entry(self.job).or_default();
            *count = if failing { *count + 1 } else { *count - 1 };
        }
    }
}

impl Drop for Trouble {
    fn drop(&mut self) {
        self.set_failing(false);
    }
}
