//! nginx with Lua and a Redis of its own: see `bench/peer`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use redis::Commands;
use servers::{Port, Process};
use tempfile::TempDir;
use url::Url;

use super::Seller;
use crate::meter::Meter;
use crate::rig::Rig;

const FILES: [(&str, &str); 2] = [
    ("run", include_str!("../../../../bench/peer/run")),
    ("kill.lua", include_str!("../../../../bench/peer/kill.lua")),
];
const NEEDS: &str = "the peer needs `apt-get install nginx libnginx-mod-http-lua lua-nginx-redis \
                     lua-cjson`; --no-peer leaves it out";

pub struct Peer {
    url: Url,
    nginx: Process,
    redis: Process,
    store: redis::Client,
    _ports: [Port; 2],
    _folder: TempDir,
}

impl Peer {
    pub async fn start(rig: &Rig) -> Result<Self> {
        let ports = [Port::reserve()?, Port::reserve()?];
        let [http_port, redis_port] = ports.each_ref().map(|port| port.number().to_string());

        // Redis at its fastest: it writes nothing to disk.
        let launch = rig.home.launch("peer-redis", Path::new("/usr/bin/env"));
        let launch = launch.args(["redis-server", "--bind", "127.0.0.1", "--save", ""]);
        let redis = Process::new("redis", launch.args(["--port", &redis_port]));
        let store = redis::Client::open(format!("redis://{}", ports[1].address()))?;
        redis.spawn()?;
        let answers = || async { store.get_connection().is_ok() };
        redis.wait_until(answers).await?;

        // Outside the home, which nginx's workers may not enter.
        let folder = tempfile::tempdir()?;
        for (name, content) in FILES {
            fs::write(folder.path().join(name), content)?;
        }
        let launch = (rig.home.launch("peer", Path::new("/bin/bash")))
            .args([folder.path().join("run")])
            .args([&http_port, &redis_port, "0"])
            .env("PEER_JWT_SECRET", &rig.buyers.secret)
            .env("TMPDIR", folder.path());
        let (nginx, url) = (Process::new("nginx", launch), super::url_of(&ports[0])?);
        rig.serve(&nginx, &url.join("/kill")?)
            .await
            .context(NEEDS)?;
        Ok(Self {
            url,
            nginx,
            redis,
            store,
            _ports: ports,
            _folder: folder,
        })
    }
}

impl Seller for Peer {
    fn url(&self) -> &Url {
        &self.url
    }

    async fn open(&self, stock: u32) -> Result<String> {
        let () = self.store.get_connection()?.set("peer:stock:1-1", stock)?;
        Ok("/kill?killId=1-1&key=abc&num=1".into())
    }

    async fn orders(&self) -> Result<u64> {
        Ok(self.store.get_connection()?.scard("peer:buyers:1-1")?)
    }

    fn meter(&self) -> Result<Meter> {
        Meter::start(&[&self.nginx, &self.redis], &[])
    }
}
