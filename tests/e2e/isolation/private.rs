//! A Docker engine of one test's own, with its own socket, data and network namespace.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::product::{Installation, terminate};
use crate::support::{eventually, needs};

/// Runs in new network and mount namespaces, so the machine's own `/etc/subuid` stays as it is.
const START: &str = r#"ip link set lo up
mount --bind ids /etc/subuid && mount --bind ids /etc/subgid
exec dockerd --config-file daemon.json --host "unix://$PWD/docker.sock" --pidfile "$PWD/pid" --bridge none \
    --iptables=false --data-root "$PWD/data" --exec-root "$PWD/exec" --containerd-namespace "${PWD##*.}""#;

pub struct PrivateEngine {
    daemon: Child,
    folder: TempDir,
    image: String,
}

impl PrivateEngine {
    /// `settings` is its `daemon.json`. It gets a copy of `image` from the machine's engine.
    pub async fn start(settings: &Value, image: &str) -> Option<Self> {
        if !(needs::root() && needs::program("dockerd", "--version") && needs::program("ip", "-V"))
        {
            return None;
        }
        let folder = tempfile::tempdir().unwrap();
        // A remapped root must reach its own files.
        fs::set_permissions(&folder, Permissions::from_mode(0o711)).unwrap();
        fs::write(folder.path().join("daemon.json"), settings.to_string()).unwrap();
        fs::write(folder.path().join("ids"), "daemon:500000:65536\n").unwrap();
        let mut engine = Self {
            daemon: spawn(&folder),
            folder,
            image: image.to_owned(),
        };
        engine.answers().await;
        engine.load(&[image]);
        Some(engine)
    }

    /// Copies images from the machine's engine.
    pub fn load(&self, images: &[&str]) {
        let mut save = Command::new("docker")
            .arg("save")
            .args(images)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let loaded = self
            .command(&["load"])
            .stdin(save.stdout.take().unwrap())
            .output()
            .unwrap();
        assert!(
            save.wait().unwrap().success() && loaded.status.success(),
            "{loaded:?}"
        );
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("docker.sock")
    }

    pub fn installation(&self) -> Installation {
        Installation::embedded()
            .with("SENTINEL_BACKEND", "docker")
            .with("SENTINEL_SANDBOX__IMAGE", &self.image)
            .with(
                "DOCKER_HOST",
                &format!("unix://{}", self.socket().display()),
            )
    }

    /// The same command, on the network that this engine knows as its host's.
    pub fn on_its_network(&self, command: &Command) -> Command {
        let mut entered = Command::new("nsenter");
        entered
            .arg(format!("--net=/proc/{}/ns/net", self.daemon.id()))
            .arg(command.get_program());
        entered.args(command.get_args()).envs(
            command
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        entered
    }

    pub fn docker(&self, arguments: &[&str]) -> Option<String> {
        let output = self
            .command(arguments)
            .output()
            .ok()
            .filter(|output| output.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    pub async fn restart(&mut self) {
        terminate(&mut self.daemon);
        self.daemon = spawn(&self.folder);
        self.answers().await;
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("docker");
        command
            .arg(format!("--host=unix://{}", self.socket().display()))
            .args(arguments);
        command
    }

    async fn answers(&mut self) {
        eventually("the private engine answers", async || {
            let log = || fs::read_to_string(self.folder.path().join("log")).unwrap();
            assert!(
                self.daemon.try_wait().unwrap().is_none(),
                "dockerd ended: {}",
                log()
            );
            self.docker(&["info"]).is_some()
        })
        .await;
    }
}

fn spawn(folder: &TempDir) -> Child {
    let log = File::create(folder.path().join("log")).unwrap();
    let mut command = Command::new("unshare");
    command
        .args(["--net", "--mount", "sh", "-c", START])
        .current_dir(folder)
        .env_remove("DOCKER_HOST");
    command.stdout(Stdio::null()).stderr(log).spawn().unwrap()
}

impl Drop for PrivateEngine {
    fn drop(&mut self) {
        if matches!(self.daemon.try_wait(), Ok(None)) {
            terminate(&mut self.daemon);
        }
    }
}
