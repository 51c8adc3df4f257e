//! When the upload runs: a six-field cron expression, as Spring writes them, in a time zone.

use anyhow::{Context, ensure};
use chrono::{DateTime, Days, TimeDelta, Utc};
use chrono_tz::Tz;
use croner::{
    Cron,
    parser::{CronParser, Seconds, Year},
};

use crate::catalog::HORIZON;

#[derive(Debug, Clone)]
pub struct Schedule {
    cron: Cron,
    zone: Tz,
}

impl Schedule {
    pub fn new(expression: &str, zone: Tz) -> anyhow::Result<Self> {
        let parser = CronParser::builder()
            .seconds(Seconds::Required)
            .year(Year::Disallowed)
            .dom_and_dow(true)
            .sloppy_ranges(true);
        let cron = parser.build().parse(expression).with_context(|| {
            format!(
                "SECKILL_UPLOAD_CRON: {expression:?} is not a cron expression of six fields \
                 (second, minute, hour, day, month, weekday)"
            )
        })?;
        check_gaps(&cron).with_context(|| {
            format!("SECKILL_UPLOAD_CRON: {expression:?} must run at least every three days")
        })?;
        Ok(Self { cron, zone })
    }

    pub fn next_after(&self, time: DateTime<Utc>) -> anyhow::Result<DateTime<Utc>> {
        Ok(self
            .cron
            .find_next_occurrence(&time.with_timezone(&self.zone), false)?
            .to_utc())
    }
}

/// Walks four years, which hold every month's length, by the wall clock. Runs fall at the same
/// times on every day that has any, so a gap is too long only if those days are over three apart.
fn check_gaps(cron: &Cron) -> anyhow::Result<()> {
    let longest = TimeDelta::from_std(HORIZON)?;
    let mut day = Utc::now().date_naive();
    let end = day + Days::new(4 * 366);
    while day < end {
        let tomorrow = (day + Days::new(1)).and_time(Default::default()).and_utc();
        let next = cron.find_next_occurrence(&tomorrow, true)?.date_naive();
        ensure!(
            next - day <= longest,
            "it does not run between {day} and {next}"
        );
        day = next;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_the_local_hour_across_daylight_saving() {
        let schedule = Schedule::new("0 0 3 * * ?", chrono_tz::Europe::Berlin).unwrap();
        let next = |time: &str| {
            schedule
                .next_after(time.parse().unwrap())
                .unwrap()
                .to_rfc3339()
        };
        assert_eq!(next("2027-03-26T12:00:00Z"), "2027-03-27T02:00:00+00:00");
        assert_eq!(next("2027-03-28T12:00:00Z"), "2027-03-29T01:00:00+00:00");
    }

    #[test]
    fn spring_expressions_are_read() {
        for good in [
            "0 0 1/1 * * ?",
            "*/5 * * * * ?",
            "0 0 3 ? * MON-FRI",
            "0 0 3 1/2 * ?",
        ] {
            Schedule::new(good, Tz::UTC).unwrap();
        }
    }

    #[test]
    fn a_bad_or_sparse_expression_is_refused_with_its_cause() {
        for (bad, cause) in [
            ("0 * * * *", "six fields"),
            ("0 0 25 * * ?", "six fields"),
            ("0 0 3 ? * MON", "three days"),
            ("0 0 3 * 1-11 ?", "three days"),
            ("0 0 3 30 2 ?", "three days"),
        ] {
            let message = Schedule::new(bad, Tz::UTC).unwrap_err().to_string();
            assert!(message.contains(cause), "{bad}: {message}");
        }
    }
}
