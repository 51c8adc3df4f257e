//! Loopback ports that stay ours while their server is down.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;

use anyhow::{Context, Result};

/// Below the ports that the kernel gives to outgoing connections.
const RANGE: Range<u16> = 20_000..32_768;
const TRIES: usize = 1_000;

/// A free TCP port that no other `Port`, in any process, gets until this one is dropped.
#[derive(Debug)]
pub struct Port {
    number: u16,
    /// The UDP port of the same number is the claim: it is machine-wide, and ends with its owner.
    _claim: UdpSocket,
}

impl Port {
    pub fn reserve() -> Result<Self> {
        (0..TRIES)
            .find_map(|_| Self::claim(rand::random_range(RANGE)))
            .with_context(|| format!("no free port on 127.0.0.1 in {RANGE:?}"))
    }

    fn claim(number: u16) -> Option<Self> {
        let address = (Ipv4Addr::LOCALHOST, number);
        let claim = UdpSocket::bind(address).ok()?;
        TcpListener::bind(address).ok()?;
        Some(Self {
            number,
            _claim: claim,
        })
    }

    pub fn number(&self) -> u16 {
        self.number
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }
}
