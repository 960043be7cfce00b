//! What the fingerprint in a sandbox's version covers.

#[path = "../../fixtures/build.rs"]
#[expect(dead_code, reason = "only Cargo calls the script's `main`")]
mod build_script;

use std::fs;

use build_script::Fingerprint;

/// The fingerprint of a small source tree, in a new place, with one file written over it.
fn fingerprint_with(path: &str, content: &str) -> u64 {
    let tree = tempfile::tempdir().unwrap();
    let write = |path: &str, content: &str| {
        let path = tree.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    };
    write("Cargo.lock", "");
    write("fixtures/Cargo.toml", "");
    write("fixtures/src/lib.rs", "");
    for shared in ["confine", "encoding", "observe", "protocol"] {
        write(&format!("fixtures/{shared}/Cargo.toml"), "");
    }
    write(path, content);
    let fixtures = tree.path().join("fixtures");
    Fingerprint::of(&fixtures, &fixtures).unwrap().hash()
}

#[test]
fn it_follows_all_that_runs_in_a_sandbox() {
    let unchanged = fingerprint_with("README.md", "");
    for path in [
        "Cargo.lock",
        "fixtures/Cargo.toml",
        "fixtures/src/lib.rs",
        "fixtures/src/classes/sqli/contract.json",
        "fixtures/Dockerfile",
        "fixtures/confine/src/profiles.rs",
        "fixtures/encoding/src/base64.rs",
        "fixtures/protocol/src/lines.rs",
        "fixtures/protocol/build.rs",
    ] {
        assert_ne!(fingerprint_with(path, "new"), unchanged, "{path}");
    }
}

#[test]
fn it_ignores_tests() {
    let unchanged = fingerprint_with("README.md", "");
    for path in [
        "fixtures/src/runner/tests.rs",
        "fixtures/src/classes/tests/mod.rs",
        "fixtures/src/classes/sqli/cases.jsonl",
        "fixtures/protocol/src/lines/tests.rs",
        "fixtures/analysers/src/lib.rs",
    ] {
        assert_eq!(fingerprint_with(path, "new"), unchanged, "{path}");
    }
}
