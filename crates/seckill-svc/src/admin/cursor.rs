//! The place in a list that is sorted by two values.

use std::{fmt, str::FromStr};

#[derive(Clone, Copy)]
pub struct Pair<A, B>(pub A, pub B);

impl<A: FromStr, B: FromStr> FromStr for Pair<A, B> {
    type Err = ();
    fn from_str(text: &str) -> Result<Self, ()> {
        let (first, second) = text.split_once('_').ok_or(())?;
        Ok(Self(
            first.parse().map_err(drop)?,
            second.parse().map_err(drop)?,
        ))
    }
}

impl<A: fmt::Display, B: fmt::Display> fmt::Display for Pair<A, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.0, self.1)
    }
}
