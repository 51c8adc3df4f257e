//! The benchmark's buyers, and their HS256 tokens.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use common::time::Millis;
use common::token::Signer;

#[derive(Clone)]
pub struct Buyers {
    pub secret: String,
    signer: Signer,
    expires: Millis,
}

impl Buyers {
    pub fn new() -> Result<Self> {
        let secret = servers::random_secret();
        Ok(Self {
            signer: Signer::new(&secret.parse()?),
            secret,
            expires: Millis::now() + Duration::from_hours(24),
        })
    }

    /// Each number is another buyer, and all tokens are of one length.
    pub fn token(&self, number: u32) -> String {
        self.signer.sign(&Self::id(number), self.expires)
    }

    pub fn id(number: u32) -> String {
        // Scattered as real ids are: ids in order would make the ledger's index look cheap.
        let id = u128::from(number) * 6_180_339_887 % 10_000_000_000;
        format!("{id:010}")
    }

    pub fn write(&self, count: u32, path: &Path) -> Result<()> {
        let mut file = BufWriter::new(File::create(path)?);
        for number in 0..count {
            writeln!(file, "{}", self.token(number))?;
        }
        // Or the kernel would write it out during somebody's turn.
        Ok(file.into_inner()?.sync_all()?)
    }
}
