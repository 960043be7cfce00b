//! Programs that a test needs and a machine may lack. `tests/run` installs them.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use super::product::Installation;

/// Made by `tests/base-image`.
pub const BASE_IMAGE: &str = "sentinelsandbox-test-base";

/// Says so if something is missing, past the test runner's capture; under `tests/run --strict`, fails.
pub fn has(what: &str, is_present: bool) -> bool {
    if !is_present {
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        assert!(
            std::env::var_os("TESTS_STRICT").is_none(),
            "{test} needs {what}"
        );
        std::io::stderr()
            .write_all(format!("SKIPPED: {test} needs {what}\n").as_bytes())
            .unwrap();
    }
    is_present
}

pub fn program(name: &str, flag: &str) -> bool {
    has(
        name,
        Command::new(name)
            .arg(flag)
            .output()
            .is_ok_and(|output| output.status.success()),
    )
}

pub fn root() -> bool {
    has("root", std::fs::metadata("/proc/self").unwrap().uid() == 0)
}

pub fn docker(arguments: &[&str]) -> Option<String> {
    let output = Command::new("docker")
        .args(arguments)
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

pub fn docker_socket() -> PathBuf {
    std::env::var("DOCKER_HOST").map_or_else(
        |_| "/var/run/docker.sock".into(),
        |host| host.replace("unix://", "").into(),
    )
}

pub fn minimal_image() -> Option<Installation> {
    minimal_tag().map(on_image)
}

pub fn full_image() -> Option<Installation> {
    full_tag().map(on_image)
}

pub fn minimal_tag() -> Option<&'static str> {
    static TAG: OnceLock<String> = OnceLock::new();
    has("a Docker engine", docker(&["info"]).is_some()).then(|| built(&TAG, &["images", "build"]))
}

pub fn full_tag() -> Option<&'static str> {
    static TAG: OnceLock<String> = OnceLock::new();
    let has_base = has(
        "Docker and the image that tests/base-image makes",
        docker(&["image", "inspect", BASE_IMAGE]).is_some(),
    );
    has_base.then(|| built(&TAG, &["images", "build", "--full", "--base", BASE_IMAGE]))
}

pub fn machine_tag() -> Option<&'static str> {
    static TAG: OnceLock<String> = OnceLock::new();
    let base = "sentinelsandbox-test-vm-base";
    let has_base = has(
        "Docker and the virtual machine's base, which tests/run --full makes",
        docker(&["image", "inspect", base]).is_some(),
    );
    has_base.then(|| built(&TAG, &["images", "build", "--vm", "--base", base]))
}

fn built(tag: &'static OnceLock<String>, build: &[&str]) -> &'static str {
    tag.get_or_init(|| Installation::embedded().output(build, "").trim().to_owned())
}

fn on_image(tag: &str) -> Installation {
    Installation::embedded()
        .with("SENTINEL_BACKEND", "docker")
        .with("SENTINEL_SANDBOX__IMAGE", tag)
}
