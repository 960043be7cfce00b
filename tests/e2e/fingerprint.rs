//! What the fingerprint in a sandbox's version covers.

#[path = "../../fixtures/build.rs"]
#[expect(dead_code, reason = "only Cargo calls the script's `main`")]
mod build_script;

use std::fs;

use build_script::Fingerprint;

const MANIFEST: &str = "[dependencies]\nparser = \"1\"\n\n[dev-dependencies]\nchecker = \"1\"\n";

/// A lock file in which the fixtures need `parser`, which needs one of two versions of `lexer`.
fn lock_file() -> String {
    let package = |name: &str, version: &str, needs: &str| {
        format!(
            "[[package]]\nname = \"{name}\"\nversion = \"{version}\"\nsource = \"registry\"\n\
            dependencies = [\n \"{needs}\",\n]\n\n"
        )
    };
    [
        package("checker", "1.0.1", "lexer 2.0.2"),
        package("lexer", "1.0.3", "parser"),
        package("lexer", "2.0.2", "checker"),
        package("parser", "1.0.4", "lexer 1.0.3"),
    ]
    .concat()
}

/// The fingerprint of a small source tree, in a new place, with one file written over it.
fn fingerprint_with(path: &str, content: &str) -> u64 {
    let tree = tempfile::tempdir().unwrap();
    let write = |path: &str, content: &str| {
        let path = tree.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    };
    write("Cargo.lock", &lock_file());
    write("fixtures/Cargo.toml", MANIFEST);
    write("fixtures/src/lib.rs", "");
    for shared in ["confine", "encoding", "protocol"] {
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
    for version in ["1.0.4", "1.0.3"] {
        let upgraded = lock_file().replace(version, "1.9.9");
        assert_ne!(
            fingerprint_with("Cargo.lock", &upgraded),
            unchanged,
            "{version}"
        );
    }
}

#[test]
fn it_ignores_tests_and_what_only_they_need() {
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
    for version in ["1.0.1", "2.0.2"] {
        let upgraded = lock_file().replace(version, "9.9.9");
        assert_eq!(
            fingerprint_with("Cargo.lock", &upgraded),
            unchanged,
            "{version}"
        );
    }
    let more_for_tests = format!("{MANIFEST}other = \"1\"\n");
    assert_eq!(
        fingerprint_with("fixtures/Cargo.toml", &more_for_tests),
        unchanged
    );
}
