//! Times as people type them.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone};
use chrono_tz::Tz;
use common::{ids::from_text_or_number, time::Millis};
use serde::{Deserialize, Deserializer};

/// Epoch milliseconds, `2027-03-01T10:00:00+08:00`, or in the shop's zone `2027-03-01 10:00` or
/// `2027-03-01`.
#[derive(Debug, Clone, utoipa::ToSchema)]
#[schema(example = "2027-03-01T10:00:00+08:00")]
pub struct TypedTime(pub String);

impl<'de> Deserialize<'de> for TypedTime {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text_or_number(deserializer).map(Self)
    }
}

/// Which end of its day a bare date stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Edge {
    Start,
    End,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TimeError {
    #[error("must be a time such as 2027-03-01 10:00 or 2027-03-01T10:00:00+08:00")]
    Unreadable,
    #[error("must be in the years 2000 to 2999; a number is read as epoch milliseconds")]
    OutOfRange,
    #[error("{0} does not exist in {1}: daylight saving skips it")]
    Skipped(NaiveDateTime, Tz),
    #[error("{0} happens twice in {1}: daylight saving repeats it. Write {2} or {3}")]
    Repeated(NaiveDateTime, Tz, String, String),
}

impl TypedTime {
    pub fn read(&self, zone: Tz, edge: Edge) -> Result<Millis, TimeError> {
        let time = parse(&self.0.trim().replacen('T', " ", 1), zone, edge)?;
        let plausible = (2000..3000).contains(&time.to_utc().year());
        plausible.then_some(time).ok_or(TimeError::OutOfRange)
    }
}

fn parse(text: &str, zone: Tz, edge: Edge) -> Result<Millis, TimeError> {
    if let Ok(millis) = text.parse() {
        return Ok(Millis(millis));
    }
    for layout in ["%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d %H:%M"] {
        if let Ok(time) = DateTime::parse_from_str(text, &format!("{layout} %#z")) {
            return Ok(Millis(time.timestamp_millis()));
        }
        if let Ok(local) = NaiveDateTime::parse_from_str(text, layout) {
            return in_zone(local, zone);
        }
    }
    let day: NaiveDate = text.parse().map_err(|_| TimeError::Unreadable)?;
    let day = match edge {
        Edge::Start => Some(day),
        Edge::End => day.succ_opt(),
    };
    (day.and_then(|day| first_moment(day, zone))).ok_or(TimeError::OutOfRange)
}

fn in_zone(local: NaiveDateTime, zone: Tz) -> Result<Millis, TimeError> {
    use chrono::offset::LocalResult::{Ambiguous, None, Single};
    match zone.from_local_datetime(&local) {
        Single(time) => Ok(Millis(time.timestamp_millis())),
        None => Err(TimeError::Skipped(local, zone)),
        Ambiguous(first, second) => Err(TimeError::Repeated(
            local,
            zone,
            first.to_rfc3339(),
            second.to_rfc3339(),
        )),
    }
}

/// Some zones skip midnight when their clocks change.
fn first_moment(day: NaiveDate, zone: Tz) -> Option<Millis> {
    let times = (0..24).map(|hour| day.and_time(NaiveTime::MIN + TimeDelta::hours(hour)));
    let mut moments = times.filter_map(|time| zone.from_local_datetime(&time).earliest());
    Some(Millis(moments.next()?.timestamp_millis()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utc(text: &str, zone: Tz, edge: Edge) -> Result<String, TimeError> {
        let time = TypedTime(text.to_owned()).read(zone, edge)?;
        Ok(time.to_utc().format("%F %R").to_string())
    }

    #[test]
    fn spellings_of_one_moment_agree() {
        for text in [
            "2027-03-01T10:00:00+08:00",
            "2027-03-01T02:00:00.000Z",
            "2027-03-01 03:00 +0100",
            "2027-03-01T10:00",
            " 2027-3-1 10:00:00 ",
            "1803866400000",
        ] {
            let read = utc(text, Tz::Asia__Shanghai, Edge::Start);
            assert_eq!(read.as_deref(), Ok("2027-03-01 02:00"), "{text}");
        }
        let seconds = utc("1803866400", Tz::UTC, Edge::Start);
        assert_eq!(seconds, Err(TimeError::OutOfRange));
    }

    #[test]
    fn a_day_may_begin_after_midnight() {
        let end = utc("2024-09-07", Tz::America__Santiago, Edge::End);
        assert_eq!(end.as_deref(), Ok("2024-09-08 04:00"));
    }
}
