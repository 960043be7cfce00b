//! Chooses the values that the control replaces, and what it replaces them with.
//!
//! An attack in any other value is in the control too, and so shows no effect. [`remainder`](super::remainder)
//! keeps it from getting `no_effect`.

use std::net::IpAddr;

use sentinelsandbox_model::redaction::is_secret_name;
use sentinelsandbox_model::{Alert, Judgement, Location};

use super::slots::{Area, Slot};

/// The most values that one control replaces.
const MOST_SUSPECTS: usize = 8;
/// Numeric markers start here: few tables have such an id, and any integer column can hold it.
const FIRST_NUMBER: usize = 7_391_040;

/// The values that the fixtures or the WAF named. If they named none, the oddest value, and every
/// cookie or credential that could be the attack.
pub fn among<'a>(slots: &'a [Slot], alert: &Alert, judgement: &Judgement) -> Vec<&'a Slot> {
    let by_fixtures = judgement
        .evidence
        .iter()
        .map(|evidence| &evidence.parameter);
    let named: Vec<_> = by_fixtures
        .chain(&alert.rule.matched)
        .map(Location::parse)
        .collect();
    let mut suspects: Vec<&Slot> = Vec::new();
    for location in &named {
        for slot in slots.iter().filter(|slot| is_at(slot, location)) {
            if !suspects.iter().any(|known| std::ptr::eq(*known, slot))
                && suspects.len() < MOST_SUSPECTS
            {
                suspects.push(slot);
            }
        }
    }
    if suspects.is_empty() {
        let odd = || slots.iter().filter(|slot| oddness(&slot.text) > 0);
        let parameters = odd().filter(|slot| !matches!(slot.area, Area::Header | Area::Cookie));
        suspects.extend(parameters.max_by_key(|slot| oddness(&slot.text)));
        suspects.extend(odd().filter(|slot| is_credential(slot)).take(MOST_SUSPECTS));
    }
    suspects
}

/// Whether it is one of production's cookies or credentials, which mean nothing to a twin.
pub fn is_credential(slot: &Slot) -> bool {
    slot.area == Area::Cookie || (slot.area == Area::Header && is_secret_name(&slot.name))
}

/// Whether it is a `User-Agent` with only the marks that browsers put there.
pub fn is_ordinary_client_name(slot: &Slot) -> bool {
    let is_ordinary = |c: char| c.is_ascii_alphanumeric() || " ./_-,;:()+".contains(c);
    slot.area == Area::Header
        && slot.name.eq_ignore_ascii_case("user-agent")
        && slot.text.chars().all(is_ordinary)
        && !slot.text.contains("..")
        && !slot.text.contains("//")
}

fn is_at(slot: &Slot, location: &Location) -> bool {
    let place = location.as_str().to_lowercase();
    let (collection, name) = place.split_once([':', '.']).unwrap_or((&place, ""));
    let mentions = |words: &[&str]| words.iter().any(|word| collection.contains(word));
    let own_name = slot.name.to_lowercase();
    // A name may have steps before it, and a list's brackets after it.
    let name = name.trim_end_matches("[]");
    let is_named = !own_name.is_empty()
        && (name == own_name.trim_end_matches("[]") || name.ends_with(&format!(".{own_name}")));
    match slot.area {
        _ if slot.text.is_empty() => false,
        Area::Path => mentions(&["path", "filename", "uri", "line"]),
        Area::Cookie => is_named && mentions(&["cookie"]),
        // Without its own host or type, a control would take another route.
        Area::Header => {
            is_named
                && mentions(&["header"])
                && !["host", "content-type"].contains(&own_name.as_str())
        }
        Area::Query | Area::Body => is_named && !mentions(&["cookie", "header"]),
    }
}

/// How much of a text is syntax of some kind, and not part of a word, a number or a token.
fn oddness(text: &str) -> usize {
    let text = text
        .strip_prefix("Bearer ")
        .or(text.strip_prefix("Basic "))
        .unwrap_or(text);
    let marks = text.matches(|character: char| {
        character.is_ascii()
            && !character.is_ascii_alphanumeric()
            && !"-_.,+=/%~@: ".contains(character)
    });
    let strong = marks.count() + text.matches("..").count() + text.matches("://").count();
    strong * 4 + usize::from(text.starts_with('/')) + text.matches(' ').count().min(3)
}

/// A harmless value of the same kind as a suspect, so that it passes the same checks.
pub fn marker_for(suspect: &Slot, position: usize) -> String {
    let word = format!("marker{position}ssb");
    let text = suspect.text.trim_start_matches('-');
    let starts_as_number = text.starts_with(|character: char| character.is_ascii_digit());
    let is_address = text
        .split_once('@')
        .is_some_and(|(_, domain)| domain.contains('.') && !domain.contains(['/', ' ']));
    if suspect.area != Area::Path && (text.starts_with("http://") || text.starts_with("https://")) {
        format!("http://{word}.example/")
    } else if is_address && suspect.area != Area::Path {
        format!("{word}@example.com")
    } else if text.parse::<IpAddr>().is_ok() {
        format!("{word}.example")
    } else if starts_as_number {
        (FIRST_NUMBER + position).to_string()
    } else {
        word
    }
}
