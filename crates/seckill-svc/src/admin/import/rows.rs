//! From rows to sessions: rows with the same name, start and end are one session's items.

use std::collections::HashMap;

use chrono_tz::Tz;
use common::{ids::SkuId, money::Currency, time::Millis};

use super::{
    columns::{Column, Table},
    dates::{DateOrder, Dates},
    numbers::Numbers,
    problems::{Problem, Problems},
    table::{Cell, Kind, Row},
};
use crate::admin::{
    checks::{self, MAX_ITEMS, SkuInfo},
    items::ItemTerms,
    sessions::{NewSession, SessionTerms},
    times::Edge,
};

const MAX_SESSIONS: usize = 1000;
const SESSION_COLUMNS: [Column; 3] = [Column::Name, Column::StartTime, Column::EndTime];

/// A session of the file.
pub struct Draft {
    pub first_row: usize,
    pub session: NewSession,
}

/// A session's name, start and end.
type Heading = (String, Millis, Millis);

struct Reader<'a> {
    table: &'a Table,
    numbers: Numbers,
    dates: Dates,
    problems: Problems,
}

pub fn read(
    table: &Table,
    zone: Tz,
    currency: Currency,
    date_order: Option<DateOrder>,
) -> Result<Vec<Draft>, Problems> {
    let mut reader = Reader {
        table,
        numbers: Numbers::new(table, currency),
        dates: Dates::new(table, zone, date_order),
        problems: Problems::default(),
    };
    let mut drafts: Vec<Draft> = Vec::new();
    let mut places: HashMap<Heading, usize> = HashMap::new();
    let mut sku_rows: HashMap<(usize, SkuId), usize> = HashMap::new();
    let (mut above, mut heading): (Option<&Row>, Option<Heading>) = (None, None);
    for row in &table.rows {
        if !above.is_some_and(|above| continues(table, above, row)) {
            (above, heading) = (Some(row), reader.heading(row));
        }
        let (Some(item), Some(heading)) = (reader.item(row), &heading) else {
            continue;
        };
        let place = *places.entry(heading.clone()).or_insert(drafts.len());
        if place == MAX_SESSIONS {
            let cause = format!("has more than {MAX_SESSIONS} sessions");
            return Err(Problem::of_file(cause).into());
        }
        if place == drafts.len() {
            let (name, start, end) = heading.clone();
            let terms = SessionTerms::new(name, start, end);
            let items = Vec::new();
            drafts.push(Draft {
                first_row: row.number,
                session: NewSession { terms, items },
            });
        }
        let items = &mut drafts[place].session.items;
        if let Some(first) = sku_rows.insert((place, item.sku_id), row.number) {
            let cause = format!(
                "SKU {} is in this session already, in row {first}",
                item.sku_id
            );
            reader.fault(row, Column::SkuId, cause);
        } else if items.len() == MAX_ITEMS {
            let cause = format!("the session has more than {MAX_ITEMS} items");
            reader.fault(row, Column::Name, cause);
        }
        items.push(item);
    }
    reader.problems.or(drafts)
}

/// Whether a row repeats the heading above it, or leaves all of it empty as merged cells do.
fn continues(table: &Table, above: &Row, row: &Row) -> bool {
    let heading = |row| SESSION_COLUMNS.map(|column| table.cell(row, column).map(|it| &it.text));
    heading(row) == [None; 3] || heading(row) == heading(above)
}

impl Reader<'_> {
    fn heading(&mut self, row: &Row) -> Option<Heading> {
        let name = self.required(row, Column::Name, |_, cell| checks::name(&cell.one_line()));
        let mut time =
            |column, edge| self.required(row, column, |it, cell| it.dates.read(cell, edge));
        let start = time(Column::StartTime, Edge::Start);
        let (start, end) = start.zip(time(Column::EndTime, Edge::End))?;
        if end <= start {
            self.fault(row, Column::EndTime, "must be after start_time".to_owned());
        }
        Some((name?, start, end))
    }

    fn item(&mut self, row: &Row) -> Option<ItemTerms> {
        let overflows =
            |cell: &Cell| cell.place > self.table.last_place && cell.kind == Kind::Loose;
        if row.fields > self.table.fields || row.cells.last().is_some_and(overflows) {
            let cause = "has more cells than the header: put quotes around a value that has a \
                         separator in it, or remove a spare one from the end of the line";
            self.problems.add(Problem::of_row(row.number, cause));
            return None;
        }
        let whole = |check: fn(i64) -> Result<i32, String>| {
            move |reader: &Self, cell: &Cell| check(reader.numbers.whole(cell)?)
        };
        let sku_id = self.required(row, Column::SkuId, |it, cell| it.numbers.sku(cell));
        let price = self.required(row, Column::Price, |it, cell| it.numbers.price(cell));
        let total = self.required(row, Column::Count, whole(checks::total));
        let limit = self.optional(row, Column::Limit, whole(checks::limit));
        let sort = self.optional(row, Column::Sort, whole(checks::sort));
        let mut given = SkuInfo::new();
        for (column, field) in [
            (Column::SkuName, "skuName"),
            (Column::SkuImage, "skuDefaultImg"),
        ] {
            let with_field = |_: &Self, cell: &Cell| {
                let mut info = given.clone();
                info.insert(field.to_owned(), cell.text.as_str().into());
                checks::sku_info(info)
            };
            given = self.optional(row, column, with_field).unwrap_or(given);
        }
        Some(ItemTerms {
            sku_id: sku_id?,
            price: price?,
            total: total?,
            purchase_limit: limit.unwrap_or(ItemTerms::DEFAULT_LIMIT),
            sort: sort.unwrap_or_default(),
            given,
        })
    }

    fn required<T>(
        &mut self,
        row: &Row,
        column: Column,
        read: impl FnOnce(&Self, &Cell) -> Result<T, String>,
    ) -> Option<T> {
        if self.table.cell(row, column).is_none() {
            self.fault(row, column, "is empty".to_owned());
        }
        self.optional(row, column, read)
    }

    /// `None` for an empty cell, and for a faulty one, which is noted.
    fn optional<T>(
        &mut self,
        row: &Row,
        column: Column,
        read: impl FnOnce(&Self, &Cell) -> Result<T, String>,
    ) -> Option<T> {
        let cell = self.table.cell(row, column)?;
        let value = match cell.kind {
            Kind::Error => Err("is the error of a formula".to_owned()),
            _ => read(self, cell),
        };
        let note = |cause| self.fault(row, column, format!("\"{:.40}\" {cause}", cell.text));
        value.map_err(note).ok()
    }

    fn fault(&mut self, row: &Row, column: Column, cause: String) {
        (self.problems).add(Problem::of_cell(row.number, column.name(), cause));
    }
}
