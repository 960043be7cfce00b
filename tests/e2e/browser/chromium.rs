//! Real Chromium, driven over its DevTools pipe. It is given a page and nothing else.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

const ADDRESS: &str = "https://shop.example.com/";
const VISITOR: &str = include_str!("visitor.js");
/// The function that the fixture's pages call. Dialogs write to the console instead, because
/// closing one gives the focus back, and a handler of that event would open the next without end.
const PAGE_FUNCTIONS: &str =
    "window.search = () => {}; alert = confirm = prompt = print = () => console.log('dialog');";
/// Chromium reads commands from descriptor 3, and answers on 4.
const LAUNCH: &str = r#"exec timeout 900 chromium "$@" 3<&0 4>&1 </dev/null >/dev/null"#;

pub struct Chromium {
    process: Child,
    messages: BufReader<ChildStdout>,
    last_command: u64,
    tab: Tab,
}

/// The one tab, and what Chromium has said about the page in it. Closing a tab while a frame shows a
/// dialog crashes Chromium, so each page replaces the last.
#[derive(Default)]
struct Tab {
    session: Value,
    frame: Value,
    /// The page, until Chromium asks for it.
    unsent_page: Option<String>,
    has_arrived: bool,
    has_loaded: bool,
    has_run_script: bool,
}

impl Chromium {
    pub fn start(profile: &Path) -> Self {
        let mut process = Command::new("sh")
            .args(["-c", LAUNCH, "sh", "--remote-debugging-pipe"])
            .args(["--headless", "--no-sandbox", "--disable-gpu"])
            // A page's frames then report through its tab.
            .arg("--disable-site-isolation-trials")
            // No name or address resolves, so nothing in a page is ever dialled.
            .arg("--host-resolver-rules=MAP * ~NOTFOUND")
            .args(["--no-proxy-server", "--disable-background-networking"])
            .arg(format!("--user-data-dir={}", profile.display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut chromium = Self {
            messages: BufReader::new(process.stdout.take().unwrap()),
            process,
            last_command: 0,
            tab: Tab::default(),
        };
        chromium.open_tab();
        chromium
    }

    fn open_tab(&mut self) {
        let target = self.call("Target.createTarget", json!({"url": "about:blank"}));
        self.tab.frame = target["targetId"].clone();
        let attach = json!({"targetId": self.tab.frame, "flatten": true});
        self.tab.session = self.call("Target.attachToTarget", attach)["sessionId"].take();
        for domain in ["Page", "Network", "Fetch", "Runtime"] {
            self.call(&format!("{domain}.enable"), json!({}));
        }
        let functions = json!({"source": PAGE_FUNCTIONS});
        self.call("Page.addScriptToEvaluateOnNewDocument", functions);
    }

    /// Loads a page, uses it as a visitor could, and says whether a script was seen to act.
    pub fn runs_script_in(&mut self, page: &str) -> bool {
        self.tab.unsent_page = Some(BASE64_STANDARD.encode(page));
        self.tab.has_arrived = false;
        self.call("Page.navigate", json!({"url": ADDRESS}));
        while !(self.tab.has_arrived && self.tab.has_loaded) {
            self.receive();
        }
        if !self.tab.has_run_script {
            let visit = json!({"expression": VISITOR, "awaitPromise": true, "userGesture": true});
            let reply = self.exchange("Runtime.evaluate", visit);
            // A script may replace the page under the visitor. Nothing else excuses a failed visit.
            let is_complete = reply["result"]["result"]["type"] == "undefined";
            assert!(is_complete || self.tab.has_run_script, "{page}: {reply}");
        }
        self.tab.has_run_script
    }

    /// Sends a command that must succeed, and waits for its result.
    fn call(&mut self, method: &str, parameters: Value) -> Value {
        let mut reply = self.exchange(method, parameters);
        assert!(reply["error"].is_null(), "{method}: {reply}");
        reply["result"].take()
    }

    fn exchange(&mut self, method: &str, parameters: Value) -> Value {
        let id = self.send(method, parameters);
        loop {
            let message = self.receive();
            if message["id"] == id {
                return message;
            }
        }
    }

    /// Sends a command to the tab, or to the browser if there is none, and returns its id.
    fn send(&mut self, method: &str, parameters: Value) -> u64 {
        self.last_command += 1;
        let mut command = json!({"id": self.last_command, "method": method, "params": parameters});
        if !self.tab.session.is_null() {
            command["sessionId"] = self.tab.session.clone();
        }
        let commands = self.process.stdin.as_mut().unwrap();
        commands
            .write_all(format!("{command}\0").as_bytes())
            .unwrap();
        self.last_command
    }

    /// Reads the next message, and takes note of it if it is about the tab.
    fn receive(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.messages.read_until(0, &mut bytes).unwrap();
        assert_eq!(bytes.pop(), Some(0), "Chromium has ended");
        let message: Value = serde_json::from_slice(&bytes).unwrap();
        if message["sessionId"] == self.tab.session
            && let Some(event) = message["method"].as_str()
        {
            self.note(event, &message["params"]);
        }
        message
    }

    fn note(&mut self, event: &str, details: &Value) {
        self.tab.has_run_script |= shows_script(event, details);
        match event {
            // All that came before was the last page's doing.
            "Page.frameNavigated" if details["frame"]["id"] == self.tab.frame => {
                if !self.tab.has_arrived {
                    self.tab.has_loaded = false;
                    self.tab.has_run_script = false;
                }
                self.tab.has_arrived = true;
            }
            "Page.frameStoppedLoading" if details["frameId"] == self.tab.frame => {
                self.tab.has_loaded = true;
            }
            "Page.javascriptDialogOpening" => {
                self.send("Page.handleJavaScriptDialog", json!({"accept": true}));
            }
            "Fetch.requestPaused" => self.answer(details),
            _ => {}
        }
    }

    /// Answers the request for the page. Every other is aborted, which leaves the page in place.
    fn answer(&mut self, details: &Value) {
        let request = &details["requestId"];
        let is_for_page = details["request"]["url"] == ADDRESS;
        let Some(page) = self.tab.unsent_page.take_if(|_| is_for_page) else {
            let refusal = json!({"requestId": request, "errorReason": "Aborted"});
            self.send("Fetch.failRequest", refusal);
            return;
        };
        let headers = json!([{"name": "Content-Type", "value": "text/html; charset=utf-8"}]);
        let response = json!({
            "requestId": request, "responseCode": 200, "responseHeaders": headers, "body": page,
        });
        self.send("Fetch.fulfillRequest", response);
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // Waiting closes the pipe of commands, at which Chromium exits.
        let _ = self.process.wait();
    }
}

/// Whether this event is a script's doing, or a request for one. A link that is followed is neither.
fn shows_script(event: &str, details: &Value) -> bool {
    match event {
        "Page.javascriptDialogOpening" | "Runtime.consoleAPICalled" => true,
        "Page.frameRequestedNavigation" => details["reason"] == "scriptInitiated",
        "Network.requestWillBeSent" => {
            matches!(details["type"].as_str(), Some("Script" | "Fetch" | "XHR"))
        }
        _ => false,
    }
}
