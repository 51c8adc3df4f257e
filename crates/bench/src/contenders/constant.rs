//! The ceiling: an axum handler that checks nothing and returns the same bytes every time.

use std::net::SocketAddr;
use std::path::Path;

use anyhow::Result;
use axum::http::{HeaderValue, header::CONTENT_TYPE};
use axum::{Router, routing::get};
use servers::{Port, Process};
use url::Url;

use crate::meter::Meter;
use crate::rig::Rig;

pub const PATH: &str = "/constant";

pub struct Constant {
    pub url: Url,
    process: Process,
    _port: Port,
}

impl Constant {
    pub async fn start(rig: &Rig, reply: &[u8]) -> Result<Self> {
        let port = Port::reserve()?;
        let launch = (rig.home.launch("handler", &std::env::current_exe()?))
            .args(["--serve", &port.address().to_string(), "--reply"])
            .args([rig.file("reply", reply)?]);
        let (process, url) = (Process::new("handler", launch), super::url_of(&port)?);
        rig.serve(&process, &url).await?;
        Ok(Self {
            url,
            process,
            _port: port,
        })
    }

    pub fn meter(&self) -> Result<Meter> {
        Meter::start(&[&self.process], &[])
    }
}

/// The whole of the handler's process, with the services' runtime, allocator and socket options.
pub fn serve(address: SocketAddr, reply: &Path) -> Result<()> {
    let reply: &[u8] = std::fs::read(reply)?.leak();
    let json = || [(CONTENT_TYPE, HeaderValue::from_static("application/json"))];
    let router = Router::new().route(PATH, get(async move || (json(), reply)));
    tokio::runtime::Runtime::new()?
        .block_on(async { Ok(axum::serve(common::http::bind(address)?, router).await?) })
}
