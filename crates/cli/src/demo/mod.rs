//! The demo shop: a static page, a pretend login and payment, and a sale in each mode.
//!
//! It uses the services through HTTP alone, as a real shop would. They know nothing of it.

mod pretend;
mod proxy;
mod sales;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::response::Redirect;
use axum::routing::{get, post};
use common::http;
use common::service::Life;
use common::settings::Secret;
use common::token::Signer;

use crate::buyers::Keys;
use crate::client::{Client, Target};
use pretend::PaymentKey;

const PAGE: &[(&str, &str)] = common::site_files!("page":
    "index.html", "shop.css", "shop.js", "backend.js", "card.js", "orders.js", "seckill.js",
    "templates.js", "words.js", "pictures/bag.svg", "pictures/bottle.svg", "pictures/earbuds.svg",
    "pictures/espresso.svg", "pictures/gamepad.svg", "pictures/kettle.svg",
    "pictures/keyboard.svg", "pictures/parcel.svg",
);

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Anyone who reaches it can buy and pay for free: never point it at a real shop."
)]
pub struct Args {
    /// Address to serve the shop on
    #[arg(long, env = "SECKILL_DEMO_LISTEN", default_value = "127.0.0.1:8090")]
    listen: SocketAddr,

    /// Key that signs /payments
    #[arg(long, env = "SECKILL_PAYMENT_SECRET", hide_env_values = true)]
    payment_secret: Option<Secret>,

    #[command(flatten)]
    target: Target,

    #[command(flatten)]
    keys: Keys,
}

/// `seckill demo`: the shop alone, against services that run already.
pub async fn run(mut args: Args) -> Result<()> {
    common::telemetry::init();
    if let Some(local) = args.target.local()? {
        args.keys.use_local(&local)?;
        args.payment_secret = Some(local.payment_secret.parse()?);
    }
    let payment_secret = args.payment_secret;
    let payment_secret =
        payment_secret.context("with SECKILL_URL, set SECKILL_PAYMENT_SECRET too")?;
    let demo = Demo::new(
        args.target.client()?,
        args.keys.real()?,
        payment_secret.expose(),
    )?;
    let listener = http::bind(args.listen).context("choose another address with --listen")?;
    demo.open_sales()
        .await
        .context("cannot create the demo's sales")?;

    let life = Life::default();
    life.drain_on_signal()?;
    tokio::spawn(demo.clone().keep_sales_open());
    println!("The demo shop is at http://{}/demo", listener.local_addr()?);
    let routes = demo.routes().merge(proxy::routes().with_state(demo));
    let serve = axum::serve(listener, routes.route("/healthz", get(async || ())));
    Ok(serve
        .with_graceful_shutdown(async move { life.draining().await })
        .await?)
}

pub struct Demo {
    client: Client,
    signer: Signer,
    payment_key: PaymentKey,
    /// Held while a sale is made, so that it is made once.
    making: tokio::sync::Mutex<()>,
}

impl Demo {
    pub fn new(client: Client, signer: Signer, payment_secret: &str) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            client,
            signer,
            payment_key: PaymentKey::new(payment_secret)?,
            making: tokio::sync::Mutex::default(),
        }))
    }

    /// The page expects the storefront's calls on its own origin.
    pub fn routes(self: &Arc<Self>) -> Router {
        http::site("/demo", "public, max-age=60", PAGE)
            .route("/", get(async || Redirect::temporary("/demo")))
            .route("/demo/login", post(pretend::log_in))
            .route("/demo/pay", post(pretend::pay))
            .route("/demo/rounds", post(sales::start_round))
            .with_state(self.clone())
    }
}

fn unavailable(error: impl std::fmt::Display) -> common::reply::Refusal {
    tracing::warn!(error = format!("{error:#}"), "a call of the demo failed");
    common::reply::Refusal::Unavailable("the services did not answer; try again".into())
}
