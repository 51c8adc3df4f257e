//! What is wrong with a file, and where.

use std::fmt;

use axum::response::{IntoResponse, Response};
use common::reply::{Reason, Reply};
use serde::Serialize;

const MAX_LISTED: usize = 100;

#[derive(Debug, Serialize)]
pub struct Problem {
    row: Option<usize>,
    column: Option<String>,
    cause: String,
}

impl Problem {
    pub fn of_file(cause: impl fmt::Display) -> Self {
        Self {
            row: None,
            column: None,
            cause: cause.to_string(),
        }
    }

    pub fn of_row(row: usize, cause: impl fmt::Display) -> Self {
        Self {
            row: Some(row),
            ..Self::of_file(cause)
        }
    }

    pub fn of_cell(row: usize, column: &str, cause: impl fmt::Display) -> Self {
        Self {
            column: Some(column.to_owned()),
            ..Self::of_row(row, cause)
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.row, &self.column) {
            (Some(row), Some(column)) => write!(f, "row {row}, column {column}: {}", self.cause),
            (Some(row), None) => write!(f, "row {row}: {}", self.cause),
            (None, _) => write!(f, "the file {}", self.cause),
        }
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Problems {
    problems: Vec<Problem>,
    /// How many more there are.
    more: usize,
}

impl Problems {
    pub fn add(&mut self, problem: Problem) {
        if self.problems.len() < MAX_LISTED {
            self.problems.push(problem);
        } else {
            self.more += 1;
        }
    }

    /// `value`, unless there are problems.
    pub fn or<T>(self, value: T) -> Result<T, Self> {
        self.problems.is_empty().then_some(value).ok_or(self)
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self {
            problems: vec![problem],
            more: 0,
        }
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for problem in &self.problems {
            writeln!(f, "{problem}")?;
        }
        if self.more > 0 {
            writeln!(f, "and {} more", self.more)?;
        }
        f.write_str("nothing was imported")
    }
}

impl IntoResponse for Problems {
    fn into_response(self) -> Response {
        Reply::new(Reason::BadRequest, &self.to_string(), &self).into_response()
    }
}
