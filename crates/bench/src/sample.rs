//! What one turn measured.

use std::collections::BTreeMap;
use std::fmt;

use indicatif::HumanCount;
use serde::Serialize;

use crate::meter::Meter;

pub type Figures = BTreeMap<String, f64>;

#[derive(Clone, Default, Serialize)]
pub struct Sample {
    /// Of whatever the workload counts: committed wins, refusals, listings.
    pub per_second: f64,
    pub p50_ms: f64,
    pub p99_ms: f64,
    /// Microseconds for each thing counted, by process.
    pub cpu_us: Figures,
    pub peak_mb: Figures,
    /// The workload's own figures, each named with its unit.
    pub notes: Figures,
}

impl Sample {
    pub fn new(meter: &Meter, count: u64, seconds: f64, [p50_ms, p99_ms]: [f64; 2]) -> Self {
        Self {
            per_second: count as f64 / seconds,
            p50_ms,
            p99_ms,
            cpu_us: meter.cpu_per(count),
            peak_mb: meter.peak_megabytes(),
            notes: Figures::new(),
        }
    }

    /// Where only `useful` of the `counted` things turn out to count.
    pub fn of_which(mut self, useful: u64, counted: u64) -> Self {
        let share = useful as f64 / counted as f64;
        self.per_second *= share;
        self.cpu_us.values_mut().for_each(|cpu| *cpu /= share);
        self
    }

    pub fn note(mut self, name: &str, figure: f64) -> Self {
        self.notes.insert(name.to_owned(), figure);
        self
    }

    /// Each figure's median.
    pub fn typical(samples: &[Self]) -> Self {
        let each = |figures: fn(&Self) -> &Figures| {
            let of = |name| median(samples.iter().filter_map(|s| figures(s).get(name).copied()));
            let names = samples.iter().flat_map(|sample| figures(sample).keys());
            names.map(|name| (name.clone(), of(name))).collect()
        };
        Self {
            per_second: median(samples.iter().map(|sample| sample.per_second)),
            p50_ms: median(samples.iter().map(|sample| sample.p50_ms)),
            p99_ms: median(samples.iter().map(|sample| sample.p99_ms)),
            cpu_us: each(|sample| &sample.cpu_us),
            peak_mb: each(|sample| &sample.peak_mb),
            notes: each(|sample| &sample.notes),
        }
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} a second, p50 {:.1} ms, p99 {:.1} ms; CPU µs: {}",
            HumanCount(self.per_second as u64),
            self.p50_ms,
            self.p99_ms,
            list(&self.cpu_us, 1)
        )
    }
}

pub fn list(figures: &Figures, decimals: usize) -> String {
    let entry = |(name, figure)| format!("{name} {figure:.decimals$}");
    Vec::from_iter(figures.iter().map(entry)).join(", ")
}

pub fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    let mut figures = Vec::from_iter(figures);
    figures.sort_by(f64::total_cmp);
    match figures.len() {
        0 => f64::NAN,
        count => figures[(count - 1) / 2].midpoint(figures[count / 2]),
    }
}

/// p50 and p99 in milliseconds, of latencies in microseconds.
pub fn percentiles(latency: &hdrhistogram::Histogram<u64>) -> [f64; 2] {
    [0.5, 0.99].map(|quantile| latency.value_at_quantile(quantile) as f64 / 1000.0)
}
