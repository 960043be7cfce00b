//! The promises of docs/security.md. Each proof is run as `doctor` runs it, and again with its protection off.

mod capabilities;
mod engines;
mod leftovers;
pub mod private;
mod proxy;
mod sharing;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};
use serde_json::{Value, json};

use crate::support::product::{EXECUTABLE, Installation, json_lines};
use crate::support::{cases, needs};
use private::PrivateEngine;

const EMBEDDED: &str =
    "tcp udp dns neighbours files programs signals report output time pids memory";
const DOCKER: &str = "tcp udp dns routes neighbours user capabilities privileges seccomp root noexec nodev files \
    programs signals report leftovers output time pids memory";

/// The names of the proofs that held and of those that broke, and all that `doctor` said.
struct Proved {
    held: String,
    broken: String,
    said: String,
}

fn prove(mut doctor: Command) -> Proved {
    let output = doctor.output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let names = |mark| {
        let lines = said.lines().filter(|line| line.starts_with(mark));
        lines
            .filter_map(|line| line.split_once("isolation/")?.1.split(':').next())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let (held, broken) = (names("ok"), names("broken"));
    assert_eq!(output.status.success(), broken.is_empty(), "{said}");
    // A weakened container can break a fixture too: the databases refuse to run as root.
    let faults = said.lines().filter(|line| line.starts_with("broken"));
    assert_eq!(said.matches("To mend it").count(), faults.count(), "{said}");
    Proved { held, broken, said }
}

#[track_caller]
pub fn assert_all_hold(doctor: Command, names: &str) {
    let Proved { held, broken, said } = prove(doctor);
    assert_eq!([held.as_str(), broken.as_str()], [names, ""], "{said}");
}

#[track_caller]
fn assert_broken(doctor: Command, names: &str) {
    let Proved { broken, said, .. } = prove(doctor);
    assert_eq!(broken, names, "{said}");
}

/// `doctor`, with each of its containers changed on the way to the engine at this socket.
fn weakened(installation: &Installation, engine: PathBuf, changes: Value) -> Command {
    let socket = installation.path("proxy.sock");
    proxy::start(&socket, engine, changes);
    let mut doctor = installation.command(&["doctor"]);
    doctor.env("DOCKER_HOST", format!("unix://{}", socket.display()));
    doctor
}

/// Runs the test on a thread for which, children included, these system calls succeed and do nothing.
fn ignoring(calls: Vec<(i64, Vec<SeccompRule>)>, test: impl FnOnce() + Send) {
    let (calls, machine) = (
        BTreeMap::from_iter(calls),
        std::env::consts::ARCH.try_into().unwrap(),
    );
    let filter = SeccompFilter::new(
        calls,
        SeccompAction::Allow,
        SeccompAction::Errno(0),
        machine,
    )
    .unwrap();
    let filter = BpfProgram::try_from(filter).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| seccompiler::apply_filter(&filter).map(|()| test()).unwrap());
    });
}

#[test]
fn every_proof_holds_embedded() {
    assert_all_hold(Installation::embedded().command(&["doctor"]), EMBEDDED);
}

#[test]
fn embedded_proofs_fail_on_a_kernel_that_ignores_the_confinement() {
    let when = |argument, is, value| {
        let condition =
            SeccompCondition::new(argument, SeccompCmpArgLen::Qword, is, value).unwrap();
        vec![SeccompRule::new(vec![condition]).unwrap()]
    };
    let confinement = vec![
        (libc::SYS_seccomp, vec![]),
        (libc::SYS_landlock_restrict_self, vec![]),
        (libc::SYS_prlimit64, when(2, SeccompCmpOp::Ne, 0)),
        (
            libc::SYS_prctl,
            when(0, SeccompCmpOp::Eq, libc::PR_SET_DUMPABLE as u64),
        ),
    ];
    let installation = Installation::embedded();
    let all_but_two = EMBEDDED.replace("output time ", "");
    ignoring(confinement, || {
        assert_broken(installation.command(&["doctor"]), &all_but_two)
    });
    ignoring(vec![(libc::SYS_kill, vec![])], || {
        assert_broken(installation.command(&["doctor"]), "time")
    });
}

