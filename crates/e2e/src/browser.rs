//! A headless Chromium, driven as a person would. Every step waits until it can be taken.

use std::path::{Path, PathBuf};

use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use servers::{Launch, Port, Process};
use tempfile::TempDir;

use crate::wait::Patience;
use crate::{Api, DEADLINE};

const DOWNLOADS: &str = "Downloads";

pub struct Browser {
    client: Client,
    // Dropping the driver ends the browser, before its folder goes.
    _driver: Process,
    folder: TempDir,
}

impl Browser {
    pub async fn start() -> Self {
        let folder = TempDir::new().expect("a folder for the browser");
        let port = Port::reserve().expect("a port");
        let launch = Launch::new(Path::new("/usr/bin/env"), folder.path().join("driver.log"))
            .args([
                "chromedriver".to_owned(),
                format!("--port={}", port.number()),
            ])
            .env("HOME", folder.path())
            .env("TMPDIR", folder.path());
        let driver = Process::new("chromedriver", launch);
        driver.spawn().expect("chromedriver runs");
        let api = Api::new(&format!("http://{}", port.address()));
        let ready = driver.wait_until(|| async { api.get("/status").await.status == 200 });
        ready.await.expect("chromedriver gets ready");

        let options = json!({
            "args": [
                "--headless", "--window-size=1280,1000", "--disable-dev-shm-usage", "--disable-gpu",
                // The sandbox cannot start in a container, and only our own pages are loaded.
                "--no-sandbox",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            ],
            // Chromium refuses to download into the home folder itself.
            "prefs": {"download.default_directory": folder.path().join(DOWNLOADS)},
        });
        let capabilities = [
            ("goog:chromeOptions".to_owned(), options),
            (
                "timeouts".to_owned(),
                json!({"script": DEADLINE.as_millis() as u64}),
            ),
        ];
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(capabilities.into_iter().collect());
        Self {
            client: builder.connect(api.url()).await.expect("Chromium starts"),
            _driver: driver,
            folder,
        }
    }

    /// Where a download of this name lands.
    pub fn download(&self, name: &str) -> PathBuf {
        self.folder.path().join(DOWNLOADS).join(name)
    }

    /// A place for files to upload.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub async fn open(&self, url: &str) {
        self.client.goto(url).await.expect("the page loads");
    }

    /// Runs the body of an async function in the page, and returns its result.
    pub async fn run(&self, script: &str) -> Value {
        let script = format!("return (async () => {{ {script} }})()");
        let result = self.client.execute(&script, Vec::new()).await;
        result.expect("the script runs")
    }

    /// The text of all that matches `selector`, with single spaces.
    pub async fn text(&self, selector: &str) -> String {
        let script = "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)
            .join(' ').replace(/\\s+/g, ' ').trim()";
        // It fails while a page reloads.
        let text = self.client.execute(script, vec![selector.into()]).await;
        text.unwrap_or_default()
            .as_str()
            .unwrap_or_default()
            .to_owned()
    }

    /// Waits until the text of `selector` holds `expected`.
    pub async fn see(&self, selector: &str, expected: &str) {
        let mut patience = Patience::new();
        while !self.text(selector).await.contains(expected) {
            let page = self.text("body").await;
            (patience.wait(&format!("`{selector}` shows {expected:?}, in: {page}"))).await;
        }
    }

    /// Clicks the enabled button or the link with this label, inside `scope`.
    pub async fn click(&self, scope: &str, label: &str) {
        let path = format!(
            ".//*[self::button[not(@disabled)] or self::a or self::summary][normalize-space()='{label}']"
        );
        let click = async || {
            let scope = self.client.find(Locator::Css(scope)).await?;
            scope.find(Locator::XPath(&path)).await?.click().await
        };
        let mut patience = Patience::new();
        while let Err(error) = click().await {
            let page = self.text("body").await;
            (patience.wait(&format!("{label:?} can be clicked ({error}), in: {page}"))).await;
        }
    }

    /// Gives the field of this name a value: text, an option, a time or a file's path.
    pub async fn fill(&self, name: &str, value: &str) {
        let selector = format!("[name='{name}']");
        let fill = async || {
            let field = self.client.find(Locator::Css(&selector)).await?;
            match field.prop("type").await?.as_deref() {
                Some("select-one") => field.select_by_value(value).await,
                Some("file") => field.send_keys(value).await,
                // The keys to press for a time depend on the browser's locale.
                Some("datetime-local" | "date") => {
                    let script = "document.querySelector(arguments[0]).value = arguments[1]";
                    let arguments = vec![selector.as_str().into(), value.into()];
                    self.client.execute(script, arguments).await.map(drop)
                }
                _ => {
                    field.clear().await?;
                    field.send_keys(value).await
                }
            }
        };
        let mut patience = Patience::new();
        while let Err(error) = fill().await {
            (patience.wait(&format!("{name} can be filled in ({error})"))).await;
        }
    }
}
