//! What every handler and background job works with.

use common::{money::Currency, token::Verifier};
use sqlx::PgPool;

use crate::Settings;

pub struct App {
    pub settings: Settings,
    pub pool: PgPool,
    pub buyers: Verifier,
}

impl App {
    pub fn currency(&self) -> Currency {
        self.settings.shared.currency
    }
}
