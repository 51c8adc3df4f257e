//! What several seckill crates share.

pub mod broker;
pub mod draw;
pub mod hosts;
pub mod http;
pub mod ids;
pub mod ledger;
pub mod limits;
pub mod messages;
pub mod money;
pub mod order;
pub mod paging;
pub mod reply;
pub mod service;
pub mod settings;
pub mod telemetry;
pub mod time;
pub mod token;
