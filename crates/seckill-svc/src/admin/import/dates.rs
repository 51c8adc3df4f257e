//! Dates as spreadsheets and people write them.

use calamine::{ExcelDateTime, ExcelDateTimeType};
use chrono::{Datelike, NaiveDate, NaiveTime};
use chrono_tz::Tz;
use common::time::Millis;
use serde::Deserialize;

use super::{
    columns::{Column, Table},
    table::Cell,
    workbook::spell_date,
};
use crate::admin::times::{Edge, TypedTime};

/// Layouts that can be read one way only. No country that writes dots puts the month first.
const PLAIN_LAYOUTS: [&str; 10] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y年%m月%d日",
    "%Y%m%d",
    "%d.%m.%Y",
    "%d %B %Y",
    "%d-%B-%Y",
    "%B %d, %Y",
    "%B %d %Y",
];
/// A spreadsheet's day numbers from the year 2000 on.
const SERIALS: std::ops::Range<f64> = 36_526.0..100_000.0;
const MINUTES_A_DAY: f64 = 1440.0;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    Dmy,
    Mdy,
}

impl DateOrder {
    fn read<'a>(self, text: &'a str, year: &str) -> Option<(NaiveDate, &'a str)> {
        let (first, second) = match self {
            Self::Dmy => ("%d", "%m"),
            Self::Mdy => ("%m", "%d"),
        };
        let mut layouts = ["/", "-", "."]
            .into_iter()
            .map(|it| [first, second, year].join(it));
        layouts.find_map(|layout| leading_date(text, &layout))
    }
}

/// The date at the start of `text`, and what follows it.
fn leading_date<'a>(text: &'a str, layout: &str) -> Option<(NaiveDate, &'a str)> {
    let (date, rest) = NaiveDate::parse_and_remainder(text, layout).ok()?;
    let whole = !rest.starts_with(|c: char| c.is_ascii_digit() || c == '/' || c == '-');
    (whole && date.year() >= 1900).then_some((date, rest))
}

pub struct Dates {
    zone: Tz,
    chosen: Option<DateOrder>,
    /// The order that some date of the file needs, if none needs the other.
    evident: Option<DateOrder>,
}

impl Dates {
    pub fn new(table: &Table, zone: Tz, chosen: Option<DateOrder>) -> Self {
        let cells = (table.column(Column::StartTime)).chain(table.column(Column::EndTime));
        let mut texts: Vec<&str> = cells.map(|cell| cell.text.as_str()).collect();
        texts.dedup();
        let mut needs = texts.into_iter().filter_map(|text| {
            match [DateOrder::Dmy, DateOrder::Mdy].map(|order| order.read(text, "%Y")) {
                [Some(_), None] => Some(DateOrder::Dmy),
                [None, Some(_)] => Some(DateOrder::Mdy),
                _ => None,
            }
        });
        let evident = needs
            .next()
            .filter(|first| needs.all(|need| need == *first));
        Self {
            zone,
            chosen,
            evident,
        }
    }

    pub fn read(&self, cell: &Cell, edge: Edge) -> Result<Millis, String> {
        let time = TypedTime(self.respell(&cell.ascii())?);
        (time.read(self.zone, edge)).map_err(|cause| cause.to_string())
    }

    /// Spells a time the way the API takes it. What is not understood goes on as it is.
    fn respell(&self, text: &str) -> Result<String, String> {
        if let Ok(serial) = text.replace(',', ".").parse::<f64>()
            && SERIALS.contains(&serial)
        {
            return from_serial(serial);
        }
        let Some((date, clock)) = self.date(text)? else {
            return Ok(text.to_owned());
        };
        let clock = clock
            .trim_start_matches([' ', ',', 'T'])
            .replace("UTC", "Z");
        let mut layouts = ["%I:%M:%S %p", "%I:%M %p"].into_iter();
        let of_twelve = layouts.find_map(|layout| NaiveTime::parse_from_str(&clock, layout).ok());
        let clock = of_twelve.map_or(clock, |time| time.to_string());
        Ok(format!("{date} {clock}"))
    }

    fn date<'a>(&self, text: &'a str) -> Result<Option<(NaiveDate, &'a str)>, String> {
        const FIX: &str = "write it as 2027-03-01, or set the date order to dmy or mdy";
        let plain = || PLAIN_LAYOUTS.iter().find_map(|it| leading_date(text, it));
        if let Some(order) = self.chosen {
            let ordered = order.read(text, "%Y").or_else(|| order.read(text, "%y"));
            return Ok(ordered.or_else(plain));
        }
        if let Some(date) = plain() {
            return Ok(Some(date));
        }
        let orders = [DateOrder::Dmy, DateOrder::Mdy];
        match (orders.map(|order| order.read(text, "%Y")), self.evident) {
            ([Some((one, _)), Some((other, _))], None) if one != other => {
                let [one, other] = [one, other].map(|date| date.format("%-d %B %Y"));
                Err(format!("could be {one} or {other}: {FIX}"))
            }
            ([None, None], _) if orders.iter().any(|it| it.read(text, "%y").is_some()) => Err(
                format!("has a year of two digits, so could be read in several ways: {FIX}"),
            ),
            ([dmy, mdy], Some(DateOrder::Mdy)) => Ok(mdy.or(dmy)),
            ([dmy, mdy], _) => Ok(dmy.or(mdy)),
        }
    }
}

/// A date whose cell has lost its format. With too few decimals, it has lost its time too.
fn from_serial(serial: f64) -> Result<String, String> {
    let minutes = serial * MINUTES_A_DAY;
    if (minutes - minutes.round()).abs() > 1.0 / 60.0 {
        return Err(
            "is a spreadsheet's day number, but of no whole minute: format the cell as a \
                    date and save again"
                .to_owned(),
        );
    }
    let serial = minutes.round() / MINUTES_A_DAY;
    let time = ExcelDateTime::new(serial, ExcelDateTimeType::DateTime, false);
    Ok(spell_date(&time, false))
}
