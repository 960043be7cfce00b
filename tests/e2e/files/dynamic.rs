//! Running a file.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::samples::{self, SCRIPT};
use super::{analyze, installation, patient, shell, write};
use crate::isolation::private::PrivateEngine;
use crate::support::needs;
use crate::support::product::Installation;

pub const ENABLED: &str = "SENTINEL_FILES__DYNAMIC__ENABLED";

/// A Docker engine of the test's own that has gVisor, and an installation that may run files on it.
pub async fn under_gvisor(image: Option<&str>) -> Option<(PrivateEngine, Installation)> {
    let runtimes =
        json!({"runtimes": {"runsc": {"path": "runsc", "runtimeArgs": ["--network=none"]}}});
    let engine = PrivateEngine::start(
        &runtimes,
        image.filter(|_| needs::program("runsc", "--version"))?,
    )
    .await?;
    let installation = patient(engine.installation()).with(ENABLED, "true");
    Some((engine, installation))
}

/// Runs a shell line in the engine's network namespace, and then counts the packets that have been sent there.
fn packets_after(engine: &PrivateEngine, line: &str) -> u64 {
    let script = format!("{line}; cat /proc/self/net/dev");
    let output = engine
        .on_its_network(Command::new("bash").args(["-ec", &script]))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let counters = String::from_utf8(output.stdout).unwrap();
    counters
        .lines()
        .skip(2)
        .map(|device| {
            device
                .split_whitespace()
                .nth(10)
                .unwrap()
                .parse::<u64>()
                .unwrap()
        })
        .sum()
}

/// The program in `watched.c`, linked so that it needs nothing from its image.
pub fn watched_program(installation: &Installation) -> Vec<u8> {
    write(installation, "watched.c", include_str!("watched.c"));
    shell(&installation.path(""), "cc -w -static -o watched watched.c");
    fs::read(installation.path("watched")).unwrap()
}

pub fn refusal(installation: &Installation) -> Value {
    let output = installation.run(&["file", "analyze", "-", "--run", "--json"], SCRIPT);
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(!output.status.success());
    assert_eq!(
        (&report["verdict"], &report["run"]),
        (&json!("POLICY_REJECTED"), &Value::Null)
    );
    report
}

#[test]
fn a_run_is_refused_by_default_and_on_the_embedded_backend() {
    assert_eq!(refusal(&installation())["reason"], "dynamic_analysis_off");
    assert!(
        refusal(&installation().with(ENABLED, "true"))["summary"]
            .as_str()
            .unwrap()
            .contains("embedded")
    );
}

#[test]
fn a_run_is_refused_on_runc() {
    let Some(installation) = needs::minimal_image() else {
        return;
    };
    let on_runc = patient(installation)
        .with(ENABLED, "true")
        .with("SENTINEL_FILES__DYNAMIC__RUNTIME", "runc");
    assert!(
        refusal(&on_runc)["summary"]
            .as_str()
            .unwrap()
            .contains("runc shares the machine's kernel")
    );
    let doctor = String::from_utf8(on_runc.run(&["doctor"], "").stdout).unwrap();
    assert!(doctor.contains("broken  no file can be run"), "{doctor}");
}

#[tokio::test]
#[ignore = "slow"]
async fn under_gvisor_a_file_a_child_and_a_lookup_are_recorded_and_no_packet_leaves() {
    let image = needs::minimal_tag().filter(|_| needs::program("tshark", "--version"));
    let Some((engine, installation)) = under_gvisor(image).await else {
        return;
    };
    // Whatever escaped, to any address, would now be counted and go no further.
    let before = packets_after(&engine, "ip route add local default dev lo");
    let report = analyze(
        &installation,
        "watched",
        watched_program(&installation),
        &["--run", "--artifacts", "out"],
    );
    assert_eq!(super::listed(&report, "gaps"), ["unjudged_code watched"]);

    let run = &report["run"];
    let changes = json!([
        {"kind": "added", "path": "/tmp/dropped", "sha256": hex::encode(Sha256::digest("payload"))},
        {"kind": "deleted", "path": "/home/user/sample", "sha256": null},
    ]);
    assert_eq!(run["changes"], changes);
    let steps = run["timeline"].as_array().unwrap();
    let child = steps.iter().find(|step| step["call"] == "execve").unwrap();
    assert_eq!(
        (&child["detail"], &child["result"]),
        (&json!("/home/user/sample child"), &json!(0))
    );
    assert_ne!(child["pid"], steps[0]["pid"]);
    assert_eq!(steps.last().unwrap()["detail"], "status 7");
    assert_eq!(
        run["console"],
        json!(["the child ran", "reached the supervisor: 0", "\"Done\""])
    );

    let found: Vec<_> = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| &finding["detail"])
        .collect();
    let expected = [
        "mount none on /tmp",
        "ptrace",
        "openat /proc/1/fd/1 to write",
        "openat /proc/kallsyms to read",
        "looked up beacon.example",
        "contacted beacon.example:80",
        "contacted 203.0.113.9:4444",
    ];
    assert_eq!(found, expected);
    let read = "tshark -r out/capture.pcap -Y 'dns.a or http or data' -T fields -e ip.dst -e dns.qry.name -e http.request.uri";
    let packets = shell(&installation.path(""), read);
    assert_eq!(
        packets.split_whitespace().collect::<Vec<_>>(),
        [
            "192.0.2.1",
            "beacon.example",
            "198.18.0.1",
            "/hello",
            "203.0.113.9"
        ]
    );

    assert_eq!(packets_after(&engine, "true"), before);
    assert!(
        packets_after(&engine, "echo >/dev/udp/203.0.113.9/9") > before,
        "the count would have shown a packet"
    );

    let windows = analyze(
        &installation,
        "tool.exe",
        samples::windows_program(),
        &["--run"],
    );
    assert_eq!(
        (&windows["reason"], &windows["run"]),
        (&json!("not_run"), &Value::Null)
    );
    let doctor = String::from_utf8(installation.run(&["doctor"], "").stdout).unwrap();
    assert!(doctor.contains("ok      a sandbox for running"), "{doctor}");
}

#[tokio::test]
#[ignore = "slow"]
async fn a_script_that_never_ends_is_killed_and_its_record_is_kept() {
    let Some((_engine, installation)) = under_gvisor(needs::full_tag()).await else {
        return;
    };
    let installation = installation
        .with("SENTINEL_FILES__DYNAMIC__SECONDS", "15")
        .with("SENTINEL_SANDBOX__RUNTIME", "runsc");
    let script = "#!/bin/bash\nid -u\necho 'sleep 1' >>~/.profile\ngetent ahosts c2.example >/dev/null\nsetsid sleep 999 &\n";
    let report = analyze(&installation, "s", script, &["--run"]);
    assert_eq!(
        [&report["reason"], &report["gaps"][0]["code"]],
        ["network_activity", "still_running"],
        "{report}"
    );
    assert_eq!(
        [
            &report["run"]["console"][0],
            &report["run"]["changes"][0]["path"]
        ],
        ["10002", "/home/user/.profile"]
    );
}
