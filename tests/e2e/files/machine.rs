//! Running a file in the virtual machine.

use std::fs;

use serde_json::{Value, json};

use super::dynamic::{ENABLED, watched_program};
use super::lab::converse;
use super::{analyze, listed, patient, shell, write};
use crate::support::needs;
use crate::support::product::{EXECUTABLE, Installation};

/// An installation that runs files in the virtual machine.
pub fn with_machine() -> Option<Installation> {
    needs::machine_tag()?;
    let installation = patient(needs::minimal_image()?)
        .with(ENABLED, "true")
        .with("SENTINEL_FILES__DYNAMIC__VM", "true")
        .with("SENTINEL_FILES__DYNAMIC__SECONDS", "120");
    Some(installation)
}

/// The program in `secretive.c`, linked so that it needs nothing from its image.
pub fn secretive_program(installation: &Installation) -> Vec<u8> {
    write(installation, "secretive.c", include_str!("secretive.c"));
    shell(
        &installation.path(""),
        "cc -static -o secretive secretive.c",
    );
    fs::read(installation.path("secretive")).unwrap()
}

fn indicators(report: &Value) -> Vec<&str> {
    let all = report["indicators"].as_array().unwrap().iter();
    all.map(|it| it["value"].as_str().unwrap()).collect()
}

#[test]
#[ignore = "slow"]
fn a_file_a_child_and_a_lookup_are_recorded_on_another_kernel() {
    let Some(installation) = with_machine() else {
        return;
    };
    let program = watched_program(&installation);
    let report = analyze(&installation, "watched", program, &["--run"]);
    assert_eq!(listed(&report, "gaps"), ["unjudged_code watched"]);

    let run = &report["run"];
    assert!(run["runtime"].as_str().unwrap().starts_with("vm-"), "{run}");
    assert_ne!(
        run["kernel"],
        shell(&installation.path(""), "uname -r").trim()
    );
    assert_eq!(run["changes"][0]["path"], "/tmp/dropped");
    let steps = run["timeline"].as_array().unwrap();
    let child = steps.iter().find(|step| step["call"] == "execve").unwrap();
    assert_eq!(child["detail"], "/home/user/sample child");
    assert_eq!(
        run["console"],
        json!(["the child ran", "reached the supervisor: 0", "\"Done\""])
    );
    let findings = report["findings"].as_array().unwrap();
    for seen in ["looked up beacon.example", "contacted 203.0.113.9:4444"] {
        assert!(findings.iter().any(|it| it["detail"] == seen), "{report}");
    }
}

#[test]
#[ignore = "slow"]
fn a_second_run_sees_nothing_of_the_first_and_has_other_randomness() {
    let Some(installation) = with_machine() else {
        return;
    };
    let script = "#!/bin/sh\n\
        find /tmp /var/tmp /dev/shm /home -name left | wc -l\n\
        for folder in /tmp /var/tmp /dev/shm ~; do echo x >$folder/left; done\n\
        ls /sys/class/net\n\
        date +%Y\n\
        head -c 16 /dev/urandom | xxd -p\n";
    let [first, second] = [(); 2].map(|()| {
        let report = analyze(&installation, "s", script, &["--run"]);
        assert_eq!(
            report["run"]["changes"].as_array().unwrap().len(),
            4,
            "{report}"
        );
        report["run"]["console"].as_array().unwrap().clone()
    });
    let year = shell(&installation.path(""), "date -u +%Y");
    assert_eq!(second[..3], ["0", "lo", year.trim()]);
    assert_ne!(first[3], second[3]);
}

#[test]
#[ignore = "slow"]
fn what_a_program_held_only_in_memory_is_found_in_the_dump() {
    let Some(installation) = with_machine() else {
        return;
    };
    let program = secretive_program(&installation);
    let plain = analyze(&installation, "secretive", &program, &["--run"]);
    assert!(!plain.to_string().contains("hidden.example"), "{plain}");

    let flags = ["--run", "--dump-memory", "--artifacts", "out"];
    let dumped = analyze(&installation, "secretive", &program, &flags);
    assert_eq!(listed(&dumped, "gaps"), ["unjudged_code secretive"]);
    // The guest's own kernel and programs add none.
    let mut added = indicators(&dumped);
    added.retain(|value| !indicators(&plain).contains(value));
    added.sort_unstable();
    assert_eq!(added, ["hidden.example", "http://hidden.example/gate"]);

    let search = "grep -c hidden.example/gate out/memory-strings.txt >/dev/null
        zcat out/memory.raw.gz | grep -ac hidden.example/gate >/dev/null
        zcat out/memory.raw.gz | wc -c";
    let size = shell(&installation.path(""), search);
    assert_eq!(size.trim(), (512 << 20).to_string());
}

#[test]
#[ignore = "slow"]
fn doctor_makes_the_proofs_in_it() {
    let Some(installation) = with_machine() else {
        return;
    };
    let printed = installation.output(&["doctor"], "");
    for proof in ["vm/tcp: no TCP", "vm/memory: the cap", "vm/user: nothing"] {
        assert!(printed.contains(proof), "{printed}");
    }
}

#[test]
#[ignore = "slow"]
fn a_lab_in_it_gets_a_copy_of_the_folder_and_lists_what_changed() {
    let Some(installation) = with_machine() else {
        return;
    };
    write(&installation, "case/note", "from the folder\n");
    let typed = "cat /mnt/note; touch /mnt/new; ls /dev/vda; echo x >made";
    let lab = installation.command(&["lab", "--vm", "--mount", "case"]);
    let (_, printed) = converse(lab, typed);
    for expected in [
        "from the folder",
        "Read-only file system",
        "No such file",
        "added     /tmp/made",
    ] {
        assert!(printed.contains(expected), "{expected} is not in {printed}");
    }

    let lab =
        format!("SENTINEL_SANDBOX__IMAGE_NAMESPACE=test {EXECUTABLE} lab --vm --data-dir data");
    let on_a_terminal = format!("echo 'tty; exit' | script -qec '{lab}' /dev/null");
    let printed = shell(&installation.path(""), &on_a_terminal);
    assert!(printed.contains("/dev/pts/0"), "{printed}");
}

#[test]
fn with_no_machine_a_run_is_refused_and_the_command_that_builds_one_is_named() {
    let Some(installation) = needs::minimal_image() else {
        return;
    };
    let installation = installation
        .with("SENTINEL_SANDBOX__IMAGE_NAMESPACE", "empty")
        .with(ENABLED, "true")
        .with("SENTINEL_FILES__DYNAMIC__VM", "true");
    let report = super::dynamic::refusal(&installation);
    let summary = report["summary"].as_str().unwrap();
    assert!(summary.contains("images build --vm"), "{summary}");
}
