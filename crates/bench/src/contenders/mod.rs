//! The servers that are measured. Each is started for one turn, and ends when it is dropped.

pub mod constant;
mod peer;
mod product;

use anyhow::Result;
use url::Url;

use crate::meter::Meter;
pub use peer::Peer;
pub use product::Product;

/// A server that sells.
pub trait Seller {
    fn url(&self) -> &Url;

    /// Puts one item on sale, and returns the path that buys it.
    async fn open(&self, stock: u32) -> Result<String>;

    /// The wins that its store holds right now.
    async fn orders(&self) -> Result<u64>;

    /// How often it has said `sold_out`, if it counts that.
    async fn sold_out_answers(&self) -> Result<Option<u64>> {
        Ok(None)
    }

    fn meter(&self) -> Result<Meter>;
}

/// What a buyer heard. Both sellers give these the same `code`.
#[derive(Debug, PartialEq, Eq)]
pub enum Heard {
    Won,
    Pending,
    SoldOut,
    Other,
}

impl Heard {
    pub fn from(body: &[u8]) -> Self {
        #[derive(serde::Deserialize)]
        struct Reply {
            code: u16,
        }
        match serde_json::from_slice(body) {
            Ok(Reply { code: 0 }) => Self::Won,
            Ok(Reply { code: 100 }) => Self::Pending,
            Ok(Reply { code: 204 }) => Self::SoldOut,
            _ => Self::Other,
        }
    }
}

fn url_of(port: &servers::Port) -> Result<Url> {
    Ok(format!("http://{}", port.address()).parse()?)
}
