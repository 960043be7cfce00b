//! Untrusted files. Every sample is harmless, and is made here.

mod deep;
mod dynamic;
pub mod gateway;
mod inspection;
mod lab;
mod machine;
mod rule_files;
pub mod samples;
mod signatures;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::support::product::Installation;

const FINDINGS: &str = "FILE_FINDINGS";
const NO_FINDINGS: &str = "FILE_NO_FINDINGS";

/// A busy test machine must not turn a report into a time-out.
fn patient(installation: Installation) -> Installation {
    installation.with("SENTINEL_FILES__LIMITS__SECONDS", "300")
}

pub fn installation() -> Installation {
    patient(Installation::embedded())
}

fn write(installation: &Installation, name: &str, content: impl AsRef<[u8]>) {
    let path = installation.path(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub fn analyze(
    installation: &Installation,
    name: &str,
    content: impl AsRef<[u8]>,
    flags: &[&str],
) -> Value {
    write(installation, name, content);
    installation.json(&[&["file", "analyze", name], flags].concat())
}

/// Each of a report's findings or gaps, as its code and path.
fn listed(report: &Value, list: &str) -> Vec<String> {
    let line = |item: &Value| {
        format!(
            "{} {}",
            item["code"].as_str().unwrap(),
            item["path"].as_str().unwrap()
        )
    };
    let mut lines: Vec<_> = report[list].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines.dedup();
    lines
}

fn member<'a>(report: &'a Value, path: &str) -> &'a Value {
    let members = report["members"].as_array().unwrap();
    members
        .iter()
        .find(|member| member["path"] == path)
        .unwrap_or_else(|| panic!("no {path} in {report}"))
}

/// What a shell line that must succeed prints.
fn shell(folder: &Path, line: &str) -> String {
    let output = Command::new("bash")
        .args(["-ec", line])
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{line}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}
