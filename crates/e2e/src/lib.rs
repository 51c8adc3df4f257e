//! The harness of the end-to-end tests: the built services as real processes, on real servers.
//!
//! ```ignore
//! #[tokio::test]
//! async fn the_last_unit_is_sold_once() {
//!     let app = TestApp::start().await;
//!     let sale = app.sale(1).await;
//!     let order = app.buyer("ann").kill(&sale).await.expect("won");
//!     app.buyer("bob").kill(&sale).await.expect("sold_out");
//!     assert_eq!(app.pay("p-1", &order).await.expect("ok")["status"], "paid");
//! }
//! ```
//!
//! Everything here panics when it fails, and a test that panics shows the services' logs.

pub mod chaos;

mod api;
mod app;
mod browser;
mod buyer;
mod cli;
mod link;
mod payment;
mod sale;
mod service;
mod shop;
mod stores;
pub mod topology;
mod wait;

pub use api::{Api, Reply, send};
pub use app::{ADMIN_TOKEN, Builder, JWT_SECRET, PAYMENT_SECRET, TEST_JWT_SECRET, TestApp};
pub use browser::Browser;
pub use buyer::{Buyer, Crowd, sign_token, token};
pub use cli::{Output, binary, run};
pub use link::{Link, Tap, To};
pub use payment::sign_payment;
pub use sale::{Sale, SaleSpec, now_ms};
pub use service::Service;
pub use shop::Shop;
pub use stores::{Amqp, connect_redis};
pub use wait::{DEADLINE, eventually, eventually_eq, eventually_some};
