//! A cluster of one test's own, from `tests/kubernetes/cluster`.

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use tempfile::TempDir;
use tokio::sync::{Mutex, MutexGuard};

use crate::support::product::{Background, Installation};
use crate::support::{eventually, needs};

pub const NODE: &str = "10.200.0.1";
pub const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/chart");
const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/kubernetes/cluster");

/// Two at once would starve each other.
static TURN: Mutex<()> = Mutex::const_new(());

pub struct Cluster {
    script: Background,
    folder: TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl Cluster {
    /// Starts one, and moves this thread, and so all that it starts, into the cluster's network.
    pub async fn start() -> Option<Self> {
        let has_programs =
            needs::program("kubelet", "--version") && needs::program("helm", "version");
        if !(needs::root() && has_programs) {
            return None;
        }
        let turn = TURN.lock().await;
        let folder = tempfile::tempdir().unwrap();
        let mut cluster = Self {
            script: Background::start(Command::new(SCRIPT).arg(folder.path())),
            folder,
            _turn: turn,
        };
        eventually("the cluster is ready", async || {
            assert!(cluster.script.is_running(), "the cluster did not start");
            cluster.path("ready").exists()
        })
        .await;
        let network = File::open(format!("/proc/{}/ns/net", cluster.script.id())).unwrap();
        move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
        Some(cluster)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// What a shell line that must succeed prints. Its `kubectl` and `helm` are the admin's.
    pub fn shell(&self, line: &str) -> String {
        let output = Command::new("bash")
            .args(["-eo", "pipefail", "-c", line])
            .env("KUBECONFIG", self.path("kubeconfig"))
            .current_dir(&self.folder)
            .stdin(Stdio::null())
            .output()
            .unwrap();
        let [printed, complaints] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert!(output.status.success(), "{line}: {printed}{complaints}");
        printed.trim().to_owned()
    }

    /// Gives the node the image in an archive, as a registry would.
    pub fn import(&self, archive: &str) {
        self.shell(&format!(
            "ctr --address $PWD/containerd.sock --namespace k8s.io images import {archive}; rm {archive}"
        ));
    }

    /// Builds a sandbox image, gives it to the node, and returns its name.
    pub fn sandbox_image(&self, flags: &[&str]) -> String {
        let archive = self.path("sandbox.tar");
        let build = ["images", "build", "--archive", archive.to_str().unwrap()];
        let tag = Installation::embedded().output(&[&build, flags].concat(), "");
        self.import("sandbox.tar");
        tag.trim().to_owned()
    }

    /// Whether the network plugin enforces policies on the pods that start from now on.
    pub fn enforce_policies(&self, is_strict: bool) {
        if is_strict {
            fs::remove_file(self.path("lax")).unwrap();
        } else {
            fs::write(self.path("lax"), "").unwrap();
        }
    }

    /// The names of the sandboxes' pods.
    pub fn sandboxes(&self) -> Vec<String> {
        let names = self.shell("kubectl get pods --namespace soc-sandboxes --output name");
        names.lines().map(str::to_owned).collect()
    }
}
