//! Seeded properties of verdicts. Each draws all its samples first, and judges them in one run.

use base64::Engine;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::support::cases::{self, Case, flagged, percent_encoded};
use crate::support::product::Installation;
use crate::support::{CLEARED, REPRODUCED};

type Encoding = fn(&str) -> String;

const ENCODINGS: [Encoding; 6] = [
    str::to_owned,
    percent_encoded,
    |text| base64::prelude::BASE64_STANDARD.encode(text),
    |text| {
        text.chars()
            .map(|c| format!("&#{};", u32::from(c)))
            .collect()
    },
    |text| {
        text.chars()
            .map(|c| format!("\\u{:04x}", u32::from(c)))
            .collect()
    },
    |text| json!({"inner": [text]}).to_string(),
];
const PLACES: [&str; 6] = ["query", "form", "json", "xml", "multipart", "cookie"];
const WORDS: &str = "the a we it's don't kids' O'Neil order select from union table drop where like and or not in is case \
    when end script alert update delete group by having null price time at more who which make find set 2 15 3.5 $20 50% \
    (new) \"blue\" 'ok' e-mail and/or café <3 #1 R&D";

fn judged(strategy: impl Strategy<Value = Case>) -> Vec<(Case, Value)> {
    let count = if std::env::var_os("TESTS_FULL").is_some() {
        8000
    } else {
        800
    };
    let mut runner = TestRunner::deterministic();
    let cases: Vec<_> = (0..count)
        .map(|_| strategy.new_tree(&mut runner).unwrap().current())
        .collect();
    let verdicts =
        Installation::embedded().verify(&cases.iter().map(Case::alert).collect::<Vec<_>>());
    cases.into_iter().zip(verdicts).collect()
}

fn attacks() -> impl Strategy<Value = Case> {
    let is_attack = |case: &Case| {
        matches!(case.truth.as_str(), "exploit" | "unsupported") && case.place != "path"
    };
    select(
        cases::all()
            .into_iter()
            .filter(is_attack)
            .collect::<Vec<_>>(),
    )
}

#[track_caller]
fn assert_none(judged: &[(Case, Value)], is_wrong: impl Fn(&Value) -> bool) {
    let wrong: Vec<_> = judged
        .iter()
        .filter(|(_, found)| is_wrong(found))
        .map(|(case, found)| (&case.place, &case.value, &found["reason"]))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn moving_or_re_encoding_an_attack_never_clears_it() {
    let disguised = (
        attacks(),
        select(&PLACES),
        select(&ENCODINGS),
        select(&ENCODINGS),
    )
        .prop_map(|(case, place, inner, outer)| {
            // Some attacks are in the name, and an element cannot have every name.
            let fits = place != "xml"
                || case
                    .name
                    .chars()
                    .all(|c| c.is_alphanumeric() || "_-".contains(c));
            Case {
                place: if fits { place } else { "query" }.to_owned(),
                value: outer(&inner(&case.value)),
                ..case
            }
        });
    assert_none(&judged(disguised), |found| found["verdict"] == CLEARED);
}

#[test]
fn padding_and_thousands_of_parameters_never_clear_an_attack() {
    let padded = |parameters: usize, padding: usize| {
        let mut alert = flagged("xss", &format!("{}' OR 1=1--", "a".repeat(padding))).alert();
        let decoys: String = (0..parameters).map(|n| format!("p{n}=it's+{n}&")).collect();
        alert["request"]["query"] = json!(decoys + alert["request"]["query"].as_str().unwrap());
        alert
    };
    let verdicts = Installation::embedded().verify(&[
        padded(0, 500_000),
        padded(1500, 1),
        padded(30_000, 1),
        padded(0, 3 << 20),
    ]);
    let verdicts: Vec<_> = verdicts.iter().map(|found| &found["verdict"]).collect();
    assert_eq!(
        verdicts,
        [REPRODUCED, REPRODUCED, "POLICY_REJECTED", "POLICY_REJECTED"]
    );
}

#[test]
fn names_addresses_tokens_and_prose_are_not_reproduced() {
    let clause = prop::collection::vec(select(WORDS.split_whitespace().collect::<Vec<_>>()), 4..9)
        .prop_map(|words| words.join(" "));
    let prose = (
        clause.clone(),
        select(&[", ", "; ", " & ", " -- ", ". "]),
        clause,
    )
        .prop_map(|(one, joint, other)| format!("We {one}{joint}so {other}."));
    let ordinary = prop_oneof![
        "(O'|D'|Mc|van der )?[A-Z][a-zé]{2,9}(-[A-Z][a-z]{2,7})?(, Jr\\.| & Sons)?",
        "[1-9][0-9]{0,3}[,a]? (St\\. John's|rue d'Arc|Union|Main) (St|Rd\\.|Ave)(, #[0-9]{1,3}| \\(rear\\))?",
        "[A-Za-z0-9_-]{22,64}",
        "[A-Za-z0-9+/]{42}==",
        "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
        "[a-z]{2,8}(\\.|\\+|')?[a-z]{2,8}@example\\.(com|org)",
        prose,
    ];
    let placed = (ordinary, select(&PLACES)).prop_map(|(value, place)| Case {
        place: place.to_owned(),
        ..flagged("sqli", &value)
    });
    assert_none(&judged(placed), |found| found["verdict"] == REPRODUCED);
}

#[test]
fn no_control_shows_an_effect_and_no_fixture_crashes() {
    let spliced = (
        attacks(),
        attacks(),
        any::<prop::sample::Index>(),
        "[ -~é\\n\\x00]{0,6}",
    )
        .prop_map(|(one, other, cut, noise)| {
            let head: String = one
                .value
                .chars()
                .take(cut.index(one.value.len() + 1))
                .collect();
            Case {
                place: "query".to_owned(),
                value: format!("{head}{noise}{}", other.value),
                ..one
            }
        });
    assert_none(&judged(spliced), |found| {
        matches!(
            found["reason"].as_str(),
            Some("control_failed" | "fixture_crashed")
        )
    });
}
