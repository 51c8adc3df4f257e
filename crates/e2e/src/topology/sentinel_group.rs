//! A master, a replica and three Sentinels, between which links can be cut.
//!
//! Each logs in to the others as a user of its own name. Switching that user off cuts the link,
//! with no need for a firewall, and leaves the services' connections alone.

use std::collections::HashMap;

use servers::{Home, Server, redis};

use super::ask;
use crate::eventually;

const GROUP: &str = "sale";
const SENTINELS: [&str; 3] = ["sentinel-0", "sentinel-1", "sentinel-2"];

pub struct SentinelGroup {
    /// The master at the start.
    pub first: Server,
    /// The replica at the start.
    pub second: Server,
    pub sentinels: Vec<Server>,
    /// For `SECKILL_REDIS_URL`.
    pub url: String,
}

impl SentinelGroup {
    pub async fn start() -> Self {
        let home = Home::temporary().await.expect("a folder");
        let password = home.password("redis").expect("the password");
        let users = ["first", "second"].iter().chain(&SENTINELS);
        let users: String = users
            .map(|name| format!("user {name} on >{password} ~* &* +@all\n"))
            .collect();

        let start = async |name: &str, role: &str| {
            let settings = [format!(
                "{users}masteruser {name}\nrepl-diskless-sync-delay 0\n{role}"
            )];
            redis::start(&home, name, &settings)
                .await
                .expect("Redis starts")
        };
        let first = start("first", "").await;
        let port = first.address().port();
        let second = start("second", &format!("replicaof 127.0.0.1 {port}")).await;
        super::wait_until_replicating(&second).await;

        let mut sentinels = Vec::new();
        for name in SENTINELS {
            let settings = [format!(
                "{users}\
                 sentinel monitor {GROUP} 127.0.0.1 {port} 2\n\
                 sentinel auth-user {GROUP} {name}\n\
                 sentinel auth-pass {GROUP} {password}\n\
                 sentinel sentinel-user {name}\n\
                 sentinel sentinel-pass {password}\n\
                 sentinel down-after-milliseconds {GROUP} 2000\n\
                 sentinel failover-timeout {GROUP} 5000"
            )];
            let sentinel = redis::start_sentinel(&home, name, &settings).await;
            sentinels.push(sentinel.expect("the Sentinel starts"));
        }
        for sentinel in &sentinels {
            eventually(
                "the Sentinels find each other and the replica",
                async || {
                    let state: HashMap<String, String> =
                        ask(sentinel, ("SENTINEL", "MASTER", GROUP)).await;
                    state["num-other-sentinels"] == "2" && state["num-slaves"] == "1"
                },
            )
            .await;
        }

        let hosts = super::hosts(&sentinels);
        let url =
            format!("redis+sentinel://:{password}@{hosts}/{GROUP}?sentinel_password={password}");
        Self {
            first,
            second,
            sentinels,
            url,
        }
    }

    /// No server of one side reaches any of the other.
    pub async fn partition(one_side: &[&Server], other_side: &[&Server]) {
        for (one, other) in one_side
            .iter()
            .flat_map(|one| other_side.iter().map(move |other| (one, other)))
        {
            for (server, stranger) in [(one, other), (other, one)] {
                ask::<()>(server, ("ACL", "SETUSER", stranger.name(), "off")).await;
                ask::<()>(server, ("CLIENT", "KILL", "USER", stranger.name())).await;
            }
        }
    }

    /// Ends every partition between the servers that are running.
    pub async fn heal(&self) {
        let all = || {
            [&self.first, &self.second]
                .into_iter()
                .chain(&self.sentinels)
        };
        for server in all().filter(|server| server.pid().is_some()) {
            for other in all() {
                ask::<()>(server, ("ACL", "SETUSER", other.name(), "on")).await;
            }
            // One whose login was refused does not try again on the same connection.
            ask::<()>(server, ("CLIENT", "KILL", "TYPE", "normal")).await;
        }
    }

    /// Whether this Sentinel takes `server` for the master.
    pub async fn names(sentinel: &Server, server: &Server) -> bool {
        let (_, port): (String, u16) =
            ask(sentinel, ("SENTINEL", "GET-MASTER-ADDR-BY-NAME", GROUP)).await;
        port == server.address().port()
    }
}
