//! HTTP calls, and their replies.

use std::fmt;

use reqwest::header::HeaderMap;
use reqwest::{Client, Method, RequestBuilder};
use serde_json::Value;

use crate::DEADLINE;

/// Calls to one address, with or without a bearer token.
#[derive(Clone)]
pub struct Api {
    client: Client,
    url: String,
    token: Option<String>,
}

impl Api {
    pub fn new(url: &str) -> Self {
        // With no roots to load, a client is made at once.
        let client = Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .timeout(DEADLINE);
        Self {
            client: client.build().expect("an HTTP client"),
            url: url.to_owned(),
            token: None,
        }
    }

    pub fn bearer(&self, token: &str) -> Self {
        Self {
            token: Some(token.to_owned()),
            ..self.clone()
        }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// For further headers or another kind of body. Finish it with [`send`].
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.url));
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }

    pub async fn get(&self, path: &str) -> Reply {
        send(self.request(Method::GET, path)).await
    }

    /// `Value::Null` sends no body.
    pub async fn post(&self, path: &str, body: &Value) -> Reply {
        let request = self.request(Method::POST, path);
        send(if body.is_null() {
            request
        } else {
            request.json(body)
        })
        .await
    }

    pub async fn patch(&self, path: &str, body: &Value) -> Reply {
        send(self.request(Method::PATCH, path).json(body)).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        send(self.request(Method::DELETE, path)).await
    }
}

/// A broken connection is an outcome like any other: status 0, with the reason `no_reply`.
pub async fn send(request: RequestBuilder) -> Reply {
    let exchange = async {
        let response = request.send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        reqwest::Result::Ok((status, headers, response.text().await?))
    };
    let (status, headers, text) = exchange
        .await
        .unwrap_or_else(|error| (0, HeaderMap::new(), format!("{error:?}")));
    let body = serde_json::from_str(&text).unwrap_or_default();
    Reply {
        status,
        headers,
        text,
        body,
    }
}

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// `Null` unless the text is JSON.
    pub body: Value,
}

impl Reply {
    pub fn reason(&self) -> &str {
        match self.status {
            0 => "no_reply",
            _ => self.body["reason"].as_str().unwrap_or_default(),
        }
    }

    pub fn msg(&self) -> &str {
        self.body["msg"].as_str().unwrap_or_default()
    }

    pub fn data(&self) -> &Value {
        &self.body["data"]
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Asserts the reason, and returns `data`.
    #[track_caller]
    pub fn expect(&self, reason: &str) -> Value {
        assert!(self.reason() == reason, "expected `{reason}`, got {self:?}");
        self.data().clone()
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "HTTP {} {}", self.status, self.text)
    }
}
