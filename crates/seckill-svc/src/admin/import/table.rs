//! A file's cells, whatever its format.

use compact_str::CompactString;

use super::problems::Problem;

const MAX_ROWS: usize = 110_000;
const MAX_CELLS: usize = 3_000_000;
const MAX_TEXT_BYTES: usize = 64 << 20;

/// How a cell was stored, which says how far its text can be trusted.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// From CSV: a spreadsheet may have reshaped it.
    Loose,
    /// Stored as text, so exactly what was typed.
    Text,
    /// Stored as a number, and written here with a decimal point.
    Number,
    /// Such as #N/A.
    Error,
}

#[derive(Debug)]
pub struct Cell {
    pub place: usize,
    pub kind: Kind,
    /// Trimmed, and never empty.
    pub text: CompactString,
}

impl Cell {
    /// The text with each run of spaces, tabs and line breaks as one plain space.
    pub fn one_line(&self) -> String {
        let words: Vec<&str> = self.text.split_whitespace().collect();
        words.join(" ")
    }

    /// That line, with full-width digits and signs as ASCII.
    pub fn ascii(&self) -> String {
        let narrow = |c: char| match c {
            '！'..='～' => char::from_u32(u32::from(c) - 0xfee0).unwrap_or(c),
            '−' => '-',
            _ => c,
        };
        self.one_line().chars().map(narrow).collect()
    }
}

#[derive(Debug)]
pub struct Row {
    /// As a spreadsheet numbers it.
    pub number: usize,
    pub cells: Vec<Cell>,
    /// In CSV, how many fields the line has, empty ones included. In a workbook, 0.
    pub fields: usize,
}

/// Gathers the cells that are not empty, up to the limits.
#[derive(Default)]
pub struct Rows {
    pub rows: Vec<Row>,
    cells: usize,
    bytes: usize,
}

impl Rows {
    pub fn add(&mut self, row: usize, place: usize, kind: Kind, text: &str) -> Result<(), Problem> {
        self.bytes += text.len();
        let invisible = |c: char| c.is_whitespace() || "\u{feff}\u{200b}\u{1a}".contains(c);
        let text = text.trim_matches(invisible).into();
        let cell = Cell { place, kind, text };
        self.cells += usize::from(!cell.text.is_empty());
        match self.rows.last_mut() {
            _ if cell.text.is_empty() => {}
            Some(last) if last.number == row => last.cells.push(cell),
            _ => self.rows.push(Row {
                number: row,
                cells: vec![cell],
                fields: 0,
            }),
        }
        if self.rows.len() > MAX_ROWS || self.cells > MAX_CELLS || self.bytes > MAX_TEXT_BYTES {
            return Err(too_large());
        }
        Ok(())
    }
}

pub fn too_large() -> Problem {
    Problem::of_file("is too large: split it into files of up to 100,000 rows")
}
