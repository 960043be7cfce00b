//! The priorities that `verify` gives to the log's alerts.

use serde_json::Value;

use super::attacks::PROBES;
use super::audit::{self, Record};
use crate::support::product::{Installation, json_lines};
use crate::twins::wordpress::{SHOWS_THE_POST, SIGNS_IN, twin, with_posts};

/// How many of these alerts have a priority that nobody needs to look at. It prints the others.
pub fn count_quiet(installation: &Installation, alerts: &[&Record], flags: &[&str]) -> usize {
    let mut count = 0;
    for (alert, verdict) in alerts.iter().zip(verify(installation, alerts, flags)) {
        if is_quiet(&verdict) {
            count += 1;
        } else {
            print_miss(alert, &verdict);
        }
    }
    count
}

/// How many of these attacks are `medium` or above, or are probes that got 404. It prints the others.
pub fn count_ranked_as_attacks(installation: &Installation, attacks: &[&Record]) -> usize {
    let mut count = 0;
    for (attack, verdict) in attacks.iter().zip(verify(installation, attacks, &[])) {
        let found_nothing = PROBES.contains(&attack.target()) && attack.status() == 404;
        if found_nothing || !is_quiet(&verdict) {
            count += 1;
        } else {
            print_miss(attack, &verdict);
        }
    }
    count
}

/// Writes the file of a twin that has placeholder posts and signs in as the author, and returns its name.
pub fn write_twin(installation: &Installation, image: &str) -> &'static str {
    let file = format!("{SHOWS_THE_POST}{}{SIGNS_IN}", twin(&with_posts(image)));
    std::fs::write(installation.path("twin.toml"), file).unwrap();
    "twin.toml"
}

/// The verdict on each alert, in their order.
fn verify(installation: &Installation, alerts: &[&Record], flags: &[&str]) -> Vec<Value> {
    let arguments = [&["verify", "-", "--json"], flags].concat();
    let log = audit::join(alerts.iter().copied());
    let verdicts = json_lines(&installation.output(&arguments, log));
    assert_eq!(verdicts.len(), alerts.len());
    for (alert, verdict) in alerts.iter().zip(&verdicts) {
        assert_eq!(verdict["alert"]["id"], alert.id());
    }
    verdicts
}

fn is_quiet(verdict: &Value) -> bool {
    matches!(verdict["priority"].as_str().unwrap(), "low" | "none")
}

fn print_miss(alert: &Record, verdict: &Value) {
    let pointers = [
        "/priority",
        "/reason",
        "/class",
        "/cause",
        "/twin/result",
        "/twin/reason",
    ];
    let facts = pointers
        .iter()
        .filter_map(|pointer| verdict.pointer(pointer)?.as_str());
    println!("  {alert}\n    {}", Vec::from_iter(facts).join(", "));
}
