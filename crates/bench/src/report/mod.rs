//! The results, as JSON, Markdown and a chart.

mod chart;
mod markdown;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::Args;
use crate::sample::{Sample, median};
use crate::workloads::Workload;

#[derive(Serialize)]
pub struct Report {
    /// The machine, and whatever else the figures depend on.
    conditions: String,
    workloads: Vec<Comparison>,
}

#[derive(Serialize)]
pub struct Comparison {
    name: &'static str,
    about: &'static str,
    contenders: Vec<Standing>,
}

#[derive(Serialize)]
struct Standing {
    name: &'static str,
    median: Sample,
    /// The first contender's rate over this one's, round by round.
    ratio: Option<Ratio>,
    rounds: Vec<Sample>,
}

#[derive(Debug, PartialEq, Serialize)]
struct Ratio {
    median: f64,
    least: f64,
    most: f64,
}

impl Report {
    pub fn new(args: &Args) -> Result<Self> {
        let cannot_write = || format!("cannot write to {}", args.out.display());
        fs::create_dir_all(&args.out).with_context(cannot_write)?;
        let cpus = fs::read_to_string("/proc/cpuinfo")?;
        let model = cpus.lines().find(|line| line.starts_with("model name"));
        let model = model.and_then(|line| line.split_once(": "));
        let mut conditions = format!(
            "Medians of {} rounds of {} s, on {} cores ({})",
            args.rounds,
            args.seconds,
            std::thread::available_parallelism()?,
            model.map_or(std::env::consts::ARCH, |(_, model)| model),
        );
        if cfg!(debug_assertions) {
            conditions += ", debug build";
        }
        if args.shrink > 1 {
            conditions += &format!(", at 1/{} of the stated sizes", args.shrink);
        }
        for (name, value) in &args.set {
            conditions += &format!(", {name}={value}");
        }
        Ok(Self {
            conditions,
            workloads: Vec::new(),
        })
    }

    /// Saves all so far, so that an interrupted run keeps its finished workloads.
    pub fn add(&mut self, comparison: Comparison, folder: &Path) -> Result<()> {
        self.workloads.push(comparison);
        let json = serde_json::to_string_pretty(self)?;
        fs::write(folder.join("results.json"), json + "\n")?;
        fs::write(folder.join("results.md"), self.markdown())?;
        Ok(fs::write(folder.join("chart.svg"), self.chart())?)
    }
}

impl Comparison {
    /// `samples` holds each contender's rounds.
    pub fn new(workload: &Workload, samples: Vec<Vec<Sample>>) -> Self {
        let standing = |(place, rounds): (usize, &Vec<Sample>)| Standing {
            name: workload.contenders[place].name,
            median: Sample::typical(rounds),
            ratio: (place > 0).then(|| Ratio::between(&samples[0], rounds)),
            rounds: rounds.clone(),
        };
        Self {
            name: workload.name,
            about: workload.about,
            contenders: samples.iter().enumerate().map(standing).collect(),
        }
    }
}

impl Ratio {
    fn between(subject: &[Sample], other: &[Sample]) -> Self {
        let ratios = (subject.iter().zip(other)).map(|(a, b)| a.per_second / b.per_second);
        Self {
            median: median(ratios.clone()),
            least: ratios.clone().fold(f64::INFINITY, f64::min),
            most: ratios.fold(0.0, f64::max),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_pairs_the_turns_of_each_round() {
        let rounds = |rates: [f64; 4]| {
            rates.map(|per_second| Sample {
                per_second,
                ..Sample::default()
            })
        };
        let subject = rounds([10.0, 40.0, 90.0, 20.0]);
        let ratio = Ratio::between(&subject, &rounds([5.0, 80.0, 30.0, 20.0]));
        let (median, least, most) = (1.5, 0.5, 3.0);
        assert_eq!(
            ratio,
            Ratio {
                median,
                least,
                most
            }
        );
    }
}
