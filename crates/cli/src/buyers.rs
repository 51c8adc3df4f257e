//! Made-up buyers, and the keys that sign their tokens.

use std::time::Duration;

use anyhow::{Context, Result};
use common::settings::Secret;
use common::time::Millis;
use common::token::{ClaimRules, Signer};

use crate::local::Local;

/// The same settings as the services have. Without them, those of the local `seckill up`.
#[derive(Debug, clap::Args)]
pub struct Keys {
    /// HS256 key of buyer tokens
    #[arg(long, env = "SECKILL_JWT_SECRET", hide_env_values = true)]
    jwt_secret: Option<Secret>,

    /// HS256 key whose tokens buy only in test sessions
    #[arg(long, env = "SECKILL_TEST_JWT_SECRET", hide_env_values = true)]
    test_jwt_secret: Option<Secret>,

    #[command(flatten)]
    claims: ClaimRules,
}

impl Keys {
    pub fn is_empty(&self) -> bool {
        self.jwt_secret.is_none() && self.test_jwt_secret.is_none()
    }

    pub fn use_local(&mut self, local: &Local) -> Result<()> {
        self.jwt_secret = Some(local.jwt_secret.parse()?);
        self.test_jwt_secret = Some(local.test_jwt_secret.parse()?);
        Ok(())
    }

    pub fn real(&self) -> Result<Signer> {
        let secret = self.jwt_secret.as_ref().context(
            "set SECKILL_JWT_SECRET, or pass --test for tokens that buy only in test sessions",
        )?;
        Ok(Signer::following(secret, &self.claims))
    }

    pub fn test(&self) -> Result<Signer> {
        let secret = self.test_jwt_secret.as_ref();
        let secret = secret.context("set SECKILL_TEST_JWT_SECRET, here and in the services")?;
        Ok(Signer::following(secret, &self.claims))
    }

    pub fn test_or_real(&self) -> Result<Signer> {
        self.test().or_else(|error| self.real().or(Err(error)))
    }
}

/// Numbered buyers that no earlier run has used.
pub struct Buyers {
    signer: Signer,
    run: u32,
    expires: Millis,
}

impl Buyers {
    pub fn fresh(signer: Signer, lifetime: Duration) -> Self {
        Self {
            signer,
            run: rand::random(),
            expires: Millis::now() + lifetime,
        }
    }

    pub fn id(&self, number: u32) -> String {
        format!("load-{:08x}-{number}", self.run)
    }

    pub fn token(&self, number: u32) -> String {
        self.signer.sign(&self.id(number), self.expires)
    }
}