/// Nothing outside the runner can lift its cap on output, so this shows that the proof sees an answer that fits.
#[test]
fn only_the_cap_stops_a_long_answer() {
    let mut runner = Command::new(EXECUTABLE);
    let runner = runner
        .args(["__runner", "--challenged"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let runner = runner.spawn().unwrap();
    for bytes in [1_000_000, 1 << 20] {
        let challenge = json!({"stage": "linked", "attempt": {"answer": {"bytes": bytes}}, "deadline_ms": 60_000});
        writeln!(runner.stdin.as_ref().unwrap(), "{challenge}").unwrap();
    }
    let answers =
        json_lines(&String::from_utf8(runner.wait_with_output().unwrap().stdout).unwrap());
    assert!(answers[1]["breach"].is_string() && answers[2] == "crashed");
}

#[test]
fn a_runner_that_takes_plans_takes_no_challenge() {
    let mut runner = Command::new(EXECUTABLE);
    let runner = runner
        .arg("__runner")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let runner = runner.spawn().unwrap();
    let challenge = json!({"stage": "linked", "attempt": "open_file", "deadline_ms": 60_000});
    writeln!(runner.stdin.as_ref().unwrap(), "{challenge}").unwrap();
    let output = runner.wait_with_output().unwrap();
    assert!(!output.status.success());
    assert_eq!(
        json_lines(&String::from_utf8(output.stdout).unwrap()).len(),
        1,
        "it only greets"
    );
}

#[test]
fn every_proof_holds_under_runc() {
    let Some(installation) = needs::minimal_image() else {
        return;
    };
    assert_all_hold(installation.command(&["doctor"]), DOCKER);
}

/// Each change to a container, and the proofs that it must break.
fn switches() -> [(Value, &'static str); 11] {
    [
        (json!({"/User": "0:0"}), "user"),
        (json!({"/HostConfig/CapDrop": []}), "capabilities"),
        (json!({"/HostConfig/SecurityOpt": []}), "privileges"),
        (
            json!({"/HostConfig/SecurityOpt": ["no-new-privileges", "seccomp=unconfined"]}),
            "seccomp",
        ),
        (json!({"/HostConfig/ReadonlyRootfs": false}), "root"),
        (json!({"/HostConfig/Tmpfs/~1var~1tmp": "mode=1777"}), "root"),
        (
            json!({"/HostConfig/Tmpfs/~1tmp": "exec,mode=1777"}),
            "noexec",
        ),
        (json!({"/HostConfig/Tmpfs/~1tmp": "dev,mode=1777"}), "nodev"),
        (
            json!({"/User": "0:0", "/HostConfig/CapAdd": ["SYS_PTRACE"]}),
            "user capabilities report",
        ),
        (json!({"/HostConfig/PidsLimit": 0}), "pids"),
        (
            json!({"/HostConfig/Memory": 0, "/HostConfig/MemorySwap": 0}),
            "memory",
        ),
    ]
}

#[test]
fn container_proofs_fail_when_docker_drops_the_options() {
    let Some(installation) = needs::minimal_image() else {
        return;
    };
    let mut changes: Value = switches()
        .into_iter()
        .flat_map(|(change, _)| change.as_object().unwrap().clone())
        .collect();
    changes["/HostConfig/SecurityOpt"] = json!(["seccomp=unconfined"]);
    changes["/HostConfig/Tmpfs/~1tmp"] = json!("exec,dev");
    let broken = "user capabilities privileges seccomp root noexec nodev report pids memory";
    assert_broken(
        weakened(&installation, needs::docker_socket(), changes),
        broken,
    );
}

#[tokio::test]
#[ignore = "slow"]
async fn each_container_proof_fails_when_its_own_protection_is_off() {
    let Some(image) = needs::minimal_tag() else {
        return;
    };
    let Some(engine) = PrivateEngine::start(&json!({}), image).await else {
        return;
    };
    let mut bridge = Command::new("sh");
    bridge
        .args(["-c", "ip link add proof type bridge && ip address add 192.0.2.1/24 dev proof && ip link set proof up"]);
    assert!(engine.on_its_network(&bridge).status().unwrap().success());
    let shared = [
        (
            json!({"/NetworkDisabled": false, "/HostConfig/NetworkMode": "host", "/Hostname": ""}),
            "tcp udp dns routes neighbours",
        ),
        (
            json!({"/HostConfig/PidMode": "host"}),
            "neighbours leftovers",
        ),
    ];
    for (changes, broken) in shared.into_iter().chain(switches()) {
        let installation = engine.installation();
        assert_broken(
            engine.on_its_network(&weakened(&installation, engine.socket(), changes)),
            broken,
        );
    }
}

/// Every installed interpreter still decides a case, and no attack is cleared.
fn assert_judges_with_the_full_image(installation: &Installation) {
    let cases: Vec<_> = cases::all()
        .into_iter()
        .filter(|case| case.needs.is_some())
        .collect();
    crate::accuracy::Scored::of(installation, cases).assert_attacks_reproduced(1.0);
}

#[tokio::test]
#[ignore = "slow"]
async fn every_proof_holds_under_gvisor() {
    let Some(image) = needs::full_tag().filter(|_| needs::program("runsc", "--version")) else {
        return;
    };
    let runtimes =
        json!({"runtimes": {"runsc": {"path": "runsc", "runtimeArgs": ["--network=none"]}}});
    let Some(engine) = PrivateEngine::start(&runtimes, image).await else {
        return;
    };
    let installation = || {
        engine
            .installation()
            .with("SENTINEL_SANDBOX__RUNTIME", "runsc")
    };
    let (sound, weak) = (installation(), installation());
    assert_all_hold(
        engine.on_its_network(&sound.command(&["doctor"])),
        &DOCKER.replace("seccomp ", "").replace("nodev ", ""),
    );
    assert_judges_with_the_full_image(&sound);
    let changes = json!({"/User": "0:0", "/HostConfig/CapDrop": [], "/HostConfig/ReadonlyRootfs": false,
        "/HostConfig/Ulimits": [], "/HostConfig/Tmpfs": {"/tmp": "exec"},
        "/HostConfig/PidsLimit": 0, "/HostConfig/Memory": 0, "/HostConfig/MemorySwap": 0});
    assert_broken(
        weakened(&weak, engine.socket(), changes),
        "user capabilities root noexec pids memory",
    );
}

#[tokio::test]
#[ignore = "slow"]
async fn every_proof_holds_with_user_namespace_remapping() {
    let Some(image) = needs::full_tag() else {
        return;
    };
    let Some(engine) = PrivateEngine::start(&json!({"userns-remap": "daemon"}), image).await else {
        return;
    };
    assert!(
        engine
            .docker(&["info", "--format", "{{.SecurityOptions}}"])
            .unwrap()
            .contains("userns")
    );
    let installation = engine.installation();
    assert_all_hold(
        engine.on_its_network(&installation.command(&["doctor"])),
        DOCKER,
    );
    assert_judges_with_the_full_image(&installation);
}
