//! A shop's backend, cut down to the four things that it does for seckill, a module for each.
//! It speaks only HTTP to seckill, so each module translates to any language.

mod checkout;
mod events;
mod login;
mod payment;

use std::{collections::HashMap, net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    http::StatusCode,
    routing::{get, post},
};
use clap::Parser;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;

#[derive(Parser)]
struct Settings {
    #[arg(long, env = "SHOP_LISTEN", default_value = "127.0.0.1:8090")]
    listen: SocketAddr,
    /// Where /shop and /payments are
    #[arg(long, env = "SECKILL_URL")]
    seckill_url: String,
    #[arg(long, env = "SECKILL_JWT_SECRET", hide_env_values = true)]
    jwt_secret: String,
    #[arg(long, env = "SECKILL_SHOP_TOKEN", hide_env_values = true)]
    shop_token: String,
    #[arg(long, env = "SECKILL_PAYMENT_SECRET", hide_env_values = true)]
    payment_secret: String,
    /// The key with which the payment provider signs its notices
    #[arg(long, env = "SHOP_PROVIDER_SECRET", hide_env_values = true)]
    provider_secret: String,
}

struct Shop {
    settings: Settings,
    http: reqwest::Client,
    database: Mutex<Database>,
}

/// Stands for the shop's own database.
#[derive(Default)]
struct Database {
    /// Cookie to customer.
    logins: HashMap<String, String>,
    /// By the shop's own order number.
    purchases: HashMap<String, Purchase>,
    /// The `next` of the last page of events that was dealt with.
    cursor: String,
}

/// The shop's own order, made at checkout from one of seckill's.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct Purchase {
    reference: String,
    customer: String,
    order_sn: String,
    amount: String,
    stage: Stage,
    /// Payments to give back.
    refunds: Vec<String>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    AwaitingPayment,
    ToShip,
    Closed,
}

type Failure = (StatusCode, &'static str);
type Answer<T = Value> = Result<Json<T>, Failure>;

impl Shop {
    fn seckill(&self, method: reqwest::Method, path: &str) -> reqwest::RequestBuilder {
        let url = format!("{}{path}", self.settings.seckill_url.trim_end_matches('/'));
        (self.http.request(method, url)).bearer_auth(&self.settings.shop_token)
    }
}

/// seckill's `{code, reason, msg, data}`, whatever the HTTP status.
async fn reply_to(request: reqwest::RequestBuilder) -> Result<Value, Failure> {
    let reply = async { request.send().await?.json().await };
    reply.await.map_err(|_: reqwest::Error| TRY_LATER)
}

const TRY_LATER: Failure = (StatusCode::SERVICE_UNAVAILABLE, "try again later");

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let shop = Arc::new(Shop {
        settings: Settings::parse(),
        // Longer than the event feed holds a request.
        http: (reqwest::Client::builder().timeout(Duration::from_secs(30))).build()?,
        database: Mutex::default(),
    });
    let listener = tokio::net::TcpListener::bind(shop.settings.listen).await?;
    tokio::spawn(events::follow(shop.clone()));
    let routes = Router::new()
        .route("/login", post(login::log_in))
        .route("/seckill-token", post(login::buyer_token))
        .route("/checkout", post(checkout::check_out))
        .route("/purchases/{reference}", get(checkout::show))
        .route("/provider/notice", post(payment::relay));
    Ok(axum::serve(listener, routes.with_state(shop)).await?)
}
