//! Every case's verdict, pinned for each backend in `tests/cases/pinned/`.
//!
//! A pinned file starts with the versions of the policy and the fixtures, and then has a line for
//! each case. `TESTS_PIN=1` writes the files again. Even then, a case's result may change only if
//! a version has been raised, because users are promised the same verdict from the same versions.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::support::cases::Case;

/// The parts of a verdict that are pinned, as JSON pointers.
const PINNED_PARTS: [&str; 7] = [
    "/verdict",
    "/reason",
    "/class",
    "/evidence/parameter",
    "/evidence/interpreter",
    "/evidence/context",
    "/evidence/effect",
];

/// Compares each verdict with the backend's pinned file.
pub fn assert_unchanged(backend: &str, judged: &[(Case, Value)]) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/cases/pinned");
    let file = folder.join(format!("{backend}.txt"));
    let pinned = fs::read_to_string(&file).unwrap_or_default();
    let found = describe(judged);

    if std::env::var_os("TESTS_PIN").is_some() {
        let changed = changed_without_a_version(&pinned, &found);
        assert!(
            changed.is_empty(),
            "raise the policy's or the class's version for: {changed:#?}"
        );
        fs::write(file, found).unwrap();
        return;
    }
    let pinned: BTreeSet<_> = pinned.lines().collect();
    let found: BTreeSet<_> = found.lines().collect();
    assert!(
        pinned == found,
        "pinned: {:#?}\nfound: {:#?}\nIf that is meant, run this test with TESTS_PIN=1.",
        Vec::from_iter(pinned.difference(&found)),
        Vec::from_iter(found.difference(&pinned)),
    );
}

/// The text of a pinned file.
fn describe(judged: &[(Case, Value)]) -> String {
    let mut versions = BTreeSet::new();
    let mut lines = String::new();
    for (case, verdict) in judged {
        // The rest of the policy's version is a digest of its settings.
        let policy = verdict["versions"]["policy"].as_str().unwrap();
        versions.insert(format!("policy@{}", policy.split('+').next().unwrap()));
        if let Some(fixture) = verdict["versions"]["fixture"].as_str() {
            versions.insert(fixture.to_owned());
        }
        let digest = hex::encode(&Sha256::digest(case.alert().to_string())[..4]);
        let parts: Vec<_> = PINNED_PARTS
            .iter()
            .filter_map(|pointer| verdict.pointer(pointer)?.as_str())
            .collect();
        let Case {
            group, truth, note, ..
        } = case;
        lines += &format!("{digest} {group} {truth} ({note}) => {}\n", parts.join(" "));
    }
    format!("{}\n{lines}", Vec::from_iter(versions).join(" "))
}

/// The digests of the cases whose result changed although the versions did not.
fn changed_without_a_version<'a>(pinned: &'a str, found: &str) -> Vec<&'a str> {
    if pinned.lines().next() != found.lines().next() {
        return Vec::new();
    }
    let found = results(found);
    let mut changed = Vec::new();
    for (digest, before) in results(pinned) {
        if found.get(digest).is_some_and(|now| *now != before) {
            changed.push(digest);
        }
    }
    changed
}

/// Each case's result in a pinned file, by the digest of its alert.
fn results(text: &str) -> BTreeMap<&str, &str> {
    text.lines()
        .filter_map(|line| Some((line.split_once(' ')?.0, line.split_once(" => ")?.1)))
        .collect()
}

#[test]
fn a_result_can_be_pinned_again_only_with_a_new_version() {
    let pinned = "sqli@1\naa (note) => CLEARED\n";
    let changed = |found| changed_without_a_version(pinned, found);
    assert_eq!(changed("sqli@1\naa (note) => REPRODUCED\n"), ["aa"]);
    assert!(changed("sqli@2\naa (note) => REPRODUCED\n").is_empty());
    assert!(changed("sqli@1\naa (new note) => CLEARED\nbb (new case) => REPRODUCED\n").is_empty());
}
