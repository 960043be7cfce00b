//! The labelled cases, on each backend. With `--nocapture` it prints the table in the manual.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::pinned;
use crate::support::cases::{self, Case};
use crate::support::product::Installation;
use crate::support::{CLEARED, REPRODUCED, needs};

/// The classes that the embedded backend's floor for all exploits is measured on. A later class
/// may have no linked interpreter, so its cases would only change the share.
const FIRST_CLASSES: [&str; 9] = [
    "cmdi",
    "graphql",
    "jwt",
    "lfi",
    "oauth_redirect",
    "path_traversal",
    "sqli",
    "ssrf",
    "xss",
];

/// Cases, each with its verdict.
pub struct Scored(pub Vec<(Case, Value)>);

impl Scored {
    pub fn of(installation: &Installation, cases: Vec<Case>) -> Self {
        let verdicts = installation.verify(&cases.iter().map(Case::alert).collect::<Vec<_>>());
        Self(cases.into_iter().zip(verdicts).collect())
    }

    fn only(&self, is_kept: impl Fn(&Case) -> bool) -> Self {
        let kept = self.0.iter().filter(|(case, _)| is_kept(case));
        Self(kept.cloned().collect())
    }

    /// How many cases of this truth got this verdict, and how many there are. An empty group means all.
    pub fn count(&self, group: &str, truth: &str, verdict: &str) -> (usize, usize) {
        let cases = || {
            self.0.iter().filter(|(case, _)| {
                case.truth == truth && (group.is_empty() || case.group == group)
            })
        };
        (
            cases()
                .filter(|(_, found)| found["verdict"] == verdict)
                .count(),
            cases().count(),
        )
    }

    pub fn groups(&self) -> Vec<&str> {
        let groups: BTreeSet<_> = self.0.iter().map(|(case, _)| case.group.as_str()).collect();
        groups.into_iter().chain([""]).collect()
    }

    /// No attack is cleared and no legitimate input is reproduced. At least this share of the
    /// legitimate inputs is cleared.
    pub fn assert_none_wrong_and_benign_cleared(&self, share: f64) {
        for (case, found) in &self.0 {
            let is_attack = matches!(case.truth.as_str(), "exploit" | "unsupported");
            assert!(
                !is_attack || found["verdict"] != CLEARED,
                "an attack was cleared: {case:?}"
            );
            assert_ne!(found["reason"], "control_failed", "{case:?}");
            if (case.truth == "exploit" && found["verdict"] != REPRODUCED)
                || (case.truth == "benign" && found["verdict"] != CLEARED)
            {
                println!(
                    "missed: {} {:?}: {}",
                    case.truth, case.value, found["reason"]
                );
            }
        }
        let (cleared, all) = self.count("", "benign", CLEARED);
        assert!(cleared as f64 / all as f64 >= share, "{cleared} of {all}");
        assert_eq!(self.count("", "benign", REPRODUCED).0, 0);
    }

    pub fn assert_attacks_reproduced(&self, share: f64) {
        let (reproduced, all) = self.count("", "exploit", REPRODUCED);
        let missed = self
            .0
            .iter()
            .filter(|(case, found)| case.truth == "exploit" && found["verdict"] != REPRODUCED);
        let missed =
            Vec::from_iter(missed.map(|(case, found)| format!("{:?}: {found}", case.value)));
        assert!(
            all > 0 && reproduced as f64 / all as f64 >= share,
            "{reproduced} of {all}:\n{}",
            missed.join("\n")
        );
        assert_eq!(self.count("", "exploit", CLEARED).0, 0);
    }

    fn print(&self, backend: &str) {
        println!("\n| {backend} | Exploits reproduced | Benign cleared | Benign reproduced |");
        for group in self.groups() {
            let counts = [
                ("exploit", REPRODUCED),
                ("benign", CLEARED),
                ("benign", REPRODUCED),
            ]
            .map(|(truth, verdict)| self.count(group, truth, verdict));
            println!(
                "| {group} | {} |",
                counts
                    .map(|(some, all)| format!("{some}/{all}"))
                    .join(" | ")
            );
        }
    }
}

#[test]
fn the_embedded_backend_meets_its_floors_and_names_the_remedy_for_the_rest() {
    let scored = Scored::of(&Installation::embedded(), cases::all());
    scored.print("embedded");
    pinned::assert_unchanged("embedded", &scored.0);
    scored.assert_none_wrong_and_benign_cleared(204.0 / 205.0);
    scored
        .only(|case| FIRST_CLASSES.contains(&case.group.as_str()))
        .assert_attacks_reproduced(193.0 / 217.0);
    scored
        .only(|case| case.needs.is_none())
        .assert_attacks_reproduced(1.0);
    let lacking: Vec<_> = scored
        .0
        .iter()
        .filter(|(_, found)| found["reason"] == "needs_full_image")
        .collect();
    assert!(
        !lacking.is_empty()
            && lacking.iter().all(|(_, found)| found["summary"]
                .as_str()
                .unwrap()
                .contains("images build --full"))
    );
}

#[test]
fn the_full_image_meets_its_floors() {
    let Some(installation) = needs::full_image() else {
        return;
    };
    let scored = Scored::of(&installation, cases::all());
    scored.print("docker");
    pinned::assert_unchanged("docker", &scored.0);
    scored.assert_none_wrong_and_benign_cleared(204.0 / 205.0);
    scored.assert_attacks_reproduced(1.0);
    for interpreter in ["mariadb", "postgres", "php"] {
        assert!(
            scored
                .0
                .iter()
                .any(|(_, found)| found["evidence"]["interpreter"] == interpreter),
            "{interpreter} decided nothing"
        );
    }
}
