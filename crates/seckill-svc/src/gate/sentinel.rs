//! Asking Sentinels who the master is.
//!
//! The library believes the first Sentinel that answers, which may be cut off together with an old
//! master. Here all are asked, and the one that knows of the latest failover is believed.

use std::{collections::HashMap, time::Duration};

use anyhow::Context;
use common::telemetry::Trouble;
use futures::future::join_all;
use redis::{Client, ConnectionAddr, ConnectionInfo, aio::MultiplexedConnection};

const ANSWER_WAIT: Duration = Duration::from_secs(1);

pub(super) struct Group {
    pub sentinels: Vec<Sentinel>,
    pub name: String,
    /// The master's login and kind of transport. The host in it is not used.
    pub master: ConnectionInfo,
    believed: Option<Report>,
    trouble: Trouble,
}

pub(super) struct Sentinel {
    pub address: ConnectionInfo,
    connection: Option<MultiplexedConnection>,
}

#[derive(Clone, PartialEq)]
struct Report {
    /// Rises with every failover.
    epoch: u64,
    host: String,
    port: u16,
}

impl Group {
    pub fn new(sentinels: Vec<ConnectionInfo>, name: &str, master: ConnectionInfo) -> Self {
        let sentinel = |address| Sentinel {
            address,
            connection: None,
        };
        Self {
            sentinels: sentinels.into_iter().map(sentinel).collect(),
            name: name.to_owned(),
            master,
            believed: None,
            trouble: Trouble::of("asking the Sentinels"),
        }
    }

    /// A master that `answers` is not left on older news. One that does not is: a group that was
    /// set up anew counts from 0 again.
    pub async fn master(&mut self, answers: bool) -> anyhow::Result<ConnectionInfo> {
        let asked = self
            .sentinels
            .iter_mut()
            .map(|sentinel| sentinel.ask(&self.name));
        let reports = join_all(asked).await.into_iter();
        let latest = reports.max_by_key(|report| report.as_ref().ok().map(|report| report.epoch));
        if let Some(latest) = latest.and_then(|latest| self.trouble.note(latest)) {
            let epoch = self.believed.as_ref().map(|believed| believed.epoch);
            if !answers || epoch <= Some(latest.epoch) {
                if self.believed.as_ref() != Some(&latest) {
                    tracing::info!(host = latest.host, port = latest.port, "following a master");
                }
                self.believed = Some(latest);
            }
        }
        let Report { host, port, .. } = self
            .believed
            .clone()
            .context("no Sentinel names the master")?;
        Ok(self.master.clone().set_addr(match self.master.addr() {
            ConnectionAddr::TcpTls { .. } => ConnectionAddr::TcpTls {
                host,
                port,
                insecure: false,
                tls_params: None,
            },
            _ => ConnectionAddr::Tcp(host, port),
        }))
    }
}

impl Sentinel {
    async fn ask(&mut self, name: &str) -> anyhow::Result<Report> {
        let ask = async {
            let mut connection = match self.connection.take() {
                Some(connection) => connection,
                None => {
                    Client::open(self.address.clone())?
                        .get_multiplexed_async_connection()
                        .await?
                }
            };
            // During a failover, the first reply has the new epoch but still the old address.
            let mut questions = redis::pipe();
            questions.cmd("SENTINEL").arg(("MASTER", name));
            questions
                .cmd("SENTINEL")
                .arg(("GET-MASTER-ADDR-BY-NAME", name));
            let (state, (host, port)): (HashMap<String, String>, (String, u16)) =
                questions.query_async(&mut connection).await?;
            self.connection = Some(connection);
            let epoch = state.get("config-epoch").context("no epoch")?.parse()?;
            Ok(Report { epoch, host, port })
        };
        tokio::time::timeout(ANSWER_WAIT, ask)
            .await
            .context("no answer")?
    }
}
