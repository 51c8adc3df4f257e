//! The seckill command: a module for each subcommand, and what they share.

pub mod audit;
pub mod buyers;
pub mod client;
pub mod demo;
pub mod export;
pub mod import;
pub mod load;
pub mod local;
pub mod token;
pub mod up;
pub mod verify_draw;
