//! Engines other than a system's own Docker.

use std::fs::{self, File};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use serde_json::json;

use super::{DOCKER, assert_all_hold, proxy, weakened};
use crate::support::product::{Background, EXECUTABLE, Installation};
use crate::support::{REPRODUCED, cases, eventually, needs};

fn said_by(mut command: Command) -> String {
    let output = command.output().unwrap();
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
}

#[test]
fn an_engine_s_warning_is_logged_once() {
    let Some(installation) = needs::minimal_image() else {
        return;
    };
    // Docker warns of this with cgroups of either version.
    let changes = json!({"/HostConfig/OomKillDisable": true, "/HostConfig/Memory": 0, "/HostConfig/MemorySwap": 0});
    let said = said_by(weakened(&installation, needs::docker_socket(), changes));
    assert_eq!(said.matches("the engine warns").count(), 1, "{said}");
}

#[test]
fn a_rootless_engine_is_found_where_the_system_has_none() {
    let Some(image) = needs::minimal_tag().filter(|_| needs::root()) else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    proxy::start(
        &folder.path().join("docker.sock"),
        needs::docker_socket(),
        json!({}),
    );
    let mut doctor = Command::new("unshare");
    doctor
        .args([
            "--mount",
            "sh",
            "-c",
            r#"mount -t tmpfs none /var/run && exec "$@""#,
            "-",
        ])
        .args([EXECUTABLE, "doctor", "--backend", "docker", "--data-dir"])
        .arg(folder.path().join("data"))
        .env("SENTINEL_SANDBOX__IMAGE", image)
        .env("XDG_RUNTIME_DIR", folder.path())
        .env_remove("DOCKER_HOST");
    assert_all_hold(doctor, DOCKER);
}

#[test]
fn an_engine_behind_tls_is_not_spoken_to_in_plain_text() {
    let mut build = Installation::embedded()
        .with("DOCKER_HOST", "tcp://127.0.0.1:2376")
        .with("DOCKER_TLS_VERIFY", "1")
        .command(&["images", "build"]);
    build.current_dir("/");
    assert!(said_by(build).contains("TLS are not supported"));
}

#[tokio::test]
#[ignore = "slow"]
async fn every_proof_holds_under_podman_and_its_ignored_runtime_is_refused() {
    if !(needs::root() && needs::program("podman", "--version")) {
        return;
    }
    let installation = Installation::embedded().with("SENTINEL_BACKEND", "docker");
    let socket = installation.path("podman.sock");
    let host = format!("unix://{}", socket.display());
    let installation = installation.with("DOCKER_HOST", &host);

    // Its own limits on files and processes are more than a test machine may be able to grant.
    let settings = "[containers]\ndefault_ulimits = []\n[engine]\ncgroup_manager = 'cgroupfs'\nevents_logger = 'file'\n";
    fs::write(installation.path("containers.conf"), settings).unwrap();
    let mut service = Command::new("unshare");
    service
        .args(["--net", "--mount", "podman", "--root"])
        .arg(installation.path("storage"))
        .arg("--runroot")
        .arg(installation.path("run"))
        .args(["system", "service", "--time", "0", &host])
        .env("CONTAINERS_CONF", installation.path("containers.conf"))
        .current_dir(installation.path(""))
        .stdout(Stdio::null())
        .stderr(File::create(installation.path("podman.log")).unwrap());
    let _service = Background::start(&mut service);
    eventually("Podman listens", async || {
        UnixStream::connect(&socket).is_ok()
    })
    .await;

    assert_all_hold(installation.command(&["doctor"]), DOCKER);
    let verdicts = installation.verify(&[cases::flagged("sqli", "1 OR 1=1").alert()]);
    assert_eq!(verdicts[0]["verdict"], REPRODUCED);

    let installation = installation.with("SENTINEL_SANDBOX__RUNTIME", "runsc");
    let said = said_by(installation.command(&["doctor"]));
    assert!(said.contains("Podman ignores `sandbox.runtime`"), "{said}");
}
