use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;

use crate::settings::{Secret, SecretUrl};

/// The keys of buyer tokens. Any mix works, but at least one besides the test key is needed.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct TokenSettings {
    /// HS256 key of buyer tokens
    #[arg(long, env = "SECKILL_JWT_SECRET", hide_env_values = true)]
    pub jwt_secret: Option<Secret>,

    /// HS256 key whose tokens buy only in test sessions
    #[arg(long, env = "SECKILL_TEST_JWT_SECRET", hide_env_values = true)]
    pub test_jwt_secret: Option<Secret>,

    /// PEM file with the public key of RS256 or ES256 buyer tokens
    #[arg(long, env = "SECKILL_JWT_PUBLIC_KEY_FILE")]
    pub jwt_public_key_file: Option<PathBuf>,

    /// URL of a JWKS document with the public keys of RS256 or ES256 buyer tokens
    #[arg(long, env = "SECKILL_JWKS_URL", hide_env_values = true)]
    pub jwks_url: Option<SecretUrl>,

    #[command(flatten)]
    pub claims: ClaimRules,
}

/// What a token must say, whichever key signed it.
#[derive(Debug, Clone, clap::Args)]
pub struct ClaimRules {
    /// The iss claim that buyer tokens must have
    #[arg(long, env = "SECKILL_JWT_ISSUER", value_parser = NonEmptyStringValueParser::new())]
    pub jwt_issuer: Option<String>,

    /// A value that the aud claim of buyer tokens must hold
    #[arg(long, env = "SECKILL_JWT_AUDIENCE", value_parser = NonEmptyStringValueParser::new())]
    pub jwt_audience: Option<String>,

    /// The claim that names the buyer
    #[arg(long, env = "SECKILL_JWT_BUYER_CLAIM", default_value = SUBJECT,
          value_parser = NonEmptyStringValueParser::new())]
    pub jwt_buyer_claim: String,
}

const SUBJECT: &str = "sub";

impl Default for ClaimRules {
    fn default() -> Self {
        Self {
            jwt_issuer: None,
            jwt_audience: None,
            jwt_buyer_claim: SUBJECT.into(),
        }
    }
}
