//! `lab`

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use super::{installation, shell, write};
use crate::support::needs::{self, BASE_IMAGE, docker};
use crate::support::product::EXECUTABLE;

fn has_an_image() -> bool {
    needs::has(
        "Docker and the image that tests/base-image makes",
        docker(&["image", "inspect", BASE_IMAGE]).is_some(),
    )
}

#[test]
fn a_lab_is_confined_lists_what_changed_and_leaves_nothing() {
    if !has_an_image() {
        return;
    }
    let installation = installation();
    write(&installation, "case/note", "from the folder\n");
    std::fs::set_permissions(installation.path("case"), Permissions::from_mode(0o777)).unwrap();
    let typed = "cat /mnt/note; touch /mnt/new; ls /sys/class/net; grep CapBnd /proc/self/status; echo x >made";
    let lab = installation.command(&["lab", "--image", BASE_IMAGE, "--mount", "case"]);
    let (process, printed) = converse(lab, typed);
    for expected in [
        "from the folder",
        "Read-only file system",
        "CapBnd:\t0000000000000000",
        "added     /tmp/made",
    ] {
        assert!(printed.contains(expected), "{expected} is not in {printed}");
    }
    assert!(printed.lines().any(|line| line == "lo") && !printed.contains("eth0"));
    let label = format!("label=sentinelsandbox.worker={process}");
    assert_eq!(
        docker(&["ps", "--all", "--quiet", "--filter", &label]).unwrap(),
        ""
    );
}

pub fn converse(mut lab: Command, typed: &str) -> (u32, String) {
    let mut lab = lab
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    lab.stdin
        .take()
        .unwrap()
        .write_all(typed.as_bytes())
        .unwrap();
    (
        lab.id(),
        String::from_utf8(lab.wait_with_output().unwrap().stdout).unwrap(),
    )
}

#[test]
fn on_a_terminal_the_shell_has_one_too() {
    if !has_an_image() || !needs::program("script", "--version") {
        return;
    }
    let installation = installation();
    let lab = format!("{EXECUTABLE} lab --image {BASE_IMAGE} --data-dir data");
    let printed = shell(
        &installation.path(""),
        &format!("echo 'tty; exit' | script -qec '{lab}' /dev/null"),
    );
    assert!(
        printed.contains("/dev/pts/0") && printed.contains("Nothing had changed"),
        "{printed}"
    );
}
