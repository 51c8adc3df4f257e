//! Where a trial takes place.

use sqlx::PgPool;

use crate::{Api, Service, TestApp};

/// The addresses of a deployment that has the harness's secrets.
#[derive(Clone)]
pub struct Site {
    /// Each of a buyer's calls goes to one of these, drawn at random.
    pub seckill: Vec<Api>,
    pub order: Vec<Api>,
    /// `/admin`, with its token.
    pub admin: Api,
    /// `/shop`, with its token.
    pub shop: Api,
    pub db: PgPool,
}

impl Site {
    pub fn of(app: &TestApp) -> Self {
        Self {
            seckill: app.seckill.iter().map(Service::api).collect(),
            order: app.order.iter().map(Service::api).collect(),
            admin: app.admin(),
            shop: app.shop(),
            db: app.db.clone(),
        }
    }
}
