//! The executable, run as a user runs it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Lines, Seek, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, ExitStatus, Output, Stdio};

use reqwest::{Method, RequestBuilder};
use sea_orm::ConnectionTrait;
use serde_json::Value;
use tempfile::TempDir;

use super::eventually;
use super::http::{Answer, client, send, signed};

pub const EXECUTABLE: &str = env!("CARGO_BIN_EXE_sentinelsandbox");

/// A data folder of its own, and the variables that every command gets.
pub struct Installation {
    folder: TempDir,
    variables: Vec<(String, String)>,
}

pub struct Connector {
    pub path: String,
    pub secret: String,
}

impl Installation {
    pub fn embedded() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            variables: Vec::new(),
        }
        .with("SENTINEL_BACKEND", "embedded")
        // The machine's own installations never choose an image that a test has built.
        .with("SENTINEL_SANDBOX__IMAGE_NAMESPACE", "test")
    }

    pub fn with(mut self, variable: &str, value: &str) -> Self {
        self.variables.push((variable.to_owned(), value.to_owned()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(EXECUTABLE);
        command
            .args(arguments)
            .arg("--data-dir")
            .arg(self.path("data"))
            .current_dir(self.folder.path());
        // A busy test machine must not turn a verdict into a time-out.
        command
            .env("SENTINEL_POLICY__DEADLINE_MS", "30000")
            .envs(self.variables.iter().cloned());
        command
    }

    pub fn run(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> Output {
        let mut stdin = tempfile::tempfile().unwrap();
        stdin.write_all(input.as_ref()).unwrap();
        stdin.rewind().unwrap();
        self.command(arguments).stdin(stdin).output().unwrap()
    }

    /// What a command that must succeed prints.
    pub fn output(&self, arguments: &[&str], input: impl AsRef<[u8]>) -> String {
        let output = self.run(arguments, input);
        assert!(
            output.status.success(),
            "{arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.output(&[arguments, &["--json"]].concat(), "")).unwrap()
    }

    /// The verdict on each alert.
    pub fn verify(&self, alerts: &[Value]) -> Vec<Value> {
        let lines: Vec<_> = alerts.iter().map(Value::to_string).collect();
        let verdicts = json_lines(&self.output(&["verify", "-", "--json"], lines.join("\n")));
        assert_eq!(verdicts.len(), alerts.len());
        verdicts
    }

    pub fn add_connector(&self, name: &str, kind: &str, flags: &[&str]) -> Connector {
        let added = self.json(&[&["connector", "add", name, "--kind", kind], flags].concat());
        let text = |key: &str| added[key].as_str().unwrap().to_owned();
        Connector {
            path: text("path"),
            secret: text("secret"),
        }
    }

    pub fn set(&self, connector: &str, settings: &Value) {
        self.output(
            &["connector", "set", connector, "--file", "-"],
            settings.to_string(),
        );
    }

    pub fn token(&self, role: &str) -> String {
        self.json(&[
            "token",
            "create",
            &uuid::Uuid::new_v4().to_string(),
            "--role",
            role,
        ])["token"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// Everything that its gateways have logged.
    pub fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap()
    }

    /// Every file of the data folder but the key ring, end to end.
    pub fn stored_bytes(&self) -> Vec<u8> {
        let files = fs::read_dir(self.path("data"))
            .unwrap()
            .map(|file| file.unwrap().path());
        files
            .filter(|file| !file.ends_with("keys"))
            .flat_map(|file| fs::read(file).unwrap_or_default())
            .collect()
    }

    /// Changes its SQLite database behind its back.
    pub async fn run_sql(&self, sql: &str) {
        let file = self.path("data/sentinelsandbox.db");
        let database = sea_orm::Database::connect(format!("sqlite:{}", file.display()));
        let database = database.await.unwrap();
        database.execute_unprepared(sql).await.unwrap();
        database.close().await.unwrap();
    }

    pub fn serve(&self) -> Server {
        self.start(&[], &["serve"])
    }

    /// Starts `serve` or `worker`, through a program that sets something up if `wrapper` names one.
    pub fn start(&self, wrapper: &[&str], arguments: &[&str]) -> Server {
        let mut command = self.command(arguments);
        if !arguments.contains(&"--listen") {
            command.args(["--listen", "127.0.0.1:0"]);
        }
        if let [program, first @ ..] = wrapper {
            let inner = std::mem::replace(&mut command, Command::new(program));
            command
                .args(first)
                .arg(EXECUTABLE)
                .args(inner.get_args())
                .current_dir(self.folder.path());
            command.envs(
                inner
                    .get_envs()
                    .filter_map(|(name, value)| Some((name, value?))),
            );
        }
        let log = File::options()
            .create(true)
            .append(true)
            .open(self.path("log"))
            .unwrap();
        let mut process = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let mut output = BufReader::new(process.stdout.take().unwrap()).lines();
        let url = output
            .next()
            .map(|line| line.unwrap().replace("listening on ", ""))
            .unwrap_or_default();
        let mut server = Server {
            process,
            output,
            url,
            admin: String::new(),
        };
        assert!(
            server.url.starts_with("http"),
            "it did not start: {}",
            self.log()
        );
        server.admin = self.token("admin");
        server
    }
}

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// A running gateway. Dropping it is `kill -9`.
pub struct Server {
    process: Child,
    output: Lines<BufReader<ChildStdout>>,
    pub url: String,
    admin: String,
}

impl Server {
    pub fn process_id(&self) -> u32 {
        self.process.id()
    }

    pub fn first_admin_link(&mut self) -> String {
        self.output
            .by_ref()
            .map(Result::unwrap)
            .find(|line| line.contains("/welcome#"))
            .unwrap()
    }

    pub fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        client().request(method, format!("{}{path}", self.url))
    }

    pub fn as_admin(&self, method: Method, path: &str) -> RequestBuilder {
        self.request(method, path).bearer_auth(&self.admin)
    }

    pub async fn post(&self, connector: &Connector, body: &Value) -> Answer {
        send(signed(
            self.request(Method::POST, &connector.path),
            &connector.secret,
            &body.to_string(),
        ))
        .await
    }

    pub async fn job(&self, id: &str) -> Value {
        send(self.as_admin(Method::GET, &format!("/v1/jobs/{id}")))
            .await
            .body
    }

    /// Waits until the job has this value at this JSON pointer, and returns the job.
    pub async fn job_when(&self, id: &str, pointer: &str, value: &str) -> Value {
        let what = format!("{pointer} is {value}");
        eventually(&what, async || {
            self.job(id)
                .await
                .pointer(pointer)
                .is_some_and(|found| found == value)
        })
        .await;
        self.job(id).await
    }

    /// Sends SIGTERM, and expects a clean exit.
    pub fn stop(mut self) {
        assert!(terminate(&mut self.process).success());
    }
}

pub fn terminate(process: &mut Child) -> ExitStatus {
    Command::new("bash")
        .args(["-c", &format!("kill -TERM {}", process.id())])
        .status()
        .unwrap();
    process.wait().unwrap()
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A program that runs beside a test. Dropping it is `kill -9`.
pub struct Background(Child);

impl Background {
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.0.try_wait().unwrap().is_none()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
