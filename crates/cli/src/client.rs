//! Finds the services, and calls their admin API.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use common::settings::Secret;
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::local::Local;

const CONNECT_WAIT: Duration = Duration::from_secs(10);
/// Of silence, not in all: an export may be long.
const READ_WAIT: Duration = Duration::from_mins(2);

/// Which deployment a command is about.
#[derive(Debug, clap::Args)]
pub struct Target {
    /// The services' address [default: a local `seckill up`, with its secrets]
    #[arg(long, env = "SECKILL_URL", value_parser = http_url)]
    pub url: Option<Url>,

    /// Where /admin is, if not at that address
    #[arg(long, env = "SECKILL_ADMIN_URL", value_parser = http_url, requires = "url")]
    pub admin_url: Option<Url>,

    /// Where /orders is, if not at that address
    #[arg(long, env = "SECKILL_ORDER_URL", value_parser = http_url, requires = "url")]
    pub order_url: Option<Url>,

    /// Bearer token of /admin
    #[arg(long, env = "SECKILL_ADMIN_TOKEN", hide_env_values = true)]
    pub admin_token: Option<Secret>,

    /// The folder of the local `seckill up`, if not the default one
    #[arg(long)]
    pub dir: Option<PathBuf>,
}

pub fn http_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or("must look like http://127.0.0.1:8080")
}

impl Target {
    /// The `seckill up` that runs in `dir`.
    pub fn local_in(dir: PathBuf) -> Self {
        Self {
            url: None,
            admin_url: None,
            order_url: None,
            admin_token: None,
            dir: Some(dir),
        }
    }

    /// The local `seckill up`, unless an address was given: its secrets are for it alone.
    pub fn local(&self) -> Result<Option<Local>> {
        let find = || Local::find(self.dir.as_deref());
        self.url.is_none().then(find).transpose()
    }

    pub fn client(&self) -> Result<Client> {
        let (url, token) = match (self.local()?, &self.url, &self.admin_token) {
            (Some(local), ..) => (local.url.parse()?, local.admin_token),
            (None, Some(url), Some(token)) => (url.clone(), token.expose().to_owned()),
            _ => bail!("with SECKILL_URL, set SECKILL_ADMIN_TOKEN too"),
        };
        let http = http_for(self.url.as_ref())
            .connect_timeout(CONNECT_WAIT)
            .read_timeout(READ_WAIT);
        Ok(Client {
            admin_url: self.admin_url.clone().unwrap_or_else(|| url.clone()),
            order_url: self.order_url.clone().unwrap_or_else(|| url.clone()),
            url,
            http: http.build()?,
            token,
        })
    }
}

/// For the address that was given, or without one for the local `seckill up`.
pub fn http_for(given: Option<&Url>) -> reqwest::ClientBuilder {
    match given {
        Some(_) => reqwest::Client::builder(),
        // A proxy named by HTTP_PROXY cannot reach this machine's loopback.
        None => reqwest::Client::builder().no_proxy(),
    }
}

pub struct Client {
    /// Where buyers go.
    pub url: Url,
    pub admin_url: Url,
    pub order_url: Url,
    /// Sends no token by itself.
    pub http: reqwest::Client,
    token: String,
}

impl Client {
    /// The `data` of an admin call.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.data(self.request(Method::GET, path)).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.data(self.request(Method::POST, path).json(body)).await
    }

    /// An admin call, to add to and then give to [`Self::data`] or [`Self::send`].
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = join(&self.admin_url, path);
        self.http.request(method, url).bearer_auth(&self.token)
    }

    pub async fn data<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        #[derive(Deserialize)]
        struct Reply<T> {
            data: T,
        }
        let response = self.send(request).await?;
        let url = response.url().clone();
        let reply = response.json::<Reply<T>>().await;
        let reply = reply.with_context(|| format!("the reply of {url} is not seckill's"))?;
        Ok(reply.data)
    }

    /// A successful response with its body unread, or the server's own words for what went wrong.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        #[derive(Deserialize)]
        struct Refusal {
            reason: String,
            msg: String,
        }
        let origin = self.admin_url.origin().ascii_serialization();
        let response = request.send().await.map_err(|error| {
            let cause = anyhow::Error::new(error).root_cause().to_string();
            anyhow!("cannot reach {origin}: {cause}. Is seckill running there?")
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        ensure!(
            status != StatusCode::UNAUTHORIZED,
            "{origin} refused the admin token: check SECKILL_ADMIN_TOKEN"
        );
        match response.json().await {
            Ok(Refusal { reason, msg }) => bail!("{msg} ({reason})"),
            Err(_) => bail!(
                "{origin} answered HTTP {status}. If /admin has its own address, set SECKILL_ADMIN_URL"
            ),
        }
    }
}

/// Unlike `Url::join`, this keeps a prefix in the base's path.
pub fn join(base: &Url, path: &str) -> String {
    format!("{}{path}", base.as_str().trim_end_matches('/'))
}
