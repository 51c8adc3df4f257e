use indicatif::HumanCount;

use super::{Ratio, Report};
use crate::sample::list;

impl Report {
    pub fn markdown(&self) -> String {
        let mut speed = String::from(
            "| Workload | Server | A second | First ÷ this (range) | p50 ms | p99 ms | Also |\n\
             |---|---|--:|--:|--:|--:|---|\n",
        );
        let mut cost = String::from(
            "| Workload | Server | CPU µs each | By process | Peak MB |\n|---|---|--:|---|---|\n",
        );
        for workload in &self.workloads {
            for (place, standing) in workload.contenders.iter().enumerate() {
                let (name, sample) = (standing.name, &standing.median);
                let title = if place == 0 { workload.name } else { "" };
                speed += &format!(
                    "| {title} | {name} | {} | {} | {:.2} | {:.2} | {} |\n",
                    HumanCount(sample.per_second as u64),
                    standing.ratio.as_ref().map_or(String::new(), ratio),
                    sample.p50_ms,
                    sample.p99_ms,
                    list(&sample.notes, 0),
                );
                cost += &format!(
                    "| {title} | {name} | {:.1} | {} | {} |\n",
                    sample.cpu_us.values().sum::<f64>(),
                    list(&sample.cpu_us, 1),
                    list(&sample.peak_mb, 0),
                );
            }
        }
        format!("{}.\n\n{speed}\n{cost}", self.conditions)
    }
}

fn ratio(ratio: &Ratio) -> String {
    format!("{:.2} ({:.2}–{:.2})", ratio.median, ratio.least, ratio.most)
}
