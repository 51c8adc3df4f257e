//! HTTP for both services: the server, the routes they share, and reading requests.

mod connection;
mod door;
mod extract;
mod front;
mod meter;
mod openapi;
mod routes;
mod server;
mod site;
mod socket;

pub use extract::{BODY_LIMIT, Json, Path, Query, bearer, parse_json, read_body};
pub use front::{Replying, Shortcut, reply_later, reply_now};
pub use server::{allow_many_connections, bind, serve};
pub use site::site;
