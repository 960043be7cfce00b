//! Real Chromium, driven as a user drives it.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use fantoccini::elements::Element;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::json;

use super::{eventually, needs};

pub struct Chromium {
    pub page: Client,
    _driver: Driver,
}

struct Driver(Child, tempfile::TempDir);

impl Drop for Driver {
    fn drop(&mut self) {
        let _ = Command::new("bash")
            .args(["-c", &format!("kill -KILL -- -{}", self.0.id())])
            .status();
        let _ = self.0.wait();
    }
}

impl Chromium {
    pub async fn start() -> Option<Self> {
        Self::start_with("").await
    }

    /// A browser that finds this host at this address.
    pub async fn start_for(host: &str, address: SocketAddr) -> Option<Self> {
        Self::start_with(&format!("MAP {host} {address}, ")).await
    }

    async fn start_with(own_rules: &str) -> Option<Self> {
        if !needs::program("chromedriver", "--version") {
            return None;
        }
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new("chromedriver");
        let child = command
            .arg("--port=0")
            .env("TMPDIR", folder.path())
            .process_group(0)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut driver = Driver(child, folder);
        let mut lines = BufReader::new(driver.0.stdout.as_mut().unwrap())
            .lines()
            .map(Result::unwrap);
        let port = lines
            .find_map(|line| {
                Some(
                    line.split_once("successfully on port ")?
                        .1
                        .trim_end_matches('.')
                        .to_owned(),
                )
            })
            .unwrap();
        // No other name resolves, so that neither the browser nor a payload can reach past loopback.
        let resolver =
            format!("--host-resolver-rules={own_rules}MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        let arguments = [
            "--headless",
            "--no-sandbox",
            "--no-proxy-server",
            "--window-size=1440,900",
            &resolver,
        ];
        let preferences = json!({"download.default_directory": driver.1.path()});
        let capabilities = json!({"goog:chromeOptions": {"args": arguments, "prefs": preferences}, "unhandledPromptBehavior": "ignore"});
        let mut builder = ClientBuilder::new(HttpConnector::new());
        let page = builder
            .capabilities(capabilities.as_object().unwrap().clone())
            .connect(&format!("http://127.0.0.1:{port}"))
            .await;
        Some(Self {
            page: page.unwrap(),
            _driver: driver,
        })
    }

    pub async fn find(&self, selector: &str) -> Element {
        eventually(&format!("the page has {selector}"), async || {
            self.page.find(Locator::Css(selector)).await.is_ok()
        })
        .await;
        self.page.find(Locator::Css(selector)).await.unwrap()
    }

    /// It tries again if a live update replaces the element under the pointer.
    pub async fn click(&self, selector: &str) {
        eventually(&format!("{selector} is clicked"), async || {
            self.find(selector).await.click().await.is_ok()
        })
        .await;
    }

    pub async fn fill(&self, selector: &str, text: &str) {
        let field = self.find(selector).await;
        field.clear().await.unwrap();
        field.send_keys(text).await.unwrap();
    }

    pub async fn text(&self, selector: &str) -> String {
        let read = self
            .page
            .execute(
                "return document.querySelector(arguments[0])?.innerText",
                vec![selector.into()],
            )
            .await;
        read.ok()
            .and_then(|text| Some(text.as_str()?.to_owned()))
            .unwrap_or_default()
    }

    pub async fn sees(&self, selector: &str, words: &str) {
        eventually(&format!("{selector} says {words:?}"), async || {
            self.text(selector).await.contains(words)
        })
        .await;
    }
}
