//! The optional limit per client address.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use axum::http::HeaderMap;
use ipnet::IpNet;

use super::{
    LimitSettings,
    throttle::{Bucket, Throttle},
};
use crate::{reply::Refusal, time::Millis};

pub struct AddressLimit {
    throttle: Throttle<IpAddr>,
    proxies: Vec<IpNet>,
}

impl AddressLimit {
    /// `None` if the settings turn it off.
    pub fn new(settings: &LimitSettings) -> Option<Self> {
        let bucket = Bucket::new(settings.address_rate, settings.address_burst)?;
        Some(Self {
            throttle: Throttle::new(bucket, None),
            proxies: settings.trusted_proxies.clone(),
        })
    }

    pub fn charge(&self, peer: IpAddr, headers: &HeaderMap) -> Result<(), Refusal> {
        let client = subscriber(client(&self.proxies, peer, headers));
        self.throttle.charge(&client, Millis::now()).into_result()
    }
}

/// Each proxy appends the address that it saw, so the list is true from its end back to the first
/// address that is not a proxy's. Whatever stands before that is the client's own invention.
fn client(proxies: &[IpNet], peer: IpAddr, headers: &HeaderMap) -> IpAddr {
    let lines = headers.get_all("x-forwarded-for").iter().rev();
    let mut hops = lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b','));
    let mut client = peer.to_canonical();
    while proxies.iter().any(|proxy| proxy.contains(&client))
        && let Some(hop) = hops.next().and_then(address)
    {
        client = hop.to_canonical();
    }
    client
}

/// Some load balancers add the client's port.
fn address(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop).ok()?.trim();
    (hop.parse().ok()).or_else(|| Some(hop.parse::<SocketAddr>().ok()?.ip()))
}

/// One IPv6 subscriber has a whole /64 to choose from.
fn subscriber(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seen(peer: &str, lines: &[&str]) -> String {
        let mut headers = HeaderMap::new();
        for line in lines {
            headers.append("x-forwarded-for", line.parse().unwrap());
        }
        let proxies = ["10.0.0.0/8".parse().unwrap()];
        subscriber(client(&proxies, peer.parse().unwrap(), &headers)).to_string()
    }

    #[test]
    fn only_trusted_proxies_name_the_client() {
        assert_eq!(seen("192.0.2.1", &["192.0.2.9"]), "192.0.2.1");
        assert_eq!(seen("10.0.0.1", &["192.0.2.9, 192.0.2.2"]), "192.0.2.2");
        assert_eq!(
            seen("::ffff:10.0.0.1", &["192.0.2.9", "192.0.2.2:80, 10.0.0.2"]),
            "192.0.2.2"
        );
        assert_eq!(seen("10.0.0.1", &["192.0.2.9, unknown"]), "10.0.0.1");
        assert_eq!(seen("10.0.0.1", &["2001:db8::1:2"]), "2001:db8::");
    }
}
