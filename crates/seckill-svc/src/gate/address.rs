//! Reads `SECKILL_REDIS_URL`: one server, a Sentinel group, or a Cluster.

use anyhow::{Context, bail};
use redis::{
    ConnectionInfo, IntoConnectionInfo, TlsMode, io::tcp::TcpSettings,
    sentinel::SentinelNodeConnectionInfo,
};

pub(super) enum Address {
    Single(ConnectionInfo),
    Sentinel {
        sentinels: Vec<ConnectionInfo>,
        master_name: String,
        master: SentinelNodeConnectionInfo,
    },
    Cluster(Vec<ConnectionInfo>),
}

pub(super) fn no_delay() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}

impl Address {
    pub fn parse(url: &str) -> anyhow::Result<Self> {
        Self::read(url).context(
            "SECKILL_REDIS_URL must look like redis://:password@host, \
             redis+sentinel://:password@host1,host2/master-name or \
             redis+cluster://:password@host1,host2",
        )
    }

    fn read(url: &str) -> anyhow::Result<Self> {
        let node = |url: &str| anyhow::Ok(url.into_connection_info()?.set_tcp_settings(no_delay()));
        let (scheme, rest) = url.split_once("://").context("no scheme")?;
        let Some((scheme, kind @ ("sentinel" | "cluster"))) = scheme.split_once('+') else {
            return Ok(Self::Single(node(url)?));
        };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let nodes = |login: &str| -> anyhow::Result<Vec<ConnectionInfo>> {
            let urls = hosts
                .split(',')
                .map(|host| format!("{scheme}://{login}@{host}"));
            urls.map(|url| node(&url)).collect()
        };
        if kind == "cluster" {
            return Ok(Self::Cluster(nodes(login)?));
        }

        let (master_name, database) = path.split_once('/').unwrap_or((path, "0"));
        if master_name.is_empty() {
            bail!("no master name");
        }
        // The login in the URL is the master's. Sentinels may have a password of their own.
        let sentinel_login = match query.strip_prefix("sentinel_password=") {
            Some(password) => format!(":{password}"),
            None if query.is_empty() => String::new(),
            None => bail!("the only parameter is sentinel_password"),
        };
        let login = node(&format!("{scheme}://{login}@master/{database}"))?;
        let mut master = SentinelNodeConnectionInfo::default()
            .set_redis_connection_info(login.redis_settings().clone())
            .set_tcp_settings(no_delay());
        if matches!(login.addr(), redis::ConnectionAddr::TcpTls { .. }) {
            master = master.set_tls_mode(TlsMode::Secure);
        }
        Ok(Self::Sentinel {
            sentinels: nodes(&sentinel_login)?,
            master_name: master_name.to_owned(),
            master,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentinel_url_keeps_the_two_passwords_apart() {
        let url = "redis+sentinel://:a%40b@one:26379,two:26380/sale?sentinel_password=other";
        let Ok(Address::Sentinel {
            sentinels,
            master_name,
            ..
        }) = Address::parse(url)
        else {
            panic!("not read as Sentinel");
        };
        assert_eq!(master_name, "sale");
        assert_eq!(sentinels[1].addr().to_string(), "two:26380");
        assert_eq!(sentinels[1].redis_settings().password(), Some("other"));
    }

    #[test]
    fn a_bad_url_is_not_quoted() {
        for url in [
            "hunter2",
            "http://:hunter2@host",
            "redis+sentinel://:hunter2@host",
        ] {
            let message = format!("{:#}", Address::parse(url).err().unwrap());
            assert!(message.contains("SECKILL_REDIS_URL") && !message.contains("hunter2"));
        }
    }
}
