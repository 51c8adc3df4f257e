//! Reads `SECKILL_REDIS_URL`: one server, a Sentinel group, or a Cluster.

use anyhow::{Context, bail};
use common::hosts::url_per_host;
use redis::{ConnectionInfo, IntoConnectionInfo, io::tcp::TcpSettings};
use url::Url;

use super::sentinel::Group;

const SENTINEL_PORT: u16 = 26379;

pub(super) enum Address {
    Single(ConnectionInfo),
    Sentinel(Group),
    Cluster(Vec<ConnectionInfo>),
}

pub(super) fn no_delay() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}

impl Address {
    pub fn parse(url: &str) -> anyhow::Result<Self> {
        Self::read(url.trim()).context(
            "SECKILL_REDIS_URL must look like redis://:password@host, \
             redis+sentinel://:password@host1,host2/master-name or \
             redis+cluster://:password@host1,host2, \
             with any / ? # or % in the password percent-encoded",
        )
    }

    fn read(url: &str) -> anyhow::Result<Self> {
        let (scheme, rest) = url.split_once("://").context("no scheme")?;
        let (scheme, kind) = scheme.split_once('+').unwrap_or((scheme, ""));
        let urls = url_per_host(&format!("{scheme}://{rest}"));
        let urls: Vec<Url> = urls
            .iter()
            .map(|url| Url::parse(url))
            .collect::<Result<_, _>>()?;
        match kind {
            "cluster" => Ok(Self::Cluster(
                urls.iter().map(node).collect::<Result<_, _>>()?,
            )),
            "sentinel" => group(&urls).map(Self::Sentinel),
            _ if urls.len() > 1 => bail!("several hosts, but neither +sentinel nor +cluster"),
            _ => Ok(Self::Single(node(url)?)),
        }
    }
}

fn node(url: impl AsRef<str>) -> anyhow::Result<ConnectionInfo> {
    let node = url.as_ref().into_connection_info()?;
    Ok(node.set_tcp_settings(no_delay()))
}

/// The login in the URL is the master's. Sentinels may have one of their own, in parameters.
fn group(urls: &[Url]) -> anyhow::Result<Group> {
    let mut master = urls.first().context("no host")?.clone();
    let path = master.path().trim_matches('/').to_owned();
    let (name, database) = path.split_once('/').unwrap_or((&path, "0"));
    if name.is_empty() {
        bail!("no master name");
    }
    master.set_path(database);

    let (mut user, mut password) = ("", "");
    for parameter in master.query().unwrap_or_default().split_terminator('&') {
        // Left encoded, to be read as any login is: a `+` is no space there.
        match parameter.split_once('=') {
            Some(("sentinel_username", value)) => user = value,
            Some(("sentinel_password", value)) => password = value,
            _ => bail!("the only parameters are sentinel_username and sentinel_password"),
        }
    }
    let sentinel = |url: &Url| {
        let (scheme, host) = (url.scheme(), url.host().context("no host")?);
        let port = url.port().unwrap_or(SENTINEL_PORT);
        let password = password.replace('/', "%2F").replace('?', "%3F");
        node(format!("{scheme}://{user}:{password}@{host}:{port}"))
    };
    let sentinels = urls.iter().map(sentinel).collect::<Result<_, _>>()?;
    Ok(Group::new(sentinels, name, node(&master)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn group(url: &str) -> Group {
        match Address::parse(url) {
            Ok(Address::Sentinel(group)) => group,
            _ => panic!("not read as Sentinel"),
        }
    }

    #[test]
    fn a_sentinel_url_keeps_the_two_logins_apart() {
        let group = group(
            "redis+sentinel://:a%40b@one,two:26380/sale/3?sentinel_username=me&sentinel_password=x+/y=",
        );
        assert_eq!(group.name, "sale");
        let master = group.master.redis_settings();
        assert_eq!((master.password(), master.db()), (Some("a@b"), 3));
        let [one, two] = [0, 1].map(|index| &group.sentinels[index].address);
        assert_eq!(one.addr().to_string(), "one:26379");
        assert_eq!(two.addr().to_string(), "two:26380");
        let login = two.redis_settings();
        assert_eq!(
            (login.username(), login.password()),
            (Some("me"), Some("x+/y="))
        );
    }

    #[test]
    fn sentinels_have_no_password_unless_given_one() {
        let group = group("redis+sentinel://:secret@one/sale");
        assert_eq!(group.sentinels[0].address.redis_settings().password(), None);
    }

    #[test]
    fn a_bad_url_is_not_quoted() {
        for url in [
            "hunter2",
            "http://:hunter2@host",
            "redis+sentinel://:hunter2@host",
            "redis://:hunter2@one,two",
            "redis+cluster://me:hunter2/@one,two",
        ] {
            let message = format!("{:#}", Address::parse(url).err().unwrap());
            assert!(message.contains("SECKILL_REDIS_URL") && !message.contains("hunter2"));
        }
    }
}
