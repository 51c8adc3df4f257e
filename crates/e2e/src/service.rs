//! One instance of a service.

use std::collections::HashMap;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::ExitStatus;

use nix::sys::signal::Signal;
use servers::{Launch, Port, Process};

use crate::app::Env;
use crate::{ADMIN_TOKEN, Api, DEADLINE, Link, To, binary};

/// A service's process, at an address that outlasts restarts. [`Process`] gives it `kill` (-9),
/// `pause`, `resume`, `pid`, `set_env`, and `spawn`, which starts it without waiting.
pub struct Service {
    process: Process,
    port: Port,
    api: Api,
    links: HashMap<To, Link>,
}

impl Service {
    pub(crate) fn new(program: &str, log: PathBuf, mut env: Env, proxied: bool) -> Self {
        let port = Port::reserve().expect("a port");
        let mut links = HashMap::new();
        if proxied {
            for to in To::ALL {
                let (link, url) = Link::before(&env[to.variable()]);
                env.insert(to.variable().to_owned(), url);
                links.insert(to, link);
            }
        }
        let mut launch =
            Launch::new(&binary(program), log).env("SECKILL_LISTEN", port.address().to_string());
        launch.env.extend(
            env.into_iter()
                .map(|(name, value)| (name.into(), value.into())),
        );
        let api = Api::new(&format!("http://{}", port.address()));
        Self {
            process: Process::new(program, launch),
            port,
            api,
            links,
        }
    }

    pub fn address(&self) -> std::net::SocketAddr {
        self.port.address()
    }

    pub fn url(&self) -> &str {
        self.api.url()
    }

    /// Calls with no token.
    pub fn api(&self) -> Api {
        self.api.clone()
    }

    pub fn admin(&self) -> Api {
        self.api.bearer(ADMIN_TOKEN)
    }

    /// This instance's link to one server. Needs [`crate::Builder::proxied`].
    pub fn link(&self, to: To) -> Link {
        self.links
            .get(&to)
            .expect("the app is built with `proxied()`")
            .clone()
    }

    /// The status of `/readyz`.
    pub async fn readiness(&self) -> u16 {
        self.api.get("/readyz").await.status
    }

    /// Starts it unless it is running, and waits for `/readyz`.
    pub async fn start(&self) {
        self.spawn().expect("the service runs");
        let ready = self.wait_until(|| async { self.readiness().await == 200 });
        ready.await.expect("the service gets ready");
    }

    /// `kill -9`, then [`Self::start`].
    pub async fn restart(&self) {
        self.kill().await;
        self.start().await;
    }

    /// SIGTERM, and waits for it to end.
    pub async fn terminate(&self) -> ExitStatus {
        self.signal(Signal::SIGTERM);
        self.exit_status().await
    }

    /// Waits for it to end by itself.
    pub async fn exit_status(&self) -> ExitStatus {
        let ended = tokio::time::timeout(DEADLINE, self.ended()).await;
        ended
            .expect("the service ends")
            .expect("the service was started")
    }

    /// All that it has printed, over all its runs.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log_path()).expect("the service's log")
    }
}

impl Deref for Service {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.log_tail());
        }
    }
}
