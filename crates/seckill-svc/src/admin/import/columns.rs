//! Finding the header, and each column under it.

use super::{
    problems::{Problem, Problems},
    table::{Cell, Row},
};

/// Titles and notes may come first.
pub const HEADER_WITHIN: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Column {
    Name,
    StartTime,
    EndTime,
    SkuId,
    Price,
    Count,
    Limit,
    Sort,
    SkuName,
    SkuImage,
}

/// In the order of the variants. The first `REQUIRED` must be there.
const NAMES: [&str; 10] = [
    "name",
    "start_time",
    "end_time",
    "sku_id",
    "seckill_price",
    "seckill_count",
    "seckill_limit",
    "seckill_sort",
    "sku_name",
    "sku_image",
];
const REQUIRED: usize = 6;

impl Column {
    pub fn name(self) -> &'static str {
        NAMES[self as usize]
    }
}

/// `SKU ID`, `skuId` and `sku_id` are one name.
fn letters(title: &str) -> String {
    let letters = title.chars().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

fn known(title: &Cell) -> Option<usize> {
    let title = letters(&title.text);
    NAMES.iter().position(|name| name.replace('_', "") == title)
}

/// Other columns are the shop's own notes. These look like settings, which must not be dropped.
fn is_misnamed(title: &Cell) -> bool {
    let title = letters(&title.text);
    let settings = ["limit", "purchaselimit", "sort", "test", "mode"];
    title.starts_with("seckill") || settings.contains(&title.as_str())
}

pub fn header_score(row: &Row) -> usize {
    row.cells.iter().filter_map(known).count()
}

pub fn find_header(rows: &[Row]) -> Option<usize> {
    (rows.iter().take(HEADER_WITHIN)).position(|row| header_score(row) >= REQUIRED / 2)
}

pub struct Table {
    places: [Option<usize>; NAMES.len()],
    /// The place of the header's last title.
    pub last_place: usize,
    /// The header's [`Row::fields`].
    pub fields: usize,
    /// Those under the header.
    pub rows: Vec<Row>,
}

impl Table {
    pub fn new(mut rows: Vec<Row>) -> Result<Self, Problems> {
        let required = NAMES[..REQUIRED].join(", ");
        let no_header =
            || Problem::of_file(format!("has no header row with the columns {required}"));
        let at = find_header(&rows).ok_or_else(no_header)?;
        let header = rows.remove(at);
        rows.drain(..at);

        let (mut places, mut problems) = ([None; NAMES.len()], Problems::default());
        let mut fault = |title: &str, cause: &str| {
            problems.add(Problem::of_cell(header.number, title, cause));
        };
        for title in &header.cells {
            match known(title) {
                Some(column) if places[column].is_some() => fault(NAMES[column], "appears twice"),
                Some(column) => places[column] = Some(title.place),
                None if is_misnamed(title) => {
                    fault(&title.text, &format!("is none of {}", NAMES.join(", ")));
                }
                None => {}
            }
        }
        for missing in (0..REQUIRED).filter(|column| places[*column].is_none()) {
            fault(NAMES[missing], "is missing");
        }
        // Files that were pasted together repeat their header.
        let titles = header.cells.iter().map(|title| &title.text);
        rows.retain(|row| !row.cells.iter().map(|cell| &cell.text).eq(titles.clone()));
        if rows.is_empty() {
            problems.add(Problem::of_file("has no rows under its header"));
        }
        let last_place = header.cells.last().map_or(0, |title| title.place);
        problems.or(Self {
            places,
            last_place,
            fields: header.fields,
            rows,
        })
    }

    pub fn cell<'a>(&self, row: &'a Row, column: Column) -> Option<&'a Cell> {
        let place = self.places[column as usize]?;
        row.cells.iter().find(|cell| cell.place == place)
    }

    pub fn column(&self, column: Column) -> impl Iterator<Item = &Cell> {
        (self.rows.iter()).filter_map(move |row| self.cell(row, column))
    }
}
