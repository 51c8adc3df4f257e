//! `seckill up`: private servers, and both services on one address.

mod banner;
mod settings;

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use common::http;
use common::service::Life;
use common::token::Signer;
use servers::{Config, Home, Servers};
use tokio::net::TcpListener;

use crate::client::Target;
use crate::demo::Demo;
use crate::local;
use banner::Banner;
use settings::Settings;

const READY_POLL: Duration = Duration::from_millis(25);
const SERVER_POLL: Duration = Duration::from_millis(500);

#[derive(Debug, clap::Args)]
#[command(
    after_help = "The services' other SECKILL_* variables apply too, except the servers' URLs."
)]
pub struct Args {
    /// Add a demo shop at /demo, with a pretend login and payment, and a sale in each mode
    #[arg(long)]
    demo: bool,

    /// Folder for data, logs and secrets [default: $SECKILL_DIR, or ~/.local/share/seckill]
    #[arg(long)]
    dir: Option<PathBuf>,

    /// Address to serve HTTP on
    #[arg(long, env = "SECKILL_LISTEN", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
}

pub async fn run(args: Args, json: bool) -> Result<()> {
    common::telemetry::init();
    let life = Life::default();
    life.drain_on_signal()?;

    // What can be refused is refused before the servers take seconds to start.
    let home = Home::open(&local::folder(args.dir.as_deref())?).await?;
    let listener = http::bind(args.listen).context("choose another address with --listen")?;
    let mut settings = Settings::new(home.path(), reachable(listener.local_addr()?))?;

    banner::say("Starting Redis, RabbitMQ and Postgres...");
    let config = Config::default();
    let servers = tokio::select! {
        servers = Servers::start(&home, &config) => Arc::new(servers?),
        () = life.draining() => return Ok(()),
    };
    let outcome = async {
        settings.point_at(&servers)?;
        settings.record(home.path())?;
        let banner = Banner::new(&settings.local.url, home.path(), &servers, args.demo)?;
        let demo = args
            .demo
            .then(|| demo_shop(home.path(), &settings))
            .transpose()?;
        spawn_vital(&life, restart_crashed(servers.clone()));
        let (dir, servers) = (home.path().into(), servers.clone());
        let opening = open_doors(life.clone(), dir, servers, demo.clone(), banner, json);
        spawn_vital(&life, opening);
        serve(listener, &settings, demo, &life).await
    };
    let outcome = outcome.await;

    life.drain();
    banner::say("Stopping the servers...");
    servers.stop().await;
    outcome
}

fn demo_shop(dir: &Path, settings: &Settings) -> Result<Arc<Demo>> {
    let Settings { local, seckill, .. } = settings;
    let signer = Signer::following(&local.jwt_secret.parse()?, &seckill.tokens.claims);
    Demo::new(
        Target::local_in(dir.into()).client()?,
        signer,
        &local.payment_secret,
    )
}

async fn serve(
    listener: TcpListener,
    settings: &Settings,
    demo: Option<Arc<Demo>>,
    life: &Life,
) -> Result<()> {
    let order = order_svc::start(&settings.order, life).await?;
    let seckill = seckill_svc::start(&settings.seckill, life).await?;
    let mut service = seckill.merge(order);
    if let Some(demo) = demo {
        service.routes = service.routes.merge(demo.routes());
    }
    http::serve(listener, service, &settings.seckill.shared, life).await
}

/// Runs a job until the process drains. If the job fails, so does the process.
fn spawn_vital(life: &Life, job: impl Future<Output = Result<()>> + Send + 'static) {
    let life = life.clone();
    tokio::spawn(async move {
        tokio::select! {
            biased;
            () = life.draining() => {}
            Err(error) = job => life.fail(error),
        }
    });
}

/// Prints the banner once all that it offers works.
async fn open_doors(
    life: Life,
    dir: PathBuf,
    servers: Arc<Servers>,
    demo: Option<Arc<Demo>>,
    banner: Banner,
    json: bool,
) -> Result<()> {
    let client = Target::local_in(dir).client()?;
    // The first answer shows that both services have started, and so named their own checks.
    client.get::<()>("/healthz").await?;
    while life.not_ready().is_some() {
        tokio::time::sleep(READY_POLL).await;
    }
    servers::rabbitmq::wait_until_queues_are_saved(&servers.rabbitmq).await;
    if let Some(demo) = demo {
        demo.open_sales()
            .await
            .context("cannot create the demo's sales")?;
        life.spawn(demo.keep_sales_open());
    }
    banner.print(json)
}

/// The services reconnect by themselves, so a server that died only has to be started again.
async fn restart_crashed(servers: Arc<Servers>) -> Result<()> {
    loop {
        tokio::time::sleep(SERVER_POLL).await;
        for server in servers
            .all()
            .into_iter()
            .filter(|server| server.pid().is_none())
        {
            tracing::warn!(server = server.name(), "ended; starting it again");
            server.start().await?;
        }
    }
}

/// Where a client on this machine reaches a listener.
fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(match address {
            SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
            SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
        });
    }
    address
}
